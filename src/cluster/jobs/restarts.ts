import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import type { SerializedFailure } from '../../runtime/threads/remote-error.js';
import { backoffMs } from '../../support/backoff.js';

/** A failure this long after a restart begins a new series. */
const HEALTHY_RUN_MS = 600_000;

/** Schedules the automatic restarts of a failed job. */
export class Restarts {
  isDue = false;
  /** The automatic restarts since the job came to this worker. */
  total = 0;
  private failuresInARow = 0;
  private restartedAt = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly settings: WorkerSettings,
    private readonly onDue: () => void,
  ) {}

  /** Returns a sentence that says what happens next. */
  schedule({ contested }: SerializedFailure): string {
    const { settings } = this;
    if (contested)
      return 'It is not restarted by itself, since it could take what another holds. Restart it when that is safe.';
    if (!settings['penstock.restart.enable'])
      return 'It stays failed until it is restarted (penstock.restart.enable is false).';
    if (performance.now() - this.restartedAt > HEALTHY_RUN_MS) this.failuresInARow = 0;
    const first = settings['penstock.restart.delay.ms'];
    const delayMs = backoffMs(this.failuresInARow++, first, Math.max(first, settings['penstock.restart.delay.max.ms']));
    this.timer = setTimeout(() => {
      this.isDue = true;
      this.onDue();
    }, delayMs);
    const at = new Date(Date.now() + delayMs).toISOString();
    return `Restart ${this.failuresInARow} is due in ${delayMs / 1000} s, at ${at}, unless the connector is paused.`;
  }

  /**
   * Stops the job for a restart that is due. `halt` calls `reset`, so the count that the next delay grows from is
   * restored.
   */
  async carryOut(halt: () => Promise<void>): Promise<void> {
    const { failuresInARow } = this;
    await halt();
    this.failuresInARow = failuresInARow;
    this.restartedAt = performance.now();
    this.total++;
  }

  reset(): void {
    clearTimeout(this.timer);
    this.isDue = false;
    this.failuresInARow = 0;
  }
}
