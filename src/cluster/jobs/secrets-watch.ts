import { type Config, messageOf, sleep } from '../../api/index.js';
import { hasPlaceholder } from '../../config/plugins/placeholders.js';
import { Backoff } from '../../support/backoff.js';
import type { ClusterContext } from '../context.js';

const CHECK_INTERVAL_MS = 2000;
/** Some providers issue a new secret each time they are asked, so restarts that do not help come ever more rarely. */
const MAX_RESTART_DELAY_MS = 600_000;

interface WatchedJob {
  readonly label: string;
  /** Whether the job has failed or is stalled, and may be restarted without a person. */
  isTroubled(): Promise<boolean>;
  restart(): Promise<void>;
}

interface Run {
  readonly config: Config;
  readonly ended: AbortController;
  /** Null until the placeholders have been resolved. */
  digest: string | null;
}

/**
 * Knows what a job's placeholders were resolved to. Each system reports a refused login in its own way, so any job
 * that has failed or is stalled is restarted once its providers give other values.
 */
export class SecretsWatch {
  private run: Run | null = null;
  private readonly restartDelays = new Backoff(CHECK_INTERVAL_MS, MAX_RESTART_DELAY_MS);
  private notBefore = 0;

  constructor(
    private readonly context: ClusterContext,
    private readonly job: WatchedJob,
  ) {}

  /** The job starts with this config, and will say through `resolved` what it was given. */
  watch(config: Config): void {
    this.stop();
    if (!Object.values(config).some(hasPlaceholder)) return;
    this.run = { config, ended: new AbortController(), digest: null };
    void this.mend(this.run.ended.signal);
  }

  /** For a job that has just failed with what the providers give now. */
  watchFromNow(config: Config): void {
    this.watch(config);
    const { run } = this;
    if (!run) return;
    this.context.runtime.secretsDigest(config, run.ended.signal).then(
      (digest) => Object.assign(run, { digest }),
      () => {},
    );
  }

  resolved(digest: string): void {
    if (this.run) this.run.digest = digest;
  }

  stop(): void {
    this.run?.ended.abort();
    this.run = null;
  }

  async haveChanged(signal: AbortSignal): Promise<boolean> {
    const { run } = this;
    if (!run?.digest) return false;
    return (await this.context.runtime.secretsDigest(run.config, signal)) !== run.digest && this.run === run;
  }

  /** Resolves to whether it restarted the job. A provider that fails leaves the job as it is. */
  async restartIfChanged(): Promise<boolean> {
    const { run, job, context } = this;
    try {
      if (!run || !(await this.haveChanged(run.ended.signal))) return false;
    } catch (error) {
      context.log.debug(`${job.label} Could not look for changed secrets: ${messageOf(error)}`);
      return false;
    }
    context.log.info(`${job.label} A config provider gives another value now, so it is restarted`);
    this.stop();
    await job.restart();
    return true;
  }

  private async mend(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await sleep(CHECK_INTERVAL_MS, signal).catch(() => {});
      if (signal.aborted || performance.now() < this.notBefore) continue;
      if (!(await this.job.isTroubled().catch(() => false))) {
        if (performance.now() > this.notBefore + MAX_RESTART_DELAY_MS) this.restartDelays.reset();
      } else if (!signal.aborted && (await this.restartIfChanged())) {
        this.notBefore = performance.now() + this.restartDelays.nextDelayMs();
      }
    }
  }
}
