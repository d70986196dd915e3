import type { LogGap } from '../../api/report.js';
import type { BrokerAddress } from '../protocol/addresses.js';
import { newGap } from '../protocol/log-gap.js';
import { BatchBuilder } from '../records/batch-builder.js';
import type { Bytes, EncodedHeaders } from '../records/batch-format.js';
import type { AckTracker, PendingAck } from './ack-tracker.js';

const SEQUENCE_LIMIT = 2 ** 31;
/** A broker forgets a producer that is silent for producer.id.expiration.ms, which is a day unless it is lowered. */
const REMEMBERED_FOR_MS = 10_000;

/** A partition is busy while its count of acknowledged bytes, which halves every second, is at least this. */
const BUSY_BYTES = 16 * 1024 * 1024;

/** Filled in when its record is acknowledged. The timestamp changes only in a topic that sets its own. */
export interface Receipt {
  partition: number;
  offset: bigint;
  timestamp: number;
}

export interface ProducerBatch {
  readonly builder: BatchBuilder;
  readonly pending: PendingAck;
  readonly createdAt: number;
  /** By the records' places in the batch. Null unless some record has a receipt. */
  receipts: (Receipt | undefined)[] | null;
  /** Fixed when the batch is first sent. */
  sequence: number | null;
  state: 'open' | 'sealed' | 'sent' | 'acknowledged';
}

/** One partition's unacknowledged batches, in the order in which the broker must append them. */
export class PartitionQueue {
  leader: BrokerAddress | null = null;
  /** Added to the producer's epoch, to start the sequence again where a broker has forgotten the producer. */
  epochBumps = 0;
  retryAt = 0;
  /** The broker has refused a sequence number, so it lacks batches that it had acknowledged. */
  hasLostRecords = false;
  /** The offset after the last acknowledged batch. */
  private endOffset = 0n;
  private readonly batches: ProducerBatch[] = [];
  private open: ProducerBatch | null = null;
  private openBytes = 0;
  private inFlight = 0;
  private nextSequence = 0;
  /**
   * A broker that knows nothing of a producer takes any sequence, so a second batch could overtake a first that failed.
   * Batches therefore go singly until one is acknowledged, and again after every failure.
   */
  private pipelinesUntil = 0;
  private recovering = false;
  private recentBytes = 0;
  private acknowledgedAt = 0;

  constructor(
    readonly topic: string,
    readonly partition: number,
    private batchBytes: number,
    private readonly acks: AckTracker,
  ) {}

  get name(): string {
    return `${this.topic}-${this.partition}`;
  }

  get oldest(): ProducerBatch | undefined {
    return this.batches[0];
  }

  /** Whether the partition has a leader, and that leader took the last batch that it was sent. */
  get isAvailable(): boolean {
    return this.leader !== null && !this.recovering;
  }

  /** Whether it has lately been taking more than about 10 MB a second. */
  get isBusy(): boolean {
    return this.recentBytesAt(performance.now()) >= BUSY_BYTES;
  }

  /** Whether a record of at most this size would go into the open batch. */
  fits(size: number): boolean {
    return this.open !== null && this.open.builder.size + size <= this.openBytes;
  }

  /** Seals the open batch, and says whether there was one. */
  startBatch(shared: PendingAck | null, maxBytes: number): boolean {
    const sealed = this.seal();
    this.openBytes = Math.min(this.batchBytes, maxBytes);
    this.open = this.newBatch(shared, 'open');
    this.batches.push(this.open);
    return sealed;
  }

  append(timestamp: number, key: Bytes, value: Bytes, headers: EncodedHeaders, receipt?: Receipt): void {
    const batch = this.open as ProducerBatch;
    const { builder } = batch;
    if (receipt) {
      batch.receipts ??= [];
      batch.receipts[builder.count] = receipt;
    }
    const before = builder.size;
    builder.append(timestamp, key, value, headers);
    this.acks.bytes += builder.size - before;
  }

  /** The batch to send next, if one may go. An open one waits for those in flight, and fills meanwhile. */
  next(window: number, now: number, isFlushing: boolean): ProducerBatch | null {
    if (this.inFlight > 0 && (this.recovering || now > this.pipelinesUntil)) return null;
    // The broker recognises repeats only among a producer's last five batches.
    const index = this.batches.findIndex(({ state }) => state === 'open' || state === 'sealed');
    const batch = index < window ? this.batches[index] : undefined;
    return batch && (batch.state === 'sealed' || this.inFlight === 0 || isFlushing) ? batch : null;
  }

