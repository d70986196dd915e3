import { messageOf, type SourceBatch } from '../../api/index.js';
import { MAX_TIMER_MS } from '../../api/sleep.js';
import { withinFlushTimeout } from '../task/task-control.js';
import type { Delivery, DeliveryOptions } from './delivery.js';
import { failpoint } from './failpoints.js';
import { OffsetCommitter } from './offset-committer.js';

/** Records go out at once. Offsets follow at the flush interval, as far as the records are acknowledged. */
export class AtLeastOnce implements Delivery {
  private readonly committer: OffsetCommitter;
  private readonly timer: NodeJS.Timeout;

  constructor(private readonly options: DeliveryOptions) {
    const { producer, storage, settings, log, onStored, onFailure } = options;
    this.committer = new OffsetCommitter({
      acknowledged: () => producer.acknowledged(),
      store: (positions) => withinFlushTimeout(settings, (signal) => storage.store(positions, producer, signal)),
      stored: onStored,
      onFailure,
      log,
    });
    const intervalMs = Math.min(settings['offset.flush.interval.ms'], MAX_TIMER_MS);
    this.timer = setInterval(() => this.committer.commitInBackground(), intervalMs);
  }

  async deliver(batch: SourceBatch): Promise<void> {
    const { writer, signal } = this.options;
    await writer.write(batch.records, signal);
    failpoint('after-write');
    await this.committer.track({ offsets: batch.offsets, state: batch.state }, signal);
    if (!batch.storeNow) return;
    await this.flush(signal);
    await this.committer.commitUntilStored(signal);
  }

  async finish(): Promise<void> {
    const { settings, signal, log } = this.options;
    await withinFlushTimeout(settings, (limit) => this.flush(limit), signal).catch((error: unknown) => {
      log.warn(`Some records were not acknowledged, and will be sent again at the next start: ${messageOf(error)}`);
    });
    await this.committer.commit();
  }

  close(): void {
    clearInterval(this.timer);
  }

  private async flush(signal: AbortSignal): Promise<void> {
    await this.options.producer.flush(signal);
    await this.committer.allAcknowledged(signal);
  }
}
