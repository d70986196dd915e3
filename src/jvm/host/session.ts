import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { type Logger, messageOf } from '../../api/index.js';
import { commonError } from '../../support/error-codes.js';
import { jvmError } from '../error-codes.js';
import { readFailure, writeFailure } from '../wire/failures.js';
import type { WireReader } from '../wire/reader.js';
import { ReceivedSchemas, SentSchemas } from '../wire/schemas.js';
import { WireWriter } from '../wire/writer.js';

/** A frame is its body's length, one of these, a call's id, and the body. Frames.java has the same numbers. */
const FrameType = { CALL: 0, REPLY: 1, FAILURE: 2, NOTICE: 3, CANCEL: 4, SCHEMA: 5 } as const;
const HEADER_BYTES = 9;

/** Writes a frame's body. It runs at once, and must not wait. */
export type WriteBody = (out: WireWriter) => unknown;

/** Answers a call or a notice from Java. What it throws is thrown in Java, with the same policy. */
// biome-ignore lint/suspicious/noConfusingVoidType: a handler with no reply returns nothing
export type SessionHandler = (reader: WireReader) => WriteBody | void | Promise<WriteBody | void>;

/** Whom a session works for. A worker's own sessions have neither name. */
export interface SessionOwner {
  /** Decides which host is used. */
  readonly connector: string;
  /** Begins the plugins' log lines. */
  readonly label: string;
  /** For a question that changes nothing. If its plugin will not stop, that is not worth ending other tasks' host. */
  readonly mayLinger?: boolean;
}

/** How any thread reaches the worker's Java hosts. */
export interface JavaAccess {
  /** The socket of the connector's host, which is started if need be. */
  socketFor(connector: string): Promise<string>;
  /** Why the host at this socket has ended, as a sentence. */
  whyEnded(socket: string): Promise<string>;
}

interface PendingCall {
  resolve(reply: WireReader): void;
  reject(error: unknown): void;
}

/**
 * One connection to a Java host, for one task, pipeline or request. Calls go both ways and may overlap. Whatever Java has
 * made for a session ends with it, and if a plugin's code goes on regardless, the whole host is ended.
 */
export class JavaSession {
  private readonly closer = new AbortController();
  /** Aborts when the session is closed or its host has ended, with the error that its calls reject with. */
  readonly closed: AbortSignal = this.closer.signal;
  private readonly sentSchemas = new SentSchemas();
  private readonly receivedSchemas = new ReceivedSchemas();
  private readonly handlers = new Map<string, SessionHandler>();
  private readonly pending = new Map<number, PendingCall>();
  private lastCallId = 0;
  private chunks: Buffer[] = [];
  private bytesReceived = 0;
  private bytesAwaited = HEADER_BYTES;

  static async open(access: JavaAccess, owner: SessionOwner, log?: Logger): Promise<JavaSession> {
    const path = await access.socketFor(owner.connector);
    const session = await JavaSession.connect(path, () => access.whyEnded(path), log);
    session.notice('session.name', (out) =>
      out
        .string(owner.connector)
        .string(owner.label)
        .bool(owner.mayLinger ?? false),
    );
    return session;
  }

  /** One call that changes nothing, in a session of its own. */
  static async callOnce(
    access: JavaAccess,
    connector: string,
    method: string,
    write: WriteBody,
    signal?: AbortSignal,
  ): Promise<WireReader> {
    const session = await JavaSession.open(access, { connector, label: connector, mayLinger: true });
    return session.call(method, write, signal).finally(() => session.close());
  }

  static async connect(path: string, whyEnded: () => Promise<string>, log?: Logger): Promise<JavaSession> {
    const hostEnded = async (): Promise<Error> => jvmError.JAVA_HOST_ENDED(await whyEnded().catch(messageOf));
    const socket = connect(path);
    await once(socket, 'connect').catch(async () => Promise.reject(await hostEnded()));
    return new JavaSession(socket, hostEnded, log);
  }

  private constructor(
    private readonly socket: Socket,
    hostEnded: () => Promise<Error>,
    private readonly log?: Logger,
  ) {
    socket.unref();
    socket.on('data', (chunk: Buffer) => this.receive(chunk));
    // An error is followed by `close`, and the host's exit says more than the socket does.
    socket.on('error', () => {});
    socket.on('close', async () => {
      if (!this.closed.aborted) this.close(await hostEnded());
    });
  }

