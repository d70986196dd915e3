import type { ConnectError, Logger } from '../../api/index.js';
import type { HeldTopic } from '../../api/report.js';
import { type Position, partitionName, type TopicPartition } from '../../kafka/index.js';
import { backoffMs } from '../../support/backoff.js';
import type { WaitState } from '../task/activity.js';

const FIRST_DELAY_MS = 100;
const MAX_DELAY_MS = 10_000;

export type HoldError = ConnectError & { readonly sql?: string | undefined };

interface Hold {
  readonly position: Position;
  readonly error: HoldError;
  readonly since: number;
  readonly attempts: number;
  readonly timer: NodeJS.Timeout;
}

/** The partitions whose next record the sink cannot write yet. Each is read again after a delay, and none is buffered. */
export class HeldPartitions {
  private readonly holds = new Map<string, Hold>();

  constructor(
    private readonly resume: (position: Position) => void,
    private readonly log: Logger,
  ) {}

  hold(position: Position, error: HoldError): void {
    const name = partitionName(position);
    const earlier = this.holds.get(name);
    clearTimeout(earlier?.timer);
    const { since, attempts } =
      earlier?.position.offset === position.offset ? earlier : { since: Date.now(), attempts: 0 };
    const timer = setTimeout(() => this.resume(position), backoffMs(attempts, FIRST_DELAY_MS, MAX_DELAY_MS));
    this.holds.set(name, { position, error, since, attempts: attempts + 1, timer });
    if (earlier?.error.message === error.message) return;
    const level = error.policy === 'retry' ? 'info' : 'error';
    this.log[level](`${name} waits at offset ${position.offset}: ${error.message}`);
  }

  release(partition: TopicPartition): void {
    const name = partitionName(partition);
    clearTimeout(this.holds.get(name)?.timer);
    this.holds.delete(name);
  }

  close(): void {
    for (const { position } of [...this.holds.values()]) this.release(position);
  }

  get wait(): WaitState | null {
    const [first] = this.holds.values();
    if (!first) return null;
    return {
      what: `another try of the topic ${first.position.topic}, after ${first.error.code}`,
      since: first.since,
    };
  }

  report(): HeldTopic[] {
    return [...this.holds.values()].map(({ position: { topic, partition, offset }, error, since }) => ({
      topic,
      partition,
      offset: Number(offset),
      since: new Date(since).toISOString(),
      code: error.code,
      message: error.message,
      remedy: error.remedy,
      sql: error.sql ?? null,
    }));
  }
}
