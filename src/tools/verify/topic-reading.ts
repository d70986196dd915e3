// Reads the topics and the tables into a log of what each has for each key.
import type { LiveRow, LiveTable } from '../../api/index.js';
import { fetchSettings } from '../../kafka/client/settings.js';
import { type FetchedRecord, type KafkaClient, listOffsets, type Position, partitionName } from '../../kafka/index.js';
import { TopicScan } from '../topic-scan.js';
import { IGNORED_CELL } from './change.js';
import { ChangeReader } from './change-reader.js';
import type { ComparedTopic } from './compared-topic.js';
import type { VerificationContext } from './context.js';
import { KeyLog } from './key-log.js';
import { sourceKeyOf } from './row-keys.js';

/** One partition may fill a whole fetch, which saves round trips and takes no more memory than several would. */
const LARGE_FETCHES = fetchSettings.read({ 'max.partition.fetch.bytes': String(4 * 1024 * 1024) });
/** A source may have thousands of topics. The readers' templates are bounded apart, by `TemplateBudget`. */
const MAX_READERS = 200;

interface OffsetRanges {
  readonly start: readonly Position[];
  readonly ends: ReadonlyMap<string, bigint>;
  readonly offsets: number;
}

export class TopicReading {
  readonly log: KeyLog;
  readonly scan: TopicScan;
  /** For each topic, the number of rows in which each plugin changed each field. */
  readonly alterations: readonly Map<string, number>[];
  private readonly byTopic: ReadonlyMap<string, ComparedTopic>;
  private readonly readers = new Map<ComparedTopic, ChangeReader>();
  private readonly scopes = new Map<string, number>();

  constructor(
    private readonly context: VerificationContext,
    private readonly client: KafkaClient,
    private readonly comparedTopics: readonly ComparedTopic[],
  ) {
    this.log = new KeyLog(comparedTopics.map(({ placeholders }) => placeholders));
    this.scan = new TopicScan(client, context.signal);
    this.alterations = comparedTopics.map(() => new Map());
    this.byTopic = new Map(comparedTopics.map((compared) => [compared.topic, compared]));
  }

  /**
   * Reads the tables at one moment, and the records that the topics had before it. The two go side by side, since a
   * database sends nothing while it sorts.
   */
  async readTablesAndEarlyRecords(): Promise<void> {
    const ranges = await this.unreadRanges();
    const tables = this.comparable.flatMap((compared) => compared.tables);
    const rows = tables.reduce((sum, { layout }) => sum + (layout?.estimatedRows ?? 0), 0);
    this.context.meter.begin('Reading the topics and the tables', ranges.offsets + rows);
    const both = [this.readRecords(ranges, false), this.readTables()];
    await Promise.all(both.map((reading) => reading.catch((error: unknown) => this.context.abort(error))));
    this.context.signal.throwIfAborted();
  }

  async readLateRecords(): Promise<void> {
    const ranges = await this.unreadRanges();
    this.context.meter.begin("Reading the topics' new records", ranges.offsets);
    await this.readRecords(ranges, true);
  }

  close(): void {
    this.log.close();
  }

  private get comparable(): ComparedTopic[] {
    return this.comparedTopics.filter(({ notCompared }) => notCompared === null);
  }

  private async unreadRanges(): Promise<OffsetRanges> {
    const start = await this.scan.positions(this.comparable.map(({ topic }) => topic));
    const ends = await listOffsets(this.client, start, 'latest', this.context.signal);
    const offsets = start.reduce((sum, each) => sum + Number((ends.get(partitionName(each)) ?? 0n) - each.offset), 0);
    return { start, ends, offsets };
  }

  /** A record from beyond the ends may be newer than the tables' moment, so it is left for the next reading. */
  private async readRecords({ start, ends }: OffsetRanges, isLate: boolean): Promise<void> {
    const { reached } = this.scan;
    const take = async (records: readonly FetchedRecord[]): Promise<void> => {
      const last = records.at(-1);
      if (!last) return;
      const end = ends.get(partitionName(last)) ?? 0n;
      await this.takeRecords(last.offset < end ? records : records.filter(({ offset }) => offset < end), isLate);
    };
    await this.scan.read(start, take, { ends, settings: LARGE_FETCHES });
    for (const [name, end] of ends) if ((reached.get(name) ?? 0n) > end) reached.set(name, end);
  }

  /** The records are of one partition. */
  private async takeRecords(records: readonly FetchedRecord[], isLate: boolean): Promise<void> {
    const compared = this.byTopic.get(records[0]?.topic ?? '');
    if (!compared) return;
    const reader = this.readerOf(compared);
    let last: { readonly table: string | undefined; readonly scope: number } | undefined;
    const take = ({ key, value, partition, offset, timestamp }: FetchedRecord): void => {
      const { kind, table } = reader.readRecord(key, value);
      if (!last || table !== last.table) last = { table, scope: this.scopeOf(compared, partition, table) };
      const { scope } = last;
      if (kind === 'truncate') this.log.addTruncate(scope, isLate);
      else
        this.log.addRecord(reader, {
          kind,
          isLate,
          partition,
          offset: Number(offset),
          timestamp,
          scope,
        });
    };
    const failure = (record: FetchedRecord): string =>
      `The converter cannot read offset ${record.offset} of ${partitionName(record)}`;
    this.context.meter.add(records.length);
    await compared.readEach(this.context, records, take, failure);
  }

  private readerOf(compared: ComparedTopic): ChangeReader {
    const known = this.readers.get(compared);
    if (known) return known;
    if (this.readers.size >= MAX_READERS) this.readers.clear();
    const reader = new ChangeReader(this.context.trip, compared);
    this.readers.set(compared, reader);
    return reader;
  }

  private scopeOf({ index }: ComparedTopic, partition: number, table: string | undefined): number {
    const name = `${index} ${partition} ${table}`;
    const scope = this.scopes.get(name) ?? this.scopes.size;
    this.scopes.set(name, scope);
    return scope;
  }

  private async readTables(): Promise<void> {
    const { source, request, trip } = this.context;
    const { live } = source;
    const topics = new Map(this.comparable.flatMap((compared) => compared.tables.map((table) => [table, compared])));
    let current: { readonly table: LiveTable; readonly index: number; readonly reader: ChangeReader } | undefined;
    for await (const { table, rows } of live.read([...topics.keys()])) {
      this.context.signal.throwIfAborted();
      const compared = topics.get(table) as ComparedTopic;
      if (current?.table !== table) {
        current = { table, index: live.tables.indexOf(table), reader: new ChangeReader(trip, compared, table) };
      }
      const { index, reader } = current;
      const layout = request.repair || live.skipsVersions ? table.layout : undefined;
      const take = (row: LiveRow): void => {
        reader.readRow(row.record);
        if (reader.altered.length > 0) this.countAlterations(compared, reader);
        this.log.addRow(reader, index, row.rank, layout ? sourceKeyOf(layout, row) : null);
      };
      this.context.meter.add(rows.length);
      await compared.readRows(this.context, table, rows, take);
    }
  }

  private countAlterations({ index, fields }: ComparedTopic, { altered, cells }: ChangeReader): void {
    const counts = this.alterations[index] as Map<string, number>;
    for (const [field, plugin] of altered) {
      const change = `${plugin} changes ${field}`;
      const at = fields.indexOf(field);
      if (at >= 0 && cells[at] !== IGNORED_CELL) counts.set(change, (counts.get(change) ?? 0) + 1);
    }
  }
}
