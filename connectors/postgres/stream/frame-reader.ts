import type { MessageQueue } from '../../postgres-client/message-queue.js';
import { BATCH_BYTES } from '../events/batch.js';
import { type Lsn, readLsn } from '../protocol/lsn.js';
import { type PgoutputMessage, parsePgoutput, type RowChange } from '../protocol/pgoutput.js';
import { asksForReply, KEEPALIVE, WAL_DATA_HEADER_LENGTH } from './replication-stream.js';

type StreamMessage = PgoutputMessage | { readonly kind: 'keepalive'; readonly asksForReply: boolean };

interface Frame {
  readonly message: StreamMessage;
  readonly lsn: Lsn;
  readonly size: number;
}

/** Parses the frames of the replication stream, and lets their reader look ahead. */
export class FrameReader {
  /** The LSN and the size of the message that `next` returned last. */
  lsn: Lsn = 0;
  size = 0;
  private readonly ahead: Frame[] = [];
  private aheadBytes = 0;

  constructor(private queue: MessageQueue) {}

  /** Forgets what is waiting, and reads another queue. */
  restart(queue: MessageQueue): void {
    this.queue = queue;
    this.ahead.length = 0;
    this.aheadBytes = 0;
  }

  get hasLookedAhead(): boolean {
    return this.ahead.length > 0;
  }

  /** Null when none is waiting. */
  next(): StreamMessage | null {
    if (this.ahead.length === 0) return this.parse();
    const { message, lsn, size } = this.ahead.shift() as Frame;
    this.aheadBytes -= size;
    this.lsn = lsn;
    this.size = size;
    return message;
  }

  /** The frame that `next` will give. Null when none is waiting. */
  peek(): Frame | null {
    if (this.ahead.length === 0) this.readAhead();
    return this.ahead[0] ?? null;
  }

  /**
   * The changes to one relation that are waiting, up to about a batch, and as long as it keeps its shape. `xid` is that
   * of the open transaction.
   */
  upcomingChanges(oid: number, xid: number): { change: RowChange; xid: number }[] {
    while (this.aheadBytes < BATCH_BYTES) if (!this.readAhead()) break;
    const changes: { change: RowChange; xid: number }[] = [];
    let transaction = xid;
    for (const { message } of this.ahead) {
      if (message.kind === 'begin') transaction = message.xid;
      else if (message.kind === 'relation' && message.oid === oid) break;
      else if ('after' in message && message.oid === oid) changes.push({ change: message, xid: transaction });
    }
    return changes;
  }

  private readAhead(): boolean {
    const message = this.parse();
    if (!message) return false;
    this.ahead.push({ message, lsn: this.lsn, size: this.size });
    this.aheadBytes += this.size;
    return true;
  }

  private parse(): StreamMessage | null {
    if (!this.queue.next()) return null;
    const { bytes, start, end } = this.queue;
    this.lsn = readLsn(bytes, start + 1);
    this.size = end - start;
    if (bytes[start] === KEEPALIVE) return { kind: 'keepalive', asksForReply: asksForReply(bytes, start) };
    return parsePgoutput(bytes, start + WAL_DATA_HEADER_LENGTH, end);
  }
}
