import type { SourceBatch } from '../../api/index.js';
import { MAX_TIMER_MS } from '../../api/sleep.js';
import type { SourceSettings } from '../../config/settings/connector-settings.js';
import { ErrorCode, errorCodeOf, KafkaError, type TransactionSession } from '../../kafka/index.js';
import { abortable } from '../../support/waiting.js';
import { FlushTimeoutError, withinFlushTimeout } from '../task/task-control.js';
import { confirmToSource, type Delivery, type DeliveryOptions } from './delivery.js';
import { failpoint } from './failpoints.js';
import type { Receipts } from './record-writer.js';
import { Positions } from './task-storage.js';

/** Under a backlog, polls share a transaction for this long. Each poll is still committed whole, or not at all. */
const SHARED_TRANSACTION_MS = 100;
/** A poll that takes longer than this shows that there is no backlog. */
const BACKLOG_GAP_MS = 2;
/** The rest of the timeout is for the transaction to commit before Kafka aborts it. */
const USABLE_PART_OF_TIMEOUT = 0.5;

const LOST_TRANSACTION_CODES: readonly unknown[] = [
  ErrorCode.INVALID_TXN_STATE,
  // Brokers forget the id of a task that has been idle for days.
  ErrorCode.INVALID_PRODUCER_ID_MAPPING,
  ErrorCode.UNKNOWN_PRODUCER_ID,
  // A new leader lacks some of the transaction's records, or those of an earlier one.
  ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER,
  ErrorCode.TRANSACTION_ABORTABLE,
  ErrorCode.UNKNOWN_SERVER_ERROR,
];

/** Whether the transaction was aborted from outside, or its fate is unknown. Claiming the id again settles both. */
export function isTransactionLost(error: unknown): boolean {
  if (error instanceof KafkaError) return error.fenced || LOST_TRANSACTION_CODES.includes(error.errorCode);
  return error instanceof FlushTimeoutError;
}

/** The default of the brokers' transaction.max.timeout.ms. */
const MAX_TIMEOUT_MS = 900_000;
const TIMEOUT_GROWTH = 4;

/** A poll cannot be split, so its transaction needs as long as a quota takes to let all of it through. */
export class TransactionTimeout {
  private limitMs = MAX_TIMEOUT_MS;
  private wantedMs: number;

  constructor(private readonly configuredMs: number) {
    this.wantedMs = configuredMs;
  }

  /** Returns false if it is as long as it can be. */
  lengthen(): boolean {
    if (this.wantedMs >= this.limitMs) return false;
    this.wantedMs = Math.min(this.wantedMs * TIMEOUT_GROWTH, this.limitMs);
    return true;
  }

  /** Claims the transactional id with this timeout, or with a shorter one that the brokers allow. */
  async claim(claimWith: (timeoutMs: number) => Promise<TransactionSession>): Promise<TransactionSession> {
    for (;;) {
      try {
        return await claimWith(this.wantedMs);
      } catch (error) {
        if (errorCodeOf(error) !== ErrorCode.INVALID_TRANSACTION_TIMEOUT || this.wantedMs === this.configuredMs)
          throw error;
        this.wantedMs = this.limitMs = Math.max(this.configuredMs, Math.floor(this.wantedMs / 2));
      }
    }
  }
}

