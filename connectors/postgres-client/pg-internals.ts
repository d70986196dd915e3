// Every use of pg beyond its documented interface is here. That is why package.json pins pg's version.

import { once } from 'node:events';
import type { Socket } from 'node:net';
import pg from 'pg';
import { commonError } from '#src/support/error-codes.js';
import { MessageQueue } from './message-queue.js';

interface PgInternals {
  readonly processID: number | null;
  readonly secretKey: number | null;
  readonly readyForQuery: boolean;
  readonly connectionParameters: { options?: string; replication?: string };
  readonly connection: pg.Connection & {
    readonly stream: Socket;
    sendCopyFromChunk(chunk: Buffer): void;
  };
}

const internals = (client: pg.Client): PgInternals => client as unknown as PgInternals;

export const socketOf = (client: pg.Client): Socket => internals(client).connection.stream;

/** Emits each message of the server under pg-protocol's name for it. */
export const protocolOf = (client: pg.Client): pg.Connection => internals(client).connection;

/** pg's parser throws from the socket's listener if the server names a login method that it lacks, such as GSSAPI. */
export function onParserError(client: pg.Client, listener: (error: unknown) => void): void {
  protocolOf(client).once(client.ssl ? 'sslconnect' : 'connect', () => {
    const socket = socketOf(client);
    const [parser] = socket.listeners('data') as [(chunk: Buffer) => void];
    socket.off('data', parser).on('data', (chunk: Buffer) => {
      try {
        parser(chunk);
      } catch (error) {
        listener(error);
      }
    });
  });
}

/** False until the server has said that it is ready, which comes after a statement's error. */
export const isReadyForQuery = (client: pg.Client): boolean => internals(client).readyForQuery;

/** Sets startup parameters that pg would otherwise take from the worker's PGOPTIONS and PGREPLICATION. */
export function setStartupParameters(client: pg.Client, parameters: PgInternals['connectionParameters']): void {
  Object.assign(internals(client).connectionParameters, parameters);
}

interface CancelConnection extends pg.Connection {
  connect(port: number, host: string): void;
  requestSsl(): void;
  cancel(processID: number, secretKey: number): void;
}

/** Sends a cancel request on a new socket, with the same TLS as the client's. Resolves once the server has closed it. */
export async function sendCancelRequest(client: pg.Client, signal: AbortSignal): Promise<void> {
  const { processID, secretKey } = backendKey(client);
  const { ssl, sslNegotiation } = client as pg.Client & { sslNegotiation: string };
  const connection = new pg.Connection({ ssl, sslNegotiation } as pg.ConnectionConfig) as CancelConnection;
  connection.on('error', () => {});
  connection.once(ssl ? 'sslconnect' : 'connect', () => connection.cancel(processID, secretKey));
  if (ssl && sslNegotiation !== 'direct') connection.once('connect', () => connection.requestSsl());
  connection.connect(client.port, client.host);
  try {
    await once(connection, 'end', { signal });
  } finally {
    connection.stream.destroy();
  }
}

/** What identifies a session to the server. */
export function backendKey(client: pg.Client): { readonly processID: number; readonly secretKey: number } {
  const { processID, secretKey } = internals(client);
  return { processID: processID ?? 0, secretKey: secretKey ?? 0 };
}

export const DATA_ROW = 0x44;
export const COPY_DATA = 0x64;

/** The most that Node reads at once. */
const FULL_READ_BYTES = 65_536;

export interface MessageTap {
  readonly queue: MessageQueue;
  /** Gives the socket back to pg. Call it only between queries. */
  remove(): void;
  /** Throws away whatever else arrives. */
  discard(): void;
  /** Leaves the socket unread for a while, unless so much has arrived since the last call that more may be waiting. */
  rest(ms: number): void;
}

type OnArrival = (bytes: Buffer, lastStart: number) => void;

/**
 * Takes the messages of one type off an idle client's socket before pg would turn them into strings. pg still gets
 * all the others, so its queries start, end and fail as usual.
 */
function tapSocket(socket: Socket, type: number, arrived: OnArrival): MessageTap {
  const [parser, ...others] = socket.listeners('data') as ((chunk: Buffer) => void)[];
  if (!parser || others.length > 0) {
    throw commonError.INTERNAL_ERROR('This version of pg does not read its socket as expected');
  }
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
      (socket as Socket & { _readableState: { highWaterMark: number } })._readableState.highWaterMark = 1;
      socket.pause();
      clearTimeout(resting);
      resting = setTimeout(() => queue.paused || socket.resume(), ms);
    },
  };
}

export function tapMessages(client: pg.Client, type: number, arrived: OnArrival): MessageTap {
  return tapSocket(socketOf(client), type, arrived);
}

/** Hands over the body of each DataRow message as it arrives. The bytes are never reused. */
export function takeDataRows(socket: Socket, onRow: (bytes: Buffer, start: number, end: number) => void): void {
  const { queue } = tapSocket(socket, DATA_ROW, () => {
    while (queue.next()) onRow(queue.bytes, queue.start, queue.end);
  });
}

/** Returns a function that removes the listener. */
export function onRowDescription(client: pg.Client, listener: (fields: readonly pg.FieldDef[]) => void): () => void {
  const { connection } = internals(client);
  const described = ({ fields }: { fields: pg.FieldDef[] }): void => listener(fields);
  connection.on('rowDescription', described);
  return () => connection.off('rowDescription', described);
}

export function onReplicationStart(client: pg.Client, listener: () => void): void {
  internals(client).connection.once('replicationStart', listener);
}

export function sendCopyData(client: pg.Client, body: Buffer): void {
  internals(client).connection.sendCopyFromChunk(body);
}

/** Sends Terminate after all that was written, whereas `client.end()` would cut off a running query. */
export function sendTerminate(client: pg.Client): void {
  internals(client).connection.end();
}

export function destroySocket(client: pg.Client): void {
  socketOf(client).destroy();
}
