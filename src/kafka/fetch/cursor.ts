import type { BrokerAddress, Position } from '../protocol/addresses.js';
import type { KafkaError } from '../protocol/errors.js';
import type { PartitionRoute } from './partition-offsets.js';

/**
 * A fetcher's place in one partition. It is `lost` until its leader is looked up, `checking` while that leader
 * confirms the position, and then `ready` to be fetched. Any failure makes it lost again.
 */
export class Cursor {
  state: 'lost' | 'checking' | 'ready' | 'paused' = 'lost';
  route: PartitionRoute | null = null;
  routedAt = 0;
  /** A replica in the client's rack that the leader has named. */
  replica: BrokerAddress | null = null;
  /** Why the last attempt failed. Null once a fetch has been answered. */
  problem: KafkaError | null = null;
  /** Whether no fetch has been answered since the cursor was lost. */
  isFresh = true;
  /** The route under which the position was found to be outside the log. */
  doubtedUnder: string | null = null;

  /** Whatever changes `position` makes a new object, so an answer counts only if the one it was asked for is still here. */
  constructor(
    readonly name: string,
    public position: Position,
  ) {}

  get source(): BrokerAddress | null {
    return this.state === 'ready' ? (this.replica ?? this.route?.leader ?? null) : null;
  }

  /** The answers that are under way no longer count. */
  lose(problem: KafkaError | null): void {
    if (this.state === 'paused') return;
    this.state = 'lost';
    this.position = { ...this.position };
    this.replica = null;
    this.isFresh = true;
    this.problem = problem ?? this.problem;
  }
}
