import { ConnectError, type LiveRow, type LiveSource, type LiveTable, type Logger, sleep } from '../../api/index.js';
import { type FetchedRecord, type KafkaClient, partitionName } from '../../kafka/index.js';
import { toolError } from '../error-codes.js';
import { hasDifferences, summarize, type TopicFindings } from './findings.js';
import { groupOf, type KeyEntry } from './key-fold.js';
import { ComparedTopic, type ComparisonObstacle, probe, type RowShape } from './probe.js';
import { Replay } from './replay.js';
import type { RoundTrip } from './round-trip.js';
import { Spill, SpillError } from './spill.js';

const FOLD_LIMIT_BYTES = 32 * 1024 * 1024;
const OFFSET_CHECK_INTERVAL_MS = 250;

export interface VerificationOptions {
  readonly source: LiveSource;
  readonly pipeline: RoundTrip;
  readonly client: KafkaClient;
  /** Empty to compare all the connector's topics. */
  readonly topics: readonly string[];
  /** How long the connector may take to catch up with the tables. */
  readonly waitMs: number;
  readonly log: Logger;
  readonly signal: AbortSignal;
}

export interface VerifyFindings {
  readonly topics: readonly TopicFindings[];
  /** True if the connector did not catch up, so that the differences may be no more than its lag. */
  readonly isBehind: boolean;
}

async function probeTopics({ source, pipeline, topics }: VerificationOptions): Promise<ComparedTopic[]> {
  const probes: [LiveTable, RowShape | ComparisonObstacle][] = [];
  for (const table of source.tables) probes.push([table, await probe(pipeline, table)]);
  const all = [...new Set(probes.map(([, { topic }]) => topic))];
  if (all.length === 0)
    throw toolError.NOTHING_TO_VERIFY('The connector reads no table, so there is nothing to compare.');
  const unknown = topics.find((topic) => !all.includes(topic));
  if (unknown !== undefined)
    throw toolError.NOTHING_TO_VERIFY(`No table goes to ${unknown}. They go to ${all.join(', ')}.`);
  const probesOf = (topic: string): typeof probes => probes.filter(([, found]) => found.topic === topic);
  return all
    .filter((topic) => topics.length === 0 || topics.includes(topic))
    .map((topic, index) => new ComparedTopic(index, topic, probesOf(topic)));
}

/** Reads the topics, then the tables at one moment, and then the topics again as far as that moment or beyond. */
class Verification {
  readonly entries = new Spill<KeyEntry>(FOLD_LIMIT_BYTES);
  private readonly replay: Replay;
  private readonly byTopic: ReadonlyMap<string, ComparedTopic>;
  private readonly scopes = new Map<string, number>();

  constructor(
    private readonly options: VerificationOptions,
    private readonly comparedTopics: readonly ComparedTopic[],
  ) {
    this.replay = new Replay(options.client, options.signal);
    this.byTopic = new Map(comparedTopics.map((compared) => [compared.topic, compared]));
  }

  async run(): Promise<VerifyFindings> {
    const { log } = this.options;
    log.info('Reading the topics ...');
    await this.readTopics(false);
    log.info('Reading the tables ...');
    await this.readTables();
    await this.readTopics(true);
    const first = this.summarize();
    // Offsets are seldom stored, so waiting for them is only worthwhile if there are differences.
    if (!first.some(hasDifferences)) return { topics: first, isBehind: false };
    log.info('Waiting for the connector to store an offset beyond what was read ...');
    const isDelivered = await this.awaitDelivery();
    await this.readTopics(true);
    const topics = this.summarize();
    return { topics, isBehind: !isDelivered && topics.some(hasDifferences) };
  }

  private get comparable(): ComparedTopic[] {
    return this.comparedTopics.filter(({ obstacle }) => obstacle === null);
  }

