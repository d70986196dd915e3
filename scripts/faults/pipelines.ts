import type pg from 'pg';
import { type ConnectorConfig, postgresSource } from '../stack/connectors.js';
import type { Postgres } from '../stack/index.js';
import { differences, History, LastValues, quote } from './history.js';
import type { ReadRecord } from './reader.js';
import type { ChangingTable, NumberedTable, Table } from './tables.js';

/** Produce requests for a topic with this in its name are answered slowly, so that a snapshot lasts for seconds. */
export const SLOW_TOPIC_MARK = '_snapshot';

const JSON_CONVERTER = 'org.apache.kafka.connect.json.JsonConverter';
const WITH_SCHEMAS = { 'value.converter': JSON_CONVERTER, 'value.converter.schemas.enable': 'true' };

export const jdbcUrl = ({ host, port }: Postgres): string => `jdbc:postgresql://${host}:${port}/postgres`;

/** A connector, and the check of what it has delivered. */
export interface Pipeline {
  readonly name: string;
  readonly config: ConnectorConfig;
  /** Where its rows come from. */
  readonly table: Table;
  /** The highest number that has arrived. */
  newest(): number | Promise<number>;
  /** What is still wrong, while the table is paused. */
  violations(): Promise<string[]>;
}

export interface SourcePipeline extends Pipeline {
  readonly topic: string;
  onRecord(record: ReadRecord): void;
}

/** Sends numbered rows, every one of which must arrive. */
export abstract class NumberedSource implements SourcePipeline {
  readonly history = new History();
  abstract readonly topic: string;
  abstract readonly config: ConnectorConfig;

  constructor(
    readonly name: string,
    readonly table: NumberedTable,
    private readonly mayRepeat: boolean,
  ) {}

  onRecord({ value }: ReadRecord): void {
    const { n, k } = JSON.parse(value);
    this.history.add(n, k);
  }

  newest(): number {
    return this.history.newest;
  }

  async violations(): Promise<string[]> {
    return this.history.violations(await this.table.highest(), this.mayRepeat);
  }
}

/** Streams its rows from the WAL. */
export class LogSource extends NumberedSource {
  readonly topic: string;
  readonly config: ConnectorConfig;

  constructor(name: string, table: NumberedTable, postgres: Postgres, mayRepeat: boolean, overrides: ConnectorConfig) {
    super(name, table, mayRepeat);
    this.topic = `${name}.public.${table.name}`;
    this.config = {
      ...postgresSource(postgres),
      'topic.prefix': name,
      'slot.name': name,
      'publication.name': table.name,
      'table.include.list': `public.${table.name}`,
      'message.key.columns': `public.${table.name}:k`,
      transforms: 'row',
      'transforms.row.type': 'org.apache.kafka.connect.transforms.ExtractField$Value',
      'transforms.row.field': 'after',
      ...overrides,
    };
  }
}

/** Takes snapshots of a table that changes meanwhile. Its topic must replay to the table. */
export class SnapshotSource implements SourcePipeline {
  readonly replay = new LastValues();
  readonly topic: string;
  readonly signalTable: string;
  readonly config: ConnectorConfig;

  constructor(
    readonly name: string,
    readonly table: ChangingTable,
    postgres: Postgres,
    isSorted: boolean,
  ) {
    this.topic = `${name}.public.${table.name}`;
    this.signalTable = `${table.name}_signals`;
    this.config = {
      ...postgresSource(postgres),
      ...WITH_SCHEMAS,
      'topic.prefix': name,
      'slot.name': name,
      'publication.name': name,
      'table.include.list': `public.${table.name}`,
      'signal.data.collection': `public.${this.signalTable}`,
      'incremental.snapshot.chunk.size': '200',
      ...(isSorted && { 'snapshot.scan.order.columns': 'at' }),
      'topic.creation.default.partitions': '1',
      'topic.creation.default.replication.factor': '3',
      'producer.override.buffer.memory': '65536',
      'producer.override.compression.type': 'lz4',
    };
  }

  onRecord({ partition, key, value }: ReadRecord): void {
    const change = JSON.parse(value)?.payload;
    if (change?.op === 't') this.replay.truncate(partition);
    else this.replay.set(partition, JSON.parse(key).payload.k, change?.after?.n ?? null);
  }

  newest(): number {
    return this.replay.newest;
  }

  async violations(): Promise<string[]> {
    const source = await this.table.values();
    const unsent = [...source.keys()].filter((key) => !this.replay.touched.has(key));
    return [...differences(source, this.replay.values), ...quote(unsent, 'keys were left out of the last snapshot')];
  }
}

/** Polls a table whose rows are updated. */
export class PollingSource implements SourcePipeline {
  readonly replay = new LastValues();
  readonly topic: string;
  readonly config: ConnectorConfig;
  private readonly versions = new Set<string>();
  private readonly repeatedKeys: number[] = [];

