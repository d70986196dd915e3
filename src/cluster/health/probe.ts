import { withTimeout } from '../../support/waiting.js';

/** A failure this recent is expected to last, so that callers do not wait in full for each new attempt. */
const RECENT_FAILURE_MS = 5000;
const MIN_WAIT_MS = 250;
/** After a late answer, `readPromptly` has the question asked this often, for longer than the gap between two scrapes. */
const FOLLOW_UP = { everyMs: 2000, forMs: 120_000 };

export interface ReadOptions {
  /** An outcome younger than this is given without asking again. */
  readonly maxAgeMs: number;
  /** How long after its start an attempt is waited for. */
  readonly waitMs: number;
  /** A value younger than this is given at once while a newer one is asked for. */
  readonly usableForMs?: number;
}

export interface Reading<T> {
  /** Missing if the last attempt failed, or there is no recent value. */
  readonly value?: T;
  /** Missing if there is a value, or the first attempt is still under way. */
  readonly error?: unknown;
  /** When the attempts began that have brought no value. */
  readonly since: number;
}

/** Asks one question for many callers. One attempt runs at a time, and a caller waits for it only so long. */
export class Probe<T> {
  private outcome: { readonly value?: T; readonly error?: unknown; readonly at: number } | null = null;
  private attempt: { readonly startedAt: number; readonly ended: Promise<void> } | null = null;
  private unansweredSince: number | null = null;
  private followUp: NodeJS.Timeout | undefined;

  async read(ask: () => Promise<T>, { maxAgeMs, waitMs, usableForMs = 0 }: ReadOptions): Promise<Reading<T>> {
    if (this.age() >= maxAgeMs) {
      this.attempt ??= this.begin(ask);
      if (!this.hasValueWithin(usableForMs)) await this.awaitAttempt(waitMs);
    }
    const { outcome, attempt } = this;
    const since = this.unansweredSince ?? Date.now();
    if (outcome?.error !== undefined) return { error: outcome.error, since };
    return !attempt || this.hasValueWithin(Math.max(usableForMs, maxAgeMs))
      ? { value: outcome?.value, since }
      : { since };
  }

  /**
   * Gives a fresh value if it comes within `promptMs`, and otherwise the last. After a late answer it asks on a timer for
   * a while, and callers get the timer's last value at once. Only a caller for whom there is none waits for `waitMs`.
   */
  async readPromptly(ask: () => Promise<T>, promptMs: number, waitMs: number): Promise<Reading<T>> {
    const { everyMs, forMs } = FOLLOW_UP;
    if (!this.followUp) {
      const fresh = await this.read(ask, { maxAgeMs: 0, waitMs: promptMs });
      if ('value' in fresh || 'error' in fresh) return fresh;
      this.followUp ??= this.keepAsking(ask);
    }
    return this.read(ask, { maxAgeMs: this.attempt ? 0 : everyMs, waitMs, usableForMs: forMs });
  }

  private keepAsking(ask: () => Promise<T>): NodeJS.Timeout {
    setTimeout(() => {
      clearInterval(this.followUp);
      this.followUp = undefined;
    }, FOLLOW_UP.forMs).unref();
    return setInterval(() => {
      this.attempt ??= this.begin(ask);
    }, FOLLOW_UP.everyMs).unref();
  }

  private age(): number {
    return performance.now() - (this.outcome?.at ?? Number.NEGATIVE_INFINITY);
  }

  private hasValueWithin(ms: number): boolean {
    return this.outcome?.error === undefined && this.age() < ms;
  }

  private begin(ask: () => Promise<T>): Probe<T>['attempt'] {
    this.unansweredSince ??= Date.now();
    const end = (outcome: { value: T } | { error: unknown }): void => {
      this.outcome = { ...outcome, at: performance.now() };
      this.attempt = null;
      if ('value' in outcome) this.unansweredSince = null;
    };
    const ended = ask().then(
      (value) => end({ value }),
      (error: unknown) => end({ error }),
    );
    return { startedAt: performance.now(), ended };
  }

  private async awaitAttempt(waitMs: number): Promise<void> {
    const { attempt } = this;
    if (!attempt) return;
    const isFailing = this.outcome?.error !== undefined && this.age() < RECENT_FAILURE_MS;
    const leftMs = attempt.startedAt + (isFailing ? Math.min(waitMs, MIN_WAIT_MS) : waitMs) - performance.now();
    if (leftMs <= 0) return;
    const tooSlow = (): Error => new Error('No answer yet');
    await withTimeout(leftMs, tooSlow, () => attempt.ended).catch(() => {});
  }
}