  private summarize(): TopicFindings[] {
    const { entries, comparedTopics, replay } = this;
    const topics = summarize(entries, comparedTopics, this.options.source.tables, FOLD_LIMIT_BYTES);
    return topics.map((found) => {
      if (found.missing.count === 0) return found;
      const notes = [...found.notes];
      if (replay.partitionCounts.get(found.topic) === null) notes.unshift('The topic does not exist.');
      if (replay.shortened.has(found.topic)) notes.unshift("Kafka has deleted the topic's first records.");
      return { ...found, notes };
    });
  }

  private async awaitDelivery(): Promise<boolean> {
    const { source, waitMs, signal } = this.options;
    const deadline = performance.now() + waitMs;
    while (!(await source.isDelivered())) {
      if (performance.now() >= deadline) return false;
      await sleep(OFFSET_CHECK_INTERVAL_MS, signal);
    }
    return true;
  }

  private readTopics(late: boolean): Promise<void> {
    const topics = this.comparable.map(({ topic }) => topic);
    return this.replay.readToEnd(topics, async (records) => {
      const compared = this.byTopic.get(records[0]?.topic ?? '');
      if (!compared) return;
      const failure = (record: FetchedRecord): string =>
        `The converter cannot read offset ${record.offset} of ${partitionName(record)}`;
      await this.takeAll(compared, records, (record) => this.takeRecord(compared, record, late), failure);
    });
  }

  private takeRecord(compared: ComparedTopic, record: FetchedRecord, late: boolean): void {
    const { topic, partition, offset, timestamp } = record;
    const { kind, key, row, table } = this.options.pipeline.receive(topic, record.key, record.value);
    const scope = this.scopeOf(`${compared.index} ${partition} ${table}`);
    if (kind === 'truncate') {
      this.entries.add(null, ['truncate', late, scope]);
      return;
    }
    const cells = kind === 'delete' ? null : compared.cellsOf(row);
    const origin = kind === 'snapshot' ? kind : 'write';
    this.entries.add(groupOf(compared.index, key), [origin, late, cells, partition, Number(offset), timestamp, scope]);
  }

  private scopeOf(name: string): number {
    const scope = this.scopes.get(name) ?? this.scopes.size;
    this.scopes.set(name, scope);
    return scope;
  }

  private async readTables(): Promise<void> {
    const { source, pipeline } = this.options;
    const comparedTopics = new Map(
      this.comparable.flatMap((compared) => compared.tables.map((table) => [table, compared])),
    );
    for await (const { table, rows } of source.read([...comparedTopics.keys()])) {
      const [compared, tableIndex] = [comparedTopics.get(table) as ComparedTopic, source.tables.indexOf(table)];
      const takeRow = ({ record, rank }: LiveRow): void => {
        const change = pipeline.send(record);
        if (change?.topic !== compared.topic)
          throw toolError.NOT_COMPARABLE('it is dropped, or goes to another topic.');
        this.entries.add(groupOf(compared.index, change.key), ['live', compared.cellsOf(change.row), tableIndex, rank]);
      };
      const failure = (): string => `A transform or converter makes comparison impossible for a row of ${table.name}`;
      await this.takeAll(compared, rows, takeRow, failure);
    }
  }

  /** An item that cannot be understood ends the comparison of its topic, and of no other. */
  private async takeAll<Item>(
    compared: ComparedTopic,
    items: readonly Item[],
    take: (item: Item) => void,
    failure: (item: Item) => string,
  ): Promise<void> {
    if (compared.obstacle !== null) return;
    let current = items[0] as Item;
    try {
      await this.options.pipeline.forEach(items, (item) => {
        current = item;
        take(item);
      });
    } catch (error) {
      if (!(error instanceof ConnectError) || error instanceof SpillError) throw error;
      compared.obstacle = `${failure(current)}: ${error.message}`;
    }
  }
}

export async function verify(options: VerificationOptions): Promise<VerifyFindings> {
  const verification = new Verification(options, await probeTopics(options));
  return verification.run().finally(() => verification.entries.close());
}
