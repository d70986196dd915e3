import type { Report } from 'penstock/api';

/** How the attempts at one thing have gone. */
export class Health {
  /** In a row. */
  failures = 0;
  /** Whether the server has refused a statement since the whole of it last went well. */
  wasRefused = false;
  private lastError: { readonly message: string; readonly at: string } | null = null;
  private lastSuccessAt: string | null = null;

  get lastMessage(): string | undefined {
    return this.lastError?.message;
  }

  succeed(isWhole: boolean): void {
    if (isWhole) this.wasRefused = false;
    this.failures = 0;
    this.lastSuccessAt = new Date().toISOString();
  }

  fail(message: string): void {
    this.failures++;
    this.lastError = { message, at: new Date().toISOString() };
  }

  report(): Report {
    return { retrying: this.failures > 0, lastError: this.lastError, lastSuccessAt: this.lastSuccessAt };
  }
}
