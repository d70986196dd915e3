import { sleep } from '../../api/index.js';
import type { Condition } from '../../support/waiting.js';
import type { ConnectionPool } from '../client/broker-connection.js';
import type { KafkaClient } from '../client/client.js';
import type { FetchSettings } from '../client/settings.js';
import { type BrokerAddress, formatAddress, type Position, partitionName } from '../protocol/addresses.js';
import { ErrorCode, KafkaError, refusal } from '../protocol/errors.js';
import type { Cursor } from './cursor.js';
import { type FetchedPartition, type FetchLimits, fetchRequest, type Isolation } from './fetch-request.js';

/** With the usual `fetch.min.bytes`, a broker answers as soon as it has a record, so a long wait delays nothing. */
const IDLE_WAIT_MS = 5000;
const JAVA_WAIT_MS = 500;
const SIDE_WAIT_MS = 500;
/** A quota that has emptied this many replies in a row is too low for the next batch, or is used up by others. */
const MAX_EMPTIED_REPLIES = 3;
const QUOTA_TOO_LOW =
  "Its quota lets no batch through. Raise the client's consumer_byte_rate: a batch must fit into ten seconds of it.";

/** A cursor, the position that it was fetched at, and what the broker said. */
export interface Answer {
  readonly cursor: Cursor;
  readonly asked: Position;
  readonly fetched: FetchedPartition | KafkaError;
}

interface BrokerPollOptions {
  readonly client: KafkaClient;
  readonly settings: FetchSettings;
  readonly isolation: Isolation;
  readonly cursors: ReadonlyMap<string, Cursor>;
  /** Notified when a cursor has become ready. */
  readonly changed: Condition;
  /** The broker is not asked again on that connection until this resolves. */
  onAnswers(answers: readonly Answer[]): Promise<void>;
  onQuotaTooLow(cursors: readonly Cursor[], problem: KafkaError): void;
}

/**
 * Fetches the ready cursors that one broker serves. A long poll cannot be changed, so a cursor that becomes ready
 * during one is fetched on a second connection until the next long poll takes it in.
 */
export class BrokerPoll {
  private readonly name: string;
  /** The positions of the long poll that is under way. */
  private polled: ReadonlySet<Position> | null = null;
  private turn = 0;
  /** Below `fetch.max.bytes` under a quota, since a broker empties a reply that would go over it. */
  private maxBytes: number;
  private emptiedReplies = 0;

  constructor(
    private readonly address: BrokerAddress,
    private readonly options: BrokerPollOptions,
  ) {
    this.name = formatAddress(address);
    this.maxBytes = options.settings['fetch.max.bytes'];
  }

  /** Rejects when the signal aborts, or `onAnswers` rejects. */
  run(signal: AbortSignal): Promise<unknown> {
    return Promise.all([this.poll(true, signal), this.poll(false, signal)]);
  }

  private async poll(isMain: boolean, signal: AbortSignal): Promise<never> {
    const { client, changed, settings, onAnswers } = this.options;
    const connections = client.newPool();
    signal.addEventListener('abort', () => connections.disconnect());
    const waitMs = settings['fetch.max.wait.ms'] ?? (settings['fetch.min.bytes'] > 1 ? JAVA_WAIT_MS : IDLE_WAIT_MS);
    const due = (): Cursor[] => (isMain ? this.served() : this.leftOut());
    for (;;) {
      await changed.until(() => due().length > 0, signal);
      const throttledMs = connections.throttledUntil(this.name) - performance.now();
      if (throttledMs > 0) await sleep(throttledMs, signal);
      signal.throwIfAborted();
      const cursors = due();
      if (cursors.length === 0) continue;
      if (isMain) this.polled = new Set(cursors.map(({ position }) => position));
      const answers = await this.fetch(connections, cursors, isMain ? waitMs : Math.min(waitMs, SIDE_WAIT_MS));
      if (isMain) this.polled = null;
      signal.throwIfAborted();
      await onAnswers(answers);
    }
  }

  private served(): Cursor[] {
    return [...this.options.cursors.values()].filter(({ source }) => source && formatAddress(source) === this.name);
  }

  private leftOut(): Cursor[] {
    const { polled } = this;
    return polled ? this.served().filter(({ position }) => !polled.has(position)) : [];
  }

  private async fetch(connections: ConnectionPool, cursors: readonly Cursor[], waitMs: number): Promise<Answer[]> {
    // A full reply leaves out the last partitions, so each takes its turn at the front.
    const first = this.turn++ % cursors.length;
    const inTurn = [...cursors.slice(first), ...cursors.slice(0, first)];
    // A request names a topic by one id. Cursors that have another wait for a turn at the front.
    const ids = new Map(inTurn.toReversed().map(({ position, route }) => [position.topic, route?.topicId]));
    const asked = inTurn
      .filter(({ position, route }) => ids.get(position.topic) === route?.topicId)
      .map((cursor) => ({ cursor, asked: cursor.position }));
    const wanted = asked.map(({ cursor: { route }, asked: { topic, partition, offset } }) => {
      return { topic, partition, offset, topicId: route?.topicId, currentLeaderEpoch: route?.leaderEpoch };
    });
    // The first answer comes at once, so that the end of an outage is known even if there is nothing to read.
    const limits = this.limits(cursors.some(({ isFresh }) => isFresh) ? 0 : waitMs);
    try {
      const reply = await connections.to(this.address).send(fetchRequest(wanted, limits), limits.waitMs);
      if (reply.errorCode !== ErrorCode.NONE) throw refusal(reply.errorCode, 'serve a fetch');
      if (reply.partitions.length === 0 && reply.throttleMs > 0) return this.askForLess(cursors);
      this.emptiedReplies = 0;
      const bytes = reply.partitions.reduce((sum, { batches }) => sum + batches.length, 0);
      this.maxBytes = Math.min(this.options.settings['fetch.max.bytes'], Math.max(this.maxBytes, 2 * bytes));
      const byName = new Map(reply.partitions.map((fetched) => [partitionName(fetched), fetched]));
      if (byName.size === 0) throw refusal(ErrorCode.UNKNOWN_SERVER_ERROR, 'answer for any partition of a fetch');
      return asked.flatMap((one) => {
        const fetched = byName.get(one.cursor.name);
        return fetched ? { ...one, fetched } : [];
      });
    } catch (error) {
      if (!(error instanceof KafkaError)) throw error;
      return asked.map((one) => ({ ...one, fetched: error }));
    }
  }

  /** A broker gives the first batch whole however little is asked for. */
  private askForLess(cursors: readonly Cursor[]): Answer[] {
    this.maxBytes = 1;
    if (++this.emptiedReplies >= MAX_EMPTIED_REPLIES) {
      const problem = new KafkaError(
        'KAFKA_NOT_READY',
        `The Kafka broker at ${this.name} gives no records. ${QUOTA_TOO_LOW}`,
      );
      this.options.onQuotaTooLow(cursors, problem);
    }
    return [];
  }

  private limits(waitMs: number): FetchLimits {
    const { settings, isolation } = this.options;
    return {
      isolation,
      waitMs,
      rack: settings['client.rack'],
      minBytes: settings['fetch.min.bytes'],
      maxBytes: Math.max(1, this.maxBytes),
      maxPartitionBytes: Math.max(1, settings['max.partition.fetch.bytes']),
    };
  }
}