  constructor(
    readonly name: string,
    readonly table: ChangingTable,
    postgres: Postgres,
    private readonly mayRepeat: boolean,
  ) {
    this.topic = `${name}.${table.name}`;
    this.config = {
      'connector.class': 'io.confluent.connect.jdbc.JdbcSourceConnector',
      'connection.url': jdbcUrl(postgres),
      'connection.user': 'postgres',
      'connection.backoff.ms': '500',
      'connection.attempts': '100',
      'table.whitelist': table.name,
      mode: 'timestamp+incrementing',
      'timestamp.column.name': 'at',
      'incrementing.column.name': 'k',
      'poll.interval.ms': '400',
      'topic.prefix': `${name}.`,
      transforms: 'key',
      'transforms.key.type': 'org.apache.kafka.connect.transforms.ValueToKey',
      'transforms.key.fields': 'k',
    };
  }

  onRecord({ partition, value }: ReadRecord): void {
    const { k, n } = JSON.parse(value);
    if (this.versions.has(`${k} ${n}`)) this.repeatedKeys.push(k);
    this.versions.add(`${k} ${n}`);
    this.replay.set(partition, k, n);
  }

  newest(): number {
    return this.replay.newest;
  }

  async violations(): Promise<string[]> {
    const repeats = this.mayRepeat ? [] : quote(this.repeatedKeys, 'keys had a version repeated');
    return [...differences(await this.table.values(), this.replay.values), ...repeats];
  }
}

export async function highestIn(pool: pg.Pool, table: string): Promise<number> {
  return (await pool.query<{ n: number }>(`SELECT coalesce(max(n), 0) AS n FROM ${table}`)).rows[0]?.n ?? 0;
}

/** Keeps a copy of the table of the latest `SnapshotSource`, from its change events. */
export class CopySink implements Pipeline {
  readonly config: ConnectorConfig;

  constructor(
    readonly name: string,
    topicsRegex: string,
    private readonly source: () => SnapshotSource,
    private readonly pool: pg.Pool,
    postgres: Postgres,
  ) {
    this.config = {
      ...WITH_SCHEMAS,
      'connector.class': 'io.debezium.connector.jdbc.JdbcSinkConnector',
      'tasks.max': '2',
      'topics.regex': topicsRegex,
      'connection.url': jdbcUrl(postgres),
      'connection.username': 'postgres',
      'collection.name.format': `${name}_\${source.table}`,
      'insert.mode': 'upsert',
      'primary.key.mode': 'record_key',
      'delete.enabled': 'true',
      'schema.evolution': 'basic',
    };
  }

  get table(): ChangingTable {
    return this.source().table;
  }

  newest(): Promise<number> {
    return highestIn(this.pool, `${this.name}_${this.table.name}`);
  }

  async violations(table = this.table): Promise<string[]> {
    return differences(await table.values(), await table.values(`${this.name}_${table.name}`));
  }
}

/** Inserts a `LogSource`'s records into a table with no key, where each record that takes effect twice shows. */
export class InsertSink implements Pipeline {
  readonly config: ConnectorConfig;
  readonly table: NumberedTable;

  constructor(
    readonly name: string,
    readonly source: LogSource,
    private readonly pool: pg.Pool,
    postgres: Postgres,
  ) {
    this.table = source.table;
    this.config = {
      'connector.class': 'io.confluent.connect.jdbc.JdbcSinkConnector',
      topics: source.topic,
      'connection.url': jdbcUrl(postgres),
      'connection.user': 'postgres',
      'table.name.format': name,
      'insert.mode': 'insert',
      'retry.backoff.ms': '500',
    };
  }

  async createTable(): Promise<void> {
    await this.pool.query(`CREATE TABLE ${this.name} (n int, k int); CREATE INDEX ON ${this.name} (n)`);
  }

  newest(): Promise<number> {
    return highestIn(this.pool, this.name);
  }

  /**
   * The sink and the reader may each have seen records that Kafka then lost. So for those rows the table is compared
   * only with `log`, which is what the topic holds in the end, and must have at least that.
   */
  async violations(log?: History): Promise<string[]> {
    const text = `SELECT n, count(*)::int FROM ${this.name} GROUP BY n`;
    const inserted = new Map((await this.pool.query<[number, number]>({ text, rowMode: 'array' })).rows);
    const { history } = this.source;
    const { counts } = log ?? history;
    const surplus = (row: number): number => (inserted.get(row) ?? 0) - (counts.get(row) ?? 0);
    const skipped = [...counts.keys()].filter((row) => surplus(row) < 0 && (log || !history.isExcused(row)));
    // Kafka may also have lost a repeat of an earlier row, which the sink and the first reader both saw.
    const wasSeenAsOften = (row: number): boolean => (inserted.get(row) ?? 0) <= (history.counts.get(row) ?? 0);
    const doubled = [...inserted.keys()].filter(
      (row) => surplus(row) > 0 && !wasSeenAsOften(row) && !history.isExcused(row),
    );
    return [...quote(skipped, 'records were skipped'), ...quote(doubled, 'records took effect twice')];
  }
}
