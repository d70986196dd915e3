import type { Report } from 'penstock/api';

const MAX_REFUSALS = 5;

/** The recent failures and successes of a connection, or of one table's reader. */
export class RetryStatus {
  /** The failures since the last success. */
  failures = 0;
  /** The server's refusals since the last round that ran to its end. */
  private readonly refusals = new Set<string>();
  private lastError: { readonly message: string; readonly at: string } | null = null;
  private lastSuccessAt: string | null = null;

  get lastMessage(): string | undefined {
    return this.lastError?.message;
  }

  succeed(isRoundFinished: boolean): void {
    if (isRoundFinished) this.refusals.clear();
    this.failures = 0;
    this.lastSuccessAt = new Date().toISOString();
  }

  /** Returns whether another try may help. Each change of a table's columns can cause a refusal of its own. */
  noteRefusal(message: string): boolean {
    return !this.refusals.has(message) && this.refusals.add(message).size < MAX_REFUSALS;
  }

  fail(message: string): void {
    this.failures++;
    this.lastError = { message, at: new Date().toISOString() };
  }

  report(): Report {
    return { retrying: this.failures > 0, lastError: this.lastError, lastSuccessAt: this.lastSuccessAt };
  }
}
