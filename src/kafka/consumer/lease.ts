/** How long the coordinator is sure to keep a member: one session from when the last answered heartbeat was sent. */
export class Lease {
  private sentAt = { monotonic: Number.NEGATIVE_INFINITY, wall: 0 };

  constructor(private readonly sessionTimeoutMs: number) {}

  /** Call before a heartbeat is sent, and call the result when it is answered. */
  renewal(): () => void {
    const sentAt = { monotonic: performance.now(), wall: Date.now() };
    return () => {
      this.sentAt = sentAt;
    };
  }

  /** The monotonic clock stands still while a machine is suspended, and the wall clock can be set back. */
  get isHeld(): boolean {
    const { monotonic, wall } = this.sentAt;
    return Math.max(performance.now() - monotonic, Date.now() - wall) < this.sessionTimeoutMs;
  }
}
