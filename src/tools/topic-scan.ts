import type { FetchSettings } from '../kafka/client/settings.js';
import type { Isolation } from '../kafka/fetch/fetch-request.js';
import { type FetchedBatch, Fetcher } from '../kafka/fetch/fetcher.js';
import {
  Admin,
  type FetchedRecord,
  type KafkaClient,
  listOffsets,
  type Position,
  partitionName,
  partitionsOf,
} from '../kafka/index.js';

export interface ScanOptions {
  /** Where to stop, by partition name. By default at the present ends, which waits for open transactions. */
  readonly ends?: ReadonlyMap<string, bigint>;
  readonly settings?: FetchSettings;
  /** Asked after each batch. */
  isEnough?(): boolean;
}

/** Reads some topics in steps, no faster than their records are taken. Joins no group. */
export class TopicScan {
  /** Null for a topic that does not exist. */
  readonly partitionCounts = new Map<string, number | null>();
  /** The topics whose first records Kafka has deleted. */
  readonly shortened = new Set<string>();
  /** The next offset to read, by partition name. */
  readonly reached = new Map<string, bigint>();

  constructor(
    private readonly client: KafkaClient,
    private readonly signal: AbortSignal,
    private readonly isolation: Isolation = 'read_committed',
  ) {}

  /** Where the next read of the topics begins. */
  async positions(topics: readonly string[]): Promise<Position[]> {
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

  /** `take` gets one partition's records at a time, and may get some from beyond the end. */
  async read(
    start: readonly Position[],
    take: (records: readonly FetchedRecord[]) => Promise<void> | void,
    options: ScanOptions = {},
  ): Promise<void> {
    const { client, signal, reached, isolation } = this;
    const ends = options.ends ?? (await listOffsets(client, start, 'latest', signal));
    const isBehind = (position: Position): boolean => position.offset < (ends.get(partitionName(position)) ?? 0n);
    const behind = start.filter(isBehind);
    const unfinished = new Set(behind.map(partitionName));
    if (unfinished.size === 0) return;

    const stop = new AbortController();
    const onReply = async (chunks: Iterable<FetchedBatch>): Promise<void> => {
      for (const { records, next } of chunks) {
        if (stop.signal.aborted) return;
        await take(records);
        reached.set(partitionName(next), next.offset);
        if (!isBehind(next)) unfinished.delete(partitionName(next));
        if (options.isEnough?.()) stop.abort();
      }
      if (unfinished.size === 0) stop.abort();
    };
    const fetcher = new Fetcher(client, behind, { isolation, reset: 'earliest', settings: options.settings, onReply });
    await fetcher.run(AbortSignal.any([signal, stop.signal])).catch((error: unknown) => {
      if (error !== stop.signal.reason) throw error;
    });
  }
}
