import type { Config, OffsetMap, SourceOffset } from '../../api/index.js';
import { sinkSettings } from '../../config/settings/connector-settings.js';
import { type FetchedRecord, type KafkaClient, listOffsets, type Position, partitionName } from '../../kafka/index.js';
import { type ConnectorCall, connectorOf } from '../../runtime/calls/connector-calls.js';
import { CONTEXT_PREFIX, NOT_SKIPPED_HEADER } from '../../runtime/sink/dead-letter-headers.js';
import { toolError } from '../error-codes.js';
import { TopicScan } from '../topic-scan.js';

/** A record of the dead-letter topic, with what its headers say. */
export interface DeadLetter {
  readonly stored: FetchedRecord;
  /** Where its record was read. Null without context headers. */
  readonly origin: Pick<Position, 'topic' | 'partition' | 'offset'> | null;
  readonly stage: string | null;
  readonly message: string | null;
}

/** The record's own headers come first, and may be those of an earlier dead letter. */
function contextOf({ headers }: FetchedRecord, name: string): string | null {
  return headers.findLast(({ key }) => key === CONTEXT_PREFIX + name)?.value?.toString() ?? null;
}

/** Null for another connector's letter, and for one whose record the sink did not skip. */
export function letterOf(stored: FetchedRecord, connector: string): DeadLetter | null {
  const isOwn = (contextOf(stored, 'connector.name') ?? connector) === connector;
  if (!isOwn || stored.headers.at(-1)?.key === NOT_SKIPPED_HEADER) return null;
  const [topic, partition, offset] = ['topic', 'partition', 'offset'].map((name) => contextOf(stored, name));
  const isPlaced = topic && /^\d{1,9}$/.test(partition ?? '') && /^\d{1,19}$/.test(offset ?? '');
  return {
    stored,
    origin: isPlaced ? { topic, partition: Number(partition), offset: BigInt(offset as string) } : null,
    stage: contextOf(stored, 'stage'),
    message: contextOf(stored, 'exception.message'),
  };
}

/** The headers that the record had in its own topic. */
export function ownHeaders({ headers }: FetchedRecord): FetchedRecord['headers'] {
  const first = headers.findLastIndex(({ key }) => key === `${CONTEXT_PREFIX}topic`);
  return first < 0 ? headers : headers.slice(0, first);
}

/** A sink's dead-letter topic, and how far replays have come in it. */
export class DeadLetterTopic {
  private constructor(
    readonly name: string,
    readonly client: KafkaClient,
    /** For each partition, the first letter that no replay has dealt with. */
    readonly starts: readonly Position[],
    readonly ends: ReadonlyMap<string, bigint>,
    private readonly topicId: string,
  ) {}

  /** `config` has its placeholders resolved. */
  static async open({ environment, context, kafka }: ConnectorCall, config: Config): Promise<DeadLetterTopic> {
    const { connectorName, signal } = context;
    const isSink = connectorOf(environment, config).kind === 'sink';
    const name = isSink ? sinkSettings.read(config)['errors.deadletterqueue.topic.name'] : null;
    if (name === null) {
      const reason = isSink ? 'has no errors.deadletterqueue.topic.name' : 'is a source';
      throw toolError.NO_DEAD_LETTER_TOPIC(`${connectorName} ${reason}, and so has no dead letters.`);
    }
    const client = (await kafka()).consumerClient;
    const earliest = await new TopicScan(client, signal).positions([name]);
    const ends = await listOffsets(client, earliest, 'latest', signal);
    const topicId = (await client.metadata([name], false, signal)).topics.get(name)?.topicId ?? '';
    const starts: Position[] = [];
    for (const position of earliest) {
      const stored = await context.storedOffset(partitionOf(position));
      const offset = stored?.topic_id === topicId && typeof stored.offset === 'bigint' ? stored.offset : 0n;
      const isInLog = offset > position.offset && offset <= (ends.get(partitionName(position)) ?? 0n);
      starts.push(isInLog ? { ...position, offset } : position);
    }
    return new DeadLetterTopic(name, client, starts, ends, topicId);
  }

  /** The offsets between the starts and the ends. */
  get size(): number {
    return this.starts.reduce(
      (sum, start) => sum + Number((this.ends.get(partitionName(start)) ?? 0n) - start.offset),
      0,
    );
  }

  /**
   * Marks the letters before a position as dealt with. It goes to the worker's offsets, since those of a consumer group
   * would expire.
   */
  offsetAt(position: Position): SourceOffset {
    return { partition: partitionOf(position), offset: { offset: position.offset, topic_id: this.topicId } };
  }
}

const partitionOf = ({ topic, partition }: Position): OffsetMap => ({
  dead_letter_topic: topic,
  partition: BigInt(partition),
});
