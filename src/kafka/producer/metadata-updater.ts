import { sleep } from '../../api/index.js';
import { isRetriable } from '../../support/error-codes.js';
import { KafkaBackoff, type KafkaClient } from '../client/client.js';
import { ErrorCode, refusal } from '../protocol/errors.js';
import type { TopicQueue } from './topic-queue.js';

const MISSING_TOPIC_HINT = 'Create the topic, or let the connector do so with topic.creation.default.*';

/**
 * Creates those of the topics that are missing, before the producer first looks them up. Their records are held meanwhile,
 * and the topics that come up in that time are created together.
 */
export type EnsureTopics = (topics: readonly string[], signal: AbortSignal) => Promise<void>;

interface MetadataListener {
  readonly ensureTopics: EnsureTopics | undefined;
  onRouted(): void;
  onFailure(error: unknown): void;
}

/** Finds the partitions and leaders of a producer's topics, asking about many at once. */
export class MetadataUpdater {
  /** The topics that need metadata, each with the time when it began to wait. */
  private readonly wanted = new Map<TopicQueue, number>();
  private running = false;

  constructor(
    private readonly client: KafkaClient,
    private readonly timeoutMs: number,
    private readonly signal: AbortSignal,
    private readonly listener: MetadataListener,
  ) {}

  request(topic: TopicQueue): void {
    if (!this.wanted.has(topic)) this.wanted.set(topic, performance.now());
    if (this.running) return;
    this.running = true;
    this.run().catch(this.listener.onFailure);
  }

  private async run(): Promise<void> {
    const backoff = new KafkaBackoff(this.client);
    while (this.wanted.size > 0) {
      try {
        await this.attempt();
      } catch (error) {
        const [waitingSince = 0] = this.wanted.values();
        if (!isRetriable(error) || performance.now() - waitingSince > this.timeoutMs) throw error;
        await sleep(backoff.nextDelayMs(error), this.signal);
      }
    }
    this.running = false;
  }

  private async attempt(): Promise<void> {
    const topics = [...this.wanted.keys()];
    const unrouted = topics.flatMap(({ name, routedAt }) => (routedAt === 0 ? [name] : []));
    if (unrouted.length > 0) await this.listener.ensureTopics?.(unrouted, this.signal);
    const names = topics.map(({ name }) => name);
    const { topics: routes } = await this.client.metadata(names, true, this.signal);
    let failure: Error | null = null;
    for (const topic of topics) {
      const route = routes.get(topic.name);
      const errorCode = route?.errorCode ?? ErrorCode.UNKNOWN_TOPIC_OR_PARTITION;
      if (route && errorCode === ErrorCode.NONE) {
        this.wanted.delete(topic);
        topic.route(route);
      } else if (failure === null || isRetriable(failure)) {
        const hint = errorCode === ErrorCode.UNKNOWN_TOPIC_OR_PARTITION ? MISSING_TOPIC_HINT : null;
        failure = refusal(errorCode, `describe the topic ${topic.name}`, hint);
      }
    }
    this.listener.onRouted();
    if (failure) throw failure;
  }
}
