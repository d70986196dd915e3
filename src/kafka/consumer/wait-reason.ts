import type { KafkaClient } from '../client/client.js';

/** What keeps a consumer from fetching. Consecutive steps and failures count as one wait, with one start time. */
export class WaitReason {
  private step: string | null = null;
  private since = 0;

  constructor(private readonly client: KafkaClient) {}

  /** `step` continues "The task waits for". */
  waitFor(step: string): void {
    if (this.step === null) this.since = Date.now();
    this.step = step;
  }

  end(): void {
    this.step = null;
    this.client.lastRetried = null;
  }

  get wait(): { readonly what: string; readonly since: number } | null {
    const { step, since } = this;
    const failure = this.client.lastRetried;
    return step === null ? null : { what: failure ? `${step}, after: ${failure.message}` : step, since };
  }
}
