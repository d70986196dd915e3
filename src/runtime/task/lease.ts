const [TERM, MONOTONIC_END, WALL_END] = [0, 1, 2];
const NEVER = 2n ** 62n;

/** Unlike `performance.now`, this clock reads the same on every thread. */
const monotonicMs = (): number => Number(process.hrtime.bigint() / 1_000_000n);

/**
 * The time for which no other worker can be given this worker's work. It lies in shared memory, so that a task's
 * thread can check it without asking the main thread, which may be the later one to wake from a freeze.
 *
 * A lease that has run out starts a new term. A task belongs to the term in which it started, so a renewal that comes
 * too late does not bring it back.
 */
export class Lease {
  /** A new lease does not run out until it is first renewed, and a standalone worker never renews it. */
  static create(): Lease {
    const cells = new BigInt64Array(new SharedArrayBuffer(3 * BigInt64Array.BYTES_PER_ELEMENT));
    return new Lease(cells.fill(NEVER, MONOTONIC_END));
  }

  constructor(readonly cells: BigInt64Array) {}

  get term(): bigint {
    return Atomics.load(this.cells, TERM);
  }

  /** The wall clock counts too, since the monotonic one stands still while the machine is suspended. */
  get remainingMs(): number {
    const left = (cell: number, now: number): number => Number(Atomics.load(this.cells, cell)) - now;
    return Math.min(left(MONOTONIC_END, monotonicMs()), left(WALL_END, Date.now()));
  }

  /** The first thread to find that the time is up ends the term for all. */
  holds(term = this.term): boolean {
    if (this.remainingMs <= 0) Atomics.compareExchange(this.cells, TERM, term, term + 1n);
    return this.term === term;
  }

  renew(forMs: number): void {
    Atomics.store(this.cells, MONOTONIC_END, BigInt(Math.floor(monotonicMs() + forMs)));
    Atomics.store(this.cells, WALL_END, BigInt(Math.floor(Date.now() + forMs)));
  }

  revoke(): void {
    this.renew(0);
    Atomics.add(this.cells, TERM, 1n);
  }
}
