import type { LogGap } from '../../api/report.js';
import { Condition } from '../../support/waiting.js';
import { KafkaBackoff, type KafkaClient } from '../client/client.js';
import { type BrokerAddress, groupByTopic } from '../protocol/addresses.js';
import { KafkaError } from '../protocol/errors.js';
import type { Cursor } from './cursor.js';
import { routeOf } from './partition-offsets.js';
import { PositionCheck, type ResetPolicy, type Routed, routeName } from './position-check.js';

interface RouterListener {
  /** Some cursors have become ready. */
  onReady(): void;
  /** The cursor has a position that its reader has yet to hear of. */
  onMoved(cursor: Cursor, gap: LogGap | null): void;
  onFailure(cursor: Cursor, error: unknown): void;
}

const isCurrent = ({ cursor, position }: Pick<Routed, 'cursor' | 'position'>): boolean => cursor.position === position;

/** Makes lost cursors ready: finds their leaders, and has those confirm or correct their positions. */
export class CursorRouter {
  private readonly backoff: KafkaBackoff;
  private readonly woken = new Condition();
  private isDue = false;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly client: KafkaClient,
    private readonly cursors: ReadonlyMap<string, Cursor>,
    private readonly policy: ResetPolicy,
    private readonly listener: RouterListener,
  ) {
    this.backoff = new KafkaBackoff(client);
  }

  async run(signal: AbortSignal): Promise<never> {
    try {
      for (;;) {
        await this.woken.until(() => this.isDue, signal);
        signal.throwIfAborted();
        this.isDue = false;
        await this.routeLost(signal);
      }
    } finally {
      clearTimeout(this.timer);
    }
  }

  wake(): void {
    this.isDue = true;
    this.woken.notify();
  }

  /** All the cursors that fail meanwhile share one wait, and one line in the log. */
  retryLater(problem: KafkaError): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.wake();
    }, this.backoff.nextDelayMs(problem));
  }

  recovered(): void {
    this.backoff.reset();
  }

  /** Moving a position repeats or skips records, so another broker must first confirm the route that called for it. */
  doubt(cursor: Cursor, route: string): void {
    const isRepeated = cursor.doubtedUnder !== null;
    cursor.doubtedUnder = route;
    this.client.preferAnotherBroker();
    cursor.lose(null);
    if (!isRepeated) this.wake();
    else
      this.listener.onFailure(cursor, new KafkaError('KAFKA_NOT_READY', `The brokers disagree about ${cursor.name}.`));
  }

  private async routeLost(signal: AbortSignal): Promise<void> {
    const lost = [...this.cursors.values()].filter(({ state }) => state === 'lost');
    if (lost.length === 0) return;
    const asked = lost.map((cursor) => ({ cursor, position: cursor.position }));
    const topics = [...groupByTopic(asked.map(({ position }) => position)).keys()];
    const metadata = await this.client.metadata(topics, false, signal).catch((error: unknown) => {
      signal.throwIfAborted();
      if (error instanceof KafkaError) return error;
      throw error;
    });
    const byLeader = new Map<BrokerAddress, Routed[]>();
    for (const { cursor, position } of asked.filter(isCurrent)) {
      const route = metadata instanceof KafkaError ? metadata : routeOf(metadata, position);
      if (route instanceof KafkaError) {
        this.listener.onFailure(cursor, route);
        continue;
      }
      [cursor.state, cursor.route, cursor.routedAt] = ['checking', route, performance.now()];
      const routed = { cursor, position, route };
      if (!byLeader.get(route.leader)?.push(routed)) byLeader.set(route.leader, [routed]);
    }
    // A leader that hangs holds up only its own partitions.
    for (const [leader, share] of byLeader) void this.check(leader, share, signal);
  }

  private async check(leader: BrokerAddress, share: readonly Routed[], signal: AbortSignal): Promise<void> {
    const asking = PositionCheck.ask(this.client, leader, share, this.policy);
    const [outcome] = await Promise.allSettled([asking]);
    for (const routed of share) {
      if (signal.aborted) return;
      if (!isCurrent(routed)) continue;
      try {
        if (outcome.status === 'rejected') throw outcome.reason;
        this.settle(routed, outcome.value);
      } catch (error) {
        this.listener.onFailure(routed.cursor, error);
      }
    }
    this.listener.onReady();
  }

  private settle(routed: Routed, check: PositionCheck): void {
    const { cursor, position, route } = routed;
    const verdict = check.judge(routed);
    if (verdict === 'doubt') {
      this.doubt(cursor, routeName(route));
      return;
    }
    [cursor.state, cursor.doubtedUnder] = ['ready', null];
    cursor.position = verdict === 'good' ? { ...position, topicId: route.topicId ?? position.topicId } : verdict.next;
    if (verdict !== 'good') this.listener.onMoved(cursor, verdict.gap);
  }
}