/** Records and their offsets share a Kafka transaction, which ends only between batches. */
export class ExactlyOnce implements Delivery {
  private positions = new Positions();
  /** The transaction's batches, if the task wants to hear of each record. */
  private written: { readonly records: SourceBatch['records']; readonly receipts: Receipts }[] = [];
  private pendingSince: number | null = null;
  private recordsSince: number | null = null;
  /** False in the middle of a batch, or of a transaction that the connector defines. */
  private atBoundary = true;
  private committing: Promise<void> = Promise.resolve();
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly options: DeliveryOptions,
    private readonly session: TransactionSession,
    private readonly connector: SourceSettings,
  ) {}

  async deliver(batch: SourceBatch): Promise<void> {
    clearTimeout(this.timer);
    await this.committing;
    this.atBoundary = false;
    const began = performance.now();
    const { records } = batch;
    const receipts = this.options.onAcknowledged ? [] : undefined;
    await this.options.writer.write(records, this.options.signal, receipts);
    if (receipts) this.written.push({ records, receipts });
    failpoint('after-write');
    const now = performance.now();
    this.positions.add(batch);
    this.pendingSince ??= now;
    if (batch.records.length > 0) this.recordsSince ??= began;
    const followsConnector = this.connector['transaction.boundary'] === 'connector';
    if (batch.isPartial) return;
    if (followsConnector && batch.abortsTransaction) await this.abortRecords();
    const isEnd = Boolean(batch.endsTransaction || batch.abortsTransaction || batch.storeNow);
    this.atBoundary = !followsConnector || this.recordsSince === null || isEnd;
    if (!this.atBoundary) return;

    const waitMs = batch.storeNow ? 0 : this.dueAt(now) - now;
    if (waitMs > 0) this.timer = setTimeout(() => this.commitInBackground(), Math.min(waitMs, MAX_TIMER_MS));
    else this.commitInBackground();
    if (batch.storeNow) await this.committing;
  }

  /** Throws if a transaction may still be open. The task must not start again with this producer then. */
  async finish(): Promise<void> {
    const { settings, producer, signal } = this.options;
    clearTimeout(this.timer);
    try {
      await abortable(this.committing, signal);
      if (this.atBoundary) return await withinFlushTimeout(settings, (limit) => this.commit(limit), signal);
      await withinFlushTimeout(settings, (limit) => producer.flush(limit), signal);
    } catch (error) {
      producer.close();
      // Readers would otherwise wait for the task's next start, or for the transaction to time out.
      await this.abort().catch(() => {});
      throw error;
    }
    await this.abort();
  }

  close(): void {
    clearTimeout(this.timer);
  }

  private dueAt(now: number): number {
    const flushIntervalMs = this.options.settings['offset.flush.interval.ms'];
    if (this.recordsSince === null) return (this.pendingSince ?? now) + flushIntervalMs;
    switch (this.connector['transaction.boundary']) {
      case 'poll':
        return Math.min(this.recordsSince + SHARED_TRANSACTION_MS, now + BACKLOG_GAP_MS);
      case 'interval': {
        const intervalMs = this.connector['transaction.boundary.interval.ms'] ?? flushIntervalMs;
        return this.recordsSince + Math.min(intervalMs, this.session.timeoutMs * USABLE_PART_OF_TIMEOUT);
      }
      case 'connector':
        return now;
    }
  }

  /** The source is polled meanwhile, but its next records wait for the commit. */
  private commitInBackground(): void {
    this.committing = this.commit(this.options.signal);
    this.committing.catch(this.options.onFailure);
  }

  private async commit(signal: AbortSignal): Promise<void> {
    const { producer, storage, log, onStored, onAcknowledged, wantsEmptyCommits } = this.options;
    const { positions, written } = this;
    [this.positions, this.written] = [new Positions(), []];
    this.pendingSince = this.recordsSince = null;
    failpoint('before-store');
    await storage.addToTransaction(positions, producer, signal);
    await producer.flush(signal);
    failpoint('before-commit');
    await this.session.end(true, signal);
    failpoint('after-commit');
    for (const { records, receipts } of written) onAcknowledged?.(records, receipts);
    if (positions.isEmpty && !wantsEmptyCommits) return;
    storage.copyToWorker(positions.offsets);
    await confirmToSource(onStored, positions.offsets, log);
  }

  /** The offsets stay, and are committed in a transaction of their own, so that the records are not read again. */
  private async abortRecords(): Promise<void> {
    const { producer, signal } = this.options;
    await producer.flush(signal);
    await this.session.end(false, signal);
    for (const { receipts } of this.written) receipts.fill(null);
  }

  private abort(): Promise<void> {
    return withinFlushTimeout(this.options.settings, (limit) => this.session.end(false, limit));
  }
}