  /** Returns the batch's sequence number. */
  markSent(batch: ProducerBatch): number {
    if (batch === this.open) this.seal();
    batch.state = 'sent';
    this.inFlight++;
    if (batch.sequence === null) {
      batch.sequence = this.nextSequence;
      this.nextSequence = (this.nextSequence + batch.builder.count) % SEQUENCE_LIMIT;
    }
    return batch.sequence;
  }

  /** Takes the offset of a batch that is about to be acknowledged. Returns a gap if the log has lost earlier ones. */
  noteOffset(batch: ProducerBatch, baseOffset: bigint): LogGap | null {
    if (baseOffset < 0n || batch !== this.oldest) return null;
    const { topic, partition, endOffset: offset } = this;
    // Some services that speak Kafka's protocol give 0 for every batch.
    const isGap = this.hasLostRecords || (baseOffset > 0n && baseOffset < offset);
    [this.hasLostRecords, this.endOffset] = [false, baseOffset + BigInt(batch.builder.count)];
    return isGap ? newGap({ topic, partition, offset }, 'truncation', baseOffset) : null;
  }

  /** A broker gives -1 for what it does not know or has not set. */
  fillReceipts({ receipts }: ProducerBatch, baseOffset: bigint, appendTime: number): void {
    receipts?.forEach((receipt, index) => {
      if (!receipt) return;
      receipt.partition = this.partition;
      if (baseOffset >= 0n) receipt.offset = baseOffset + BigInt(index);
      if (appendTime >= 0) receipt.timestamp = appendTime;
    });
  }

  markAcknowledged(batch: ProducerBatch): void {
    batch.state = 'acknowledged';
    this.inFlight--;
    if (batch === this.oldest) this.recovering = false;
    const now = performance.now();
    this.pipelinesUntil = now + REMEMBERED_FOR_MS;
    this.recentBytes = this.recentBytesAt(now) + batch.builder.size;
    this.acknowledgedAt = now;
    for (let first = this.oldest; first?.state === 'acknowledged'; first = this.oldest) {
      this.batches.shift();
      first.builder.release();
      this.acks.acknowledge(first.pending, first.builder.size);
    }
  }

  markFailed(batch: ProducerBatch): void {
    batch.state = 'sealed';
    this.inFlight--;
    this.recovering = true;
  }

  /** Numbers the batches from zero under a new epoch. Nothing may be in flight. */
  restartSequence(): void {
    this.epochBumps++;
    this.nextSequence = 0;
    for (const batch of this.batches) batch.sequence = null;
  }

  /** Returns a test of whether the batches that are here now have been acknowledged. */
  watch(): () => boolean {
    const last = this.batches.at(-1)?.pending;
    return () => !this.batches.some(({ pending }) => pending === last);
  }

  get isIdle(): boolean {
    return this.inFlight === 0;
  }

  /** Halves the oldest batch. The halves keep its sequence numbers, so the batches after it keep theirs. */
  splitOldest(): void {
    const [whole] = this.batches;
    if (!whole) return;
    const records = whole.builder.records();
    const middle = records.length >> 1;
    const halves = [0, middle].map((start) => {
      const half = this.newBatch(whole.pending, 'sealed');
      for (const { timestamp, key, value, headers } of records.slice(start, start === 0 ? middle : undefined)) {
        half.builder.append(timestamp, key, value, headers);
      }
      half.receipts = whole.receipts?.slice(start, start + half.builder.count) ?? null;
      half.sequence = whole.sequence === null ? null : (whole.sequence + start) % SEQUENCE_LIMIT;
      this.acks.bytes += half.builder.size;
      return half;
    });
    this.batches.splice(0, 1, ...halves);
    this.batchBytes = Math.min(this.batchBytes, whole.builder.size >> 1);
    whole.builder.release();
    this.acks.acknowledge(whole.pending, whole.builder.size);
  }

  private recentBytesAt(now: number): number {
    return this.recentBytes / 2 ** ((now - this.acknowledgedAt) / 1000);
  }

  private newBatch(shared: PendingAck | null, state: ProducerBatch['state']): ProducerBatch {
    // The buffer is sized like the last unacknowledged batch. Sizing it by an acknowledged one would have each
    // partition that was ever busy take a large buffer for one record.
    const builder = new BatchBuilder(Math.min(this.batches.at(-1)?.builder.size ?? 0, this.batchBytes));
    return {
      builder,
      pending: this.acks.track(shared),
      createdAt: performance.now(),
      receipts: null,
      sequence: null,
      state,
    };
  }

  private seal(): boolean {
    if (!this.open) return false;
    this.open.state = 'sealed';
    this.open = null;
    return true;
  }
}
