import type pg from 'pg';
import {
  type ConnectorConfig,
  createConnector,
  deleteConnector,
  postgresSource,
  throwIfFailed,
} from '../../scripts/stack/connectors.js';
import type { Worker } from '../../scripts/stack/index.js';
import { sleep } from '../../src/api/index.js';
import type { Rig } from './rig.js';

const POLL_MS = 20;
const STATUS_EVERY_MS = 2000;
/** A broker is long busy removing more topics than this, which would slow the next run down. */
const MAX_DELETED_TOPICS = 10;
const TABLES_AT_ONCE = 100;
const STALL_MS = 120_000;
const JSON_CONVERTER = 'org.apache.kafka.connect.json.JsonConverter';

/** Keeps the broker's share of the work, and of the disk, small. */
export const COMPACT: ConnectorConfig = {
  'key.converter': JSON_CONVERTER,
  'key.converter.schemas.enable': 'false',
  'value.converter': JSON_CONVERTER,
  'value.converter.schemas.enable': 'false',
  'producer.override.compression.type': 'lz4',
};

export const COLUMNS =
  'id bigint PRIMARY KEY, quantity integer, price numeric(12,2), customer text, created_at timestamp';

/** Rows for `COLUMNS`. Multiplying by a large prime scatters created_at, so a sort has work to do. */
export const rowsBetween = (first: number, last: number): string => `
  SELECT n, n % 1000, n % 100000, 'customer-' || n % 50000,
    timestamp '2024-01-01' + n * 2654435761 % 4294967296 * interval '7001 microseconds'
  FROM generate_series(${first}::bigint, ${last}) n`;

export const tableNames = (count: number): string[] => Array.from({ length: count }, (_, index) => `table_${index}`);

/** A database of its own, the connectors that read it, and the records that their topics must get. */
export class Trial {
  private readonly connectors: string[] = [];
  private readonly expected = new Map<string, number>();

  private constructor(
    readonly rig: Rig,
    readonly worker: Worker,
    readonly name: string,
    readonly database: pg.Client,
  ) {}

  /** After `work`, stops the connectors, checks that every count is exact, and deletes the data. */
  static async run<T>(rig: Rig, worker: Worker, work: (trial: Trial) => Promise<T>): Promise<T> {
    const name = rig.newName();
    const admin = await rig.connect();
    await admin.query(`CREATE DATABASE ${name}`);
    const trial = new Trial(rig, worker, name, await rig.connect(name));
    const result = await work(trial);
    await trial.finish();
    await admin.query(`DROP DATABASE ${name} WITH (FORCE)`);
    await admin.end();
    if (trial.expected.size <= MAX_DELETED_TOPICS) await rig.deleteTopics(name);
    return result;
  }

  topicOf(table: string): string {
    return `${this.name}.public.${table}`;
  }

  /** Runs a statement for each table, many in one transaction. */
  async forEach(tables: readonly string[], statementFor: (table: string, index: number) => string): Promise<void> {
    const statements = tables.map(statementFor);
    while (statements.length > 0) await this.database.query(statements.splice(0, TABLES_AT_ONCE).join(';'));
  }

  /** Gives each table the rows with these ids, which its topic must then get. */
  async fill(tables: readonly string[], first: number, last: number): Promise<void> {
    await this.forEach(tables, (table) => `INSERT INTO ${table} ${rowsBetween(first, last)}`);
    for (const table of tables) this.expect(table, last - first + 1);
  }

  /** Each table gets a topic, and is published. */
  async createTables(tables: readonly string[], columns = COLUMNS): Promise<void> {
    await this.forEach(tables, (table) => `CREATE TABLE ${table} (${columns})`);
    await this.database.query('CREATE PUBLICATION dbz_publication FOR ALL TABLES');
    await this.rig.createTopics(tables.map((table) => this.topicOf(table)));
  }

  sourceConfig(settings: ConnectorConfig): ConnectorConfig {
    return {
      ...postgresSource(this.rig.postgres),
      'database.dbname': this.name,
      'topic.prefix': this.name,
      'slot.name': this.nextName(),
      ...settings,
    };
  }

  /** Starts a Postgres source, and returns its name. */
  startConnector(settings: ConnectorConfig = {}): Promise<string> {
    return this.start(this.sourceConfig(settings));
  }

  /** Returns the connector's name. */
  async start(config: ConnectorConfig): Promise<string> {
    const name = this.nextName();
    this.connectors.push(name);
    await createConnector(this.worker.url, name, config);
    return name;
  }

  async untilStreaming(): Promise<void> {
    const senders = "SELECT FROM pg_stat_replication WHERE state = 'streaming'";
    await this.until('streaming', this.connectors.length, () => this.countRows(senders));
  }

  /** Adds to the records that the table's topic must get. */
  expect(table: string, records: number): void {
    const topic = this.topicOf(table);
    this.expected.set(topic, (this.expected.get(topic) ?? 0) + records);
  }

  async untilDelivered(): Promise<void> {
    for (const [topic, records] of this.expected) {
      await this.until(`the records of ${topic}`, records, () => this.rig.topics.count(topic));
    }
  }

  /** Gives up when a connector fails, or the count has stood still for too long. */
  async until(what: string, goal: number, count: () => Promise<number>): Promise<void> {
    let latest = { reached: Number.NaN, at: 0, statusDue: 0 };
    for (let reached = await count(); reached < goal; reached = await count()) {
      const now = performance.now();
      if (reached !== latest.reached) latest = { reached, at: now, statusDue: now + STATUS_EVERY_MS };
      if (now > latest.at + STALL_MS) throw new Error(`Gave up waiting for ${what}, at ${reached} of ${goal}.`);
      if (now > latest.statusDue) {
        for (const name of this.connectors) await throwIfFailed(this.worker.url, name);
        latest.statusDue = performance.now() + STATUS_EVERY_MS;
      }
      await sleep(POLL_MS, this.rig.signal);
    }
  }

  private nextName(): string {
    return `${this.name}${this.connectors.length}`;
  }

  private async countRows(query: string): Promise<number> {
    return (await this.database.query(query)).rowCount ?? 0;
  }

  private async finish(): Promise<void> {
    const slots = 'pg_replication_slots WHERE database = current_database()';
    for (const name of this.connectors) await deleteConnector(this.worker.url, name);
    await this.until('the slots to be let go', 1, () =>
      this.countRows(`SELECT WHERE NOT EXISTS (SELECT FROM ${slots} AND active)`),
    );
    for (const [topic, records] of this.expected) {
      const written = await this.rig.topics.count(topic);
      if (written !== records) throw new Error(`${topic} has ${written} records for ${records} rows.`);
    }
    await this.database.query(`SELECT pg_drop_replication_slot(slot_name) FROM ${slots}`);
    await this.database.end();
  }
}
