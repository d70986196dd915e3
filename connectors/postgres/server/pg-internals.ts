// Where this connector reaches beyond the documented interface of pg.
import type { Socket } from 'node:net';
import type pg from 'pg';
import { MessageQueue } from '../protocol/message-queue.js';

interface Internals {
  readonly connection: {
    readonly stream: Socket & { readonly _readableState: { highWaterMark: number } };
    once(event: string, listener: (message: never) => void): void;
    sendCopyFromChunk(chunk: Buffer): void;
    end(): void;
  };
}

const internals = (client: pg.Client): Internals => client as unknown as Internals;

export const DATA_ROW = 0x44;
export const COPY_DATA = 0x64;

/** The most that Node reads at once. */
const FULL_READ_BYTES = 65_536;

export interface Tap {
  readonly queue: MessageQueue;
  /** Gives the socket back to pg. Only between queries. */
  remove(): void;
  /** Throws away whatever else arrives. */
  discard(): void;
  /** Leaves the socket unread for a while, unless so much has arrived since the last call that more may be waiting. */
  rest(ms: number): void;
}

/**
 * Takes the messages of one type off an idle client's socket before pg would turn them into strings. pg still gets
 * all the others, so its queries start, end and fail as usual.
 */
export function tapMessages(client: pg.Client, type: number, arrived: (bytes: Buffer, lastStart: number) => void): Tap {
  const socket = internals(client).connection.stream;
  const [parser, ...others] = socket.listeners('data') as ((chunk: Buffer) => void)[];
  if (!parser || others.length > 0) throw new Error('This version of pg does not read its socket as expected');
  const queue = new MessageQueue(type, {
    passOn: parser,
    arrived,
    pause: () => socket.pause(),
    resume: () => socket.resume(),
  });
  const receive = (chunk: Buffer): void => {
    try {
      queue.push(chunk);
    } catch (error) {
      socket.destroy(error as Error);
    }
  };
  socket.on('data', receive).off('data', parser);
  let bytesAtRest = 0;
  let resting: NodeJS.Timeout | undefined;
  return {
    queue,
    remove: () => socket.on('data', parser).off('data', receive).resume(),
    discard() {
      clearTimeout(resting);
      socket.off('data', receive).resume();
    },
    rest(ms) {
      const isCaughtUp = socket.bytesRead - bytesAtRest < FULL_READ_BYTES;
      bytesAtRest = socket.bytesRead;
      if (!isCaughtUp) return;
      // Otherwise a paused socket goes on reading, packet by packet, into its own buffer.
      socket._readableState.highWaterMark = 1;
      socket.pause();
      clearTimeout(resting);
      resting = setTimeout(() => queue.paused || socket.resume(), ms);
    },
  };
}

export function onRowDescription(client: pg.Client, listener: (fields: readonly pg.FieldDef[]) => void): void {
  internals(client).connection.once('rowDescription', ({ fields }: { fields: pg.FieldDef[] }) => listener(fields));
}

export function onReplicationStart(client: pg.Client, listener: () => void): void {
  internals(client).connection.once('replicationStart', listener);
}

export function sendCopyData(client: pg.Client, body: Buffer): void {
  internals(client).connection.sendCopyFromChunk(body);
}

/** Says goodbye after all that was written, where `client.end()` would cut off a running query. */
export function sendTerminate(client: pg.Client): void {
  internals(client).connection.end();
}

export function destroySocket(client: pg.Client): void {
  internals(client).connection.stream.destroy();
}
