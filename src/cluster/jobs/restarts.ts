import { MAX_TIMER_MS } from '../../api/sleep.js';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import type { SerializedFailure } from '../../runtime/threads/remote-error.js';

/** A failure this long after a restart begins a new series. */
const HEALTHY_RUN_MS = 600_000;

/** When a failed job is next tried. */
export class Restarts {
  isDue = false;
  /** Since the job came to this worker. */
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
    const longest = Math.max(first, settings['penstock.restart.delay.max.ms']);
    const delayMs = Math.min(first * 2 ** this.failuresInARow++, longest, MAX_TIMER_MS);
    this.timer = setTimeout(() => {
      this.isDue = true;
      this.onDue();
    }, delayMs);
    const at = new Date(Date.now() + delayMs).toISOString();
    return `Restart ${this.failuresInARow} is due in ${delayMs / 1000} s, at ${at}, unless the connector is paused.`;
  }

  /** Restarts through `halt`, which calls `reset`, and keeps the count that the next delay grows from. */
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
