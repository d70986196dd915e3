import { type Logger, messageOf, type SourceBatch, type SourceOffset } from '../../api/index.js';
import { MAX_TIMER_MS } from '../../api/sleep.js';
import { Backoff } from '../../support/backoff.js';
import { abortable, Condition, SerialQueue } from '../../support/waiting.js';
import { taskEnded, withinFlushTimeout } from '../task/task-control.js';
import { confirmToSource, type Delivery, type DeliveryOptions } from './delivery.js';
import { failpoint } from './failpoints.js';
import type { Receipts } from './record-writer.js';
import { type BatchPositions, Positions } from './task-storage.js';

/** Records go out at once. Offsets follow at the flush interval, as far as the records are acknowledged. */
export class AtLeastOnce implements Delivery {
  private readonly committer: OffsetCommitter;
  private readonly timer: NodeJS.Timeout;
  private readonly closed = new AbortController();
  /** The offsets of the last batch. Empty if any record has been written after them. */
  private lastOffsets: readonly SourceOffset[] = [];

  constructor(private readonly options: DeliveryOptions) {
    const { producer, storage, settings, log, onStored, onFailure } = options;
    this.committer = new OffsetCommitter({
      acknowledged: () => producer.acknowledged(),
      store: (positions) => storage.store(positions, producer, this.closed.signal),
      stored: onStored,
      wantsEmptyCommits: options.wantsEmptyCommits,
      onFailure,
      log,
    });
    const intervalMs = Math.min(settings['offset.flush.interval.ms'], MAX_TIMER_MS);
    this.timer = setInterval(() => this.committer.commitInBackground(), intervalMs);
  }

  async deliver(batch: SourceBatch): Promise<void> {
    const { writer, producer, signal, onAcknowledged, onFailure } = this.options;
    if (batch.records.length > 0) this.lastOffsets = [];
    if (onAcknowledged) {
      const receipts: Receipts = [];
      await writer.write(batch.records, signal, receipts);
      producer.acknowledged().then(() => {
        if (!this.closed.signal.aborted) onAcknowledged(batch.records, receipts);
      }, onFailure);
    } else await writer.write(batch.records, signal);
    if (batch.offsets.length > 0) this.lastOffsets = batch.offsets;
    failpoint('after-write');
    await this.committer.track({ offsets: batch.offsets, state: batch.state }, signal);
    if (!batch.storeNow) return;
    await this.flush(signal);
    await this.committer.commitUntilStored(signal);
  }

  async finish(): Promise<void> {
    const { settings, signal, log } = this.options;
    const flushAndMark = async (limit: AbortSignal): Promise<void> => {
      await this.flush(limit);
      await this.committer.track({ offsets: this.options.markCleanStop(this.lastOffsets), state: undefined }, limit);
      await this.committer.allAcknowledged(limit);
    };
    await withinFlushTimeout(settings, flushAndMark, signal).catch((error: unknown) => {
      log.warn(`Some records were not acknowledged, and will be sent again at the next start: ${messageOf(error)}`);
    });
    await withinFlushTimeout(settings, () => this.committer.commit()).catch((error: unknown) => {
      log.warn(`The last offsets were not stored: ${messageOf(error)}`);
    });
  }

  close(): void {
    this.closed.abort(taskEnded());
    clearInterval(this.timer);
  }

  private async flush(signal: AbortSignal): Promise<void> {
    await this.options.producer.flush(signal);
    await this.committer.allAcknowledged(signal);
  }
}

/** Waiting offsets need a bound of their own: they take no room in the producer, and one may list thousands of tables. */
const MAX_UNACKNOWLEDGED_BYTES = 8 * 1024 * 1024;
/** The memory that a batch and each member of an offset are taken to hold, beyond their text. */
const BATCH_BYTES = 1536;
const MEMBER_BYTES = 64;
const RETRY_DELAY_MS = 1000;

export interface CommitterOptions {
  /** Resolves, in call order, when all records sent so far are acknowledged. */
  acknowledged(): Promise<void>;
  store(positions: Positions): Promise<void>;
  stored(offsets: readonly SourceOffset[]): void | Promise<void>;
  readonly wantsEmptyCommits?: boolean;
  /** A record was refused for good. No later offset will ever be stored. */
  onFailure(error: unknown): void;
  readonly log: Logger;
}

function bytesOf({ offsets }: BatchPositions): number {
  let bytes = BATCH_BYTES;
  for (const { offset } of offsets) {
    for (const name in offset) {
      const value = offset[name];
      bytes += MEMBER_BYTES + (typeof value === 'string' ? value.length : 0);
    }
  }
  return bytes;
}

/** Stores a batch's offsets only after its records, and all before them, are acknowledged. */
export class OffsetCommitter {
  private storable = new Positions();
  private unacknowledgedBytes = 0;
  private readonly progress = new Condition();
  private readonly commits = new SerialQueue();
  private committing = false;

  constructor(private readonly options: CommitterOptions) {}

  /** To be called once the batch's records are with the producer. */
  async track(positions: BatchPositions, signal: AbortSignal): Promise<void> {
    const bytes = bytesOf(positions);
    this.unacknowledgedBytes += bytes;
    this.options.acknowledged().then(() => {
      this.storable.add(positions);
      this.unacknowledgedBytes -= bytes;
      this.progress.notify();
    }, this.options.onFailure);
    if (this.unacknowledgedBytes >= MAX_UNACKNOWLEDGED_BYTES) await this.allAcknowledged(signal);
  }

  allAcknowledged(signal: AbortSignal): Promise<void> {
    return this.progress.until(() => this.unacknowledgedBytes === 0, signal);
  }

  /** For the flush interval: does nothing while the last attempt is still under way. */
  commitInBackground(): void {
    if (!this.committing) void this.commit();
  }

  async commitUntilStored(signal: AbortSignal): Promise<void> {
    const backoff = new Backoff(RETRY_DELAY_MS, RETRY_DELAY_MS);
    while (!(await abortable(this.commit(), signal))) await backoff.wait(signal);
  }

  /** One attempt to store what is acknowledged. Offsets that could not be stored are kept for the next. */
  commit(): Promise<boolean> {
    return this.commits.run(async () => {
      const taken = this.storable;
      if (taken.isEmpty && !this.options.wantsEmptyCommits) return true;
      this.storable = new Positions();
      this.committing = true;
      const stored = await this.store(taken);
      if (!stored) this.storable = taken.add(this.storable);
      this.committing = false;
      return stored;
    });
  }

  private async store(positions: Positions): Promise<boolean> {
    const { store, stored, log } = this.options;
    failpoint('before-store');
    try {
      await store(positions);
    } catch (error) {
      log.warn(`Could not store offsets: ${messageOf(error)}`);
      return false;
    }
    failpoint('after-store');
    await confirmToSource(stored, positions.offsets, log);
    return true;
  }
}