  /** Handlers begin in the order in which Java sent its calls, notices and replies. */
  serve(method: string, handler: SessionHandler): void {
    this.handlers.set(method, handler);
  }

  /** When the signal aborts, the call rejects at once, and the Java thread that runs it is interrupted. */
  call(method: string, write?: WriteBody, signal?: AbortSignal): Promise<WireReader> {
    const id = ++this.lastCallId | 0;
    const cancel = (): void => {
      this.send(FrameType.CANCEL, id);
      this.pending.get(id)?.reject(signal?.reason);
    };
    return new Promise<WireReader>((resolve, reject) => {
      this.closed.throwIfAborted();
      signal?.throwIfAborted();
      this.send(FrameType.CALL, id, (out) => (write ? write(out.string(method)) : out.string(method)));
      this.pending.set(id, { resolve, reject });
      this.socket.ref();
      signal?.addEventListener('abort', cancel);
    }).finally(() => {
      signal?.removeEventListener('abort', cancel);
      this.pending.delete(id);
      if (this.pending.size === 0) this.socket.unref();
    });
  }

  /** Like `call`, but with no reply, and so with no back-pressure. It is dropped if the session is closed. */
  notice(method: string, write?: WriteBody): void {
    this.send(FrameType.NOTICE, 0, (out) => (write ? write(out.string(method)) : out.string(method)));
  }

  close(reason: unknown = jvmError.JAVA_SESSION_CLOSED('The connection to the Java host was closed.')): void {
    if (this.closed.aborted) return;
    this.closer.abort(reason);
    this.socket.destroy();
    for (const call of this.pending.values()) call.reject(reason);
  }

  private send(type: number, id: number, write?: WriteBody): void {
    if (this.closed.aborted) return;
    this.sentSchemas.forgetIfFull();
    const out = new WireWriter(this.sentSchemas);
    write?.(out);
    this.socket.cork();
    for (const definition of this.sentSchemas.takeUnsent()) this.writeFrame(FrameType.SCHEMA, 0, definition);
    this.writeFrame(type, id, out.written());
    this.socket.uncork();
  }

  private writeFrame(type: number, id: number, body: Buffer): void {
    const header = Buffer.allocUnsafe(HEADER_BYTES);
    header.writeInt32BE(body.length, 0);
    header.writeInt8(type, 4);
    header.writeInt32BE(id, 5);
    this.socket.write(header);
    if (body.length > 0) this.socket.write(body);
  }

  private receive(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.bytesReceived += chunk.length;
    if (this.bytesReceived < this.bytesAwaited) return;
    let rest = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks);
    for (;;) {
      this.bytesAwaited = HEADER_BYTES + (rest.length < HEADER_BYTES ? 0 : rest.readInt32BE(0));
      if (rest.length < this.bytesAwaited) break;
      this.dispatch(rest.readInt8(4), rest.readInt32BE(5), rest.subarray(HEADER_BYTES, this.bytesAwaited));
      rest = rest.subarray(this.bytesAwaited);
    }
    this.chunks = rest.length > 0 ? [rest] : [];
    this.bytesReceived = rest.length;
  }

  private dispatch(type: number, id: number, body: Buffer): void {
    const reader = this.receivedSchemas.readerOf(body);
    if (type === FrameType.SCHEMA) this.receivedSchemas.define(body);
    else if (type === FrameType.REPLY) this.pending.get(id)?.resolve(reader);
    else if (type === FrameType.FAILURE) this.pending.get(id)?.reject(readFailure(reader));
    else void this.answer(type === FrameType.CALL ? id : null, reader);
  }

  private async answer(id: number | null, reader: WireReader): Promise<void> {
    const method = reader.string();
    try {
      const handler = this.handlers.get(method);
      if (!handler) throw commonError.INTERNAL_ERROR(`The worker has no method ${method} for the Java host.`);
      const write = await handler(reader);
      if (id !== null) this.send(FrameType.REPLY, id, write ?? undefined);
    } catch (error) {
      if (id === null) this.log?.error(`The Java host's ${method} failed: ${messageOf(error)}`);
      else this.send(FrameType.FAILURE, id, (out) => writeFailure(out, error));
    }
  }
}
