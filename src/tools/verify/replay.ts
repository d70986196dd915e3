import { type FetchedBatch, Fetcher } from '../../kafka/fetch/fetcher.js';
import { listOffsets } from '../../kafka/fetch/partition-offsets.js';
import { Admin, type FetchedRecord, type KafkaClient, type Position, partitionName } from '../../kafka/index.js';
import { partitionsOf } from '../../kafka/protocol/addresses.js';

/** Reads the committed records of some topics in steps, no faster than they are taken. Joins no group. */
export class Replay {
  /** Null for a topic that does not exist. */
  readonly partitionCounts = new Map<string, number | null>();
  /** The topics whose first records Kafka has deleted. */
  readonly shortened = new Set<string>();
  private readonly reached = new Map<string, bigint>();

  constructor(
    private readonly client: KafkaClient,
    private readonly signal: AbortSignal,
  ) {}

  /** Reads on from where the last call ended to the topics' present ends, and waits for open transactions. */
  async readToEnd(
    topics: readonly string[],
    take: (records: readonly FetchedRecord[]) => Promise<void>,
  ): Promise<void> {
    const { client, signal, reached } = this;
    const start = await this.positions(topics);
    const ends = await listOffsets(client, start, 'latest', signal);
    const isBehind = (position: Position): boolean => position.offset < (ends.get(partitionName(position)) ?? 0n);
    const behind = start.filter(isBehind);
    const unfinished = new Set(behind.map(partitionName));
    if (unfinished.size === 0) return;

    const stop = new AbortController();
    const onReply = async (chunks: Iterable<FetchedBatch>): Promise<void> => {
      for (const { records, next } of chunks) {
        await take(records);
        reached.set(partitionName(next), next.offset);
        if (!isBehind(next)) unfinished.delete(partitionName(next));
      }
      if (unfinished.size === 0) stop.abort();
    };
    const fetcher = new Fetcher(client, behind, { isolation: 'read_committed', reset: 'earliest', onReply });
    await fetcher.run(AbortSignal.any([signal, stop.signal])).catch((error: unknown) => {
      if (error !== stop.signal.reason) throw error;
    });
  }

  private async positions(topics: readonly string[]): Promise<Position[]> {
    const { client, signal } = this;
    for (const topic of topics) this.partitionCounts.set(topic, await new Admin(client).partitionCount(topic, signal));
    const partitions = topics.flatMap((topic) => partitionsOf(topic, this.partitionCounts.get(topic) ?? 0));
    const earliest = await listOffsets(client, partitions, 'earliest', signal);
    return partitions.map((partition) => {
      const name = partitionName(partition);
      const [first, reached] = [earliest.get(name) ?? 0n, this.reached.get(name) ?? 0n];
      if (first > reached) this.shortened.add(partition.topic);
      return { ...partition, offset: first > reached ? first : reached };
    });
  }
}
