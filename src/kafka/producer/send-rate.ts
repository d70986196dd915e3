/** Before the brokers have taken anything, this much may wait for them. */
const FIRST_BACKLOG_BYTES = 512 * 1024;
/** Java's default batch size. */
const MIN_BYTES = 16 * 1024;
const SAMPLE_MS = 1000;
/** Brokers average a client's traffic over about this long, so a quota that has held it back still counts. */
const QUOTA_WINDOW_MS = 11_000;

/** How fast the brokers take a producer's bytes. Batches and the backlog of a transaction are sized by it. */
export class SendRate {
  private sampleStart = performance.now();
  private bytes = 0;
  /** Bytes a second in the last whole sample. */
  private lastRate = 0;
  private throttledUntil = Number.NEGATIVE_INFINITY;

  /** Whether a quota has held the producer back of late. */
  get isThrottled(): boolean {
    return performance.now() < this.throttledUntil + QUOTA_WINDOW_MS;
  }

  get wasThrottled(): boolean {
    return Number.isFinite(this.throttledUntil);
  }

  /** About what the brokers take in a second. On a fast path it doubles with each round trip. */
  get backlogBytes(): number {
    const now = performance.now();
    if (now - this.sampleStart >= SAMPLE_MS) {
      this.lastRate = (this.bytes * 1000) / (now - this.sampleStart);
      [this.sampleStart, this.bytes] = [now, 0];
    }
    // Under a quota, a broker takes a burst and then nothing, so a sample that is not whole says too much.
    if (this.isThrottled) return Math.max(MIN_BYTES, this.lastRate);
    return Math.max(FIRST_BACKLOG_BYTES, this.lastRate, this.bytes);
  }

  acknowledged(bytes: number, throttleMs: number): void {
    this.bytes += bytes;
    if (throttleMs > 0) this.throttledUntil = performance.now() + throttleMs;
  }
}
