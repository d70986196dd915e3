import type { ConnectError } from 'penstock/api';
import { postgresClientError } from './error-codes.js';

const HEADER_LENGTH = 5;
const PAUSE_AT_BYTES = 1 << 20;
const RESUME_AT_BYTES = 1 << 19;

interface QueueHooks {
  /** Receives each whole message of another type. */
  passOn(message: Buffer): void;
  /** Messages were queued. The body of the last of them starts at `lastStart`. */
  arrived(bytes: Buffer, lastStart: number): void;
  pause(): void;
  resume(): void;
}

/** Consecutive whole messages of the queued type. */
interface Run {
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;
}

/**
 * Cuts a connection's bytes into protocol messages, and queues those of one type. It keeps the chunks that it is
 * given, so only a message that straddles two of them is copied.
 */
export class MessageQueue {
  /** The body of the present message, once `next` has returned true. The bytes are never overwritten. */
  bytes: Buffer = Buffer.alloc(0);
  start = 0;
  end = 0;
  paused = false;

  private runEnd = 0;
  private readonly runs: Run[] = [];
  private queuedBytes = 0;
  /** The message being put together: at first only its header. */
  private partial: Buffer | null = null;
  private partialFilled = 0;

  constructor(
    private readonly type: number,
    private readonly hooks: QueueHooks,
  ) {}

  get isEmpty(): boolean {
    return this.end === this.runEnd && this.runs.length === 0;
  }

  next(): boolean {
    if (this.end === this.runEnd && !this.nextRun()) return false;
    this.start = this.end + HEADER_LENGTH;
    this.end += messageLength(this.bytes, this.end);
    return true;
  }

  push(chunk: Buffer): void {
    const rest = this.split(chunk, this.partial ? this.complete(chunk) : 0);
    if (rest < chunk.length) {
      const hasHeader = chunk.length - rest >= HEADER_LENGTH;
      this.partial = Buffer.allocUnsafe(hasHeader ? messageLength(chunk, rest) : HEADER_LENGTH);
      this.partialFilled = chunk.copy(this.partial, 0, rest);
    }
    if (!this.paused && this.queuedBytes >= PAUSE_AT_BYTES) {
      this.paused = true;
      this.hooks.pause();
    }
  }

  private nextRun(): boolean {
    const run = this.runs.shift();
    if (!run) return false;
    this.bytes = run.bytes;
    this.end = run.start;
    this.runEnd = run.end;
    this.queuedBytes -= run.end - run.start;
    if (this.paused && this.queuedBytes <= RESUME_AT_BYTES) {
      this.paused = false;
      this.hooks.resume();
    }
    return true;
  }

  /** Continues the partial message, and returns how much of the chunk that took. */
  private complete(chunk: Buffer): number {
    let taken = 0;
    while (this.partial) {
      const message = this.partial;
      const copied = chunk.copy(message, this.partialFilled, taken);
      taken += copied;
      this.partialFilled += copied;
      if (this.partialFilled < message.length) break;
      const length = messageLength(message, 0);
      if (length > message.length) {
        this.partial = Buffer.allocUnsafe(length);
        message.copy(this.partial);
      } else {
        this.partial = null;
        this.split(message, 0);
      }
    }
    return taken;
  }

  /** Hands out the whole messages from `start` on, and returns where they end. */
  private split(bytes: Buffer, start: number): number {
    let runStart = start;
    let last = start;
    let at = start;
    while (at + HEADER_LENGTH <= bytes.length) {
      const end = at + messageLength(bytes, at);
      if (end > bytes.length) break;
      if (bytes[at] === this.type) {
        last = at;
      } else {
        this.enqueue(bytes, runStart, at, last);
        this.hooks.passOn(bytes.subarray(at, end));
        runStart = end;
      }
      at = end;
    }
    this.enqueue(bytes, runStart, at, last);
    return at;
  }

  private enqueue(bytes: Buffer, start: number, end: number, last: number): void {
    if (start === end) return;
    this.runs.push({ bytes, start, end });
    this.queuedBytes += end - start;
    this.hooks.arrived(bytes, last + HEADER_LENGTH);
  }
}

function messageLength(bytes: Buffer, at: number): number {
  const length = int32At(bytes, at + 1);
  if (length < 4) throw malformed(`its length is ${length}`);
  return length + 1;
}

/** Skips Buffer's bounds check, because callers compare the position that they reach with the message's end. */
export function int32At(bytes: Buffer, at: number): number {
  return (
    ((bytes[at] as number) << 24) |
    ((bytes[at + 1] as number) << 16) |
    ((bytes[at + 2] as number) << 8) |
    (bytes[at + 3] as number)
  );
}

export function malformed(what: string): ConnectError {
  return postgresClientError.POSTGRES_PROTOCOL_VIOLATION(`Postgres sent a message that cannot be read: ${what}.`);
}
