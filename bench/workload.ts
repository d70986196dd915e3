import type pg from 'pg';
import type { ConnectorConfig } from '../scripts/stack/connectors.js';

/** Room for the rows, and no work in the background while the clock runs. */
export const POSTGRES_SETTINGS = {
  shared_buffers: '1GB',
  max_wal_size: '8GB',
  autovacuum: 'off',
  checkpoint_timeout: '1d',
};
export const PUBLICATION = 'bench';
export const TRANSACTION_ROWS = 1000;

export interface Scenario {
  readonly name: string;
  readonly title: string;
  readonly phase: 'snapshot' | 'stream';
  readonly rows: number;
  /** Rows in a run on the JVM, which takes longer over them. */
  readonly jvmRows?: number;
  /** Whether a run is timed from the POST to the last record, which is fair only if all workers have the same rows. */
  readonly isTimedWhole?: boolean;
  /** How many times Debezium's rows a second it must reach, if that differs from its suite's target. */
  readonly speedTarget?: number;
  readonly settings: ConnectorConfig;
  readonly partitions?: number;
  readonly transactionRows?: number;
  readonly avro?: boolean;
  readonly exactlyOnce?: boolean;
  /** What Penstock runs from Debezium's jars, in its Java host. */
  readonly java?: 'connector' | 'transform';
  /** Whether Postgres is also timed alone on these rows. */
  readonly hasCeiling?: boolean;
}

const JSON_CONVERTER = 'org.apache.kafka.connect.json.JsonConverter';

const LARGE_BATCHES: ConnectorConfig = {
  'producer.override.compression.type': 'lz4',
  'producer.override.batch.size': '1048576',
  'producer.override.linger.ms': '10',
  'max.batch.size': '8192',
  'max.queue.size': '32768',
  'poll.interval.ms': '10',
};

const TUNED: ConnectorConfig = {
  'key.converter': JSON_CONVERTER,
  'key.converter.schemas.enable': 'false',
  'value.converter': JSON_CONVERTER,
  'value.converter.schemas.enable': 'false',
  ...LARGE_BATCHES,
};

const UNWRAP: ConnectorConfig = {
  transforms: 'unwrap',
  'transforms.unwrap.type': 'io.debezium.transforms.ExtractNewRecordState',
};

type Traits = Omit<Scenario, 'name' | 'title' | 'phase'>;

function inBothPhases(name: string, title: string, traits: Traits): Scenario[] {
  const phases = ['snapshot', 'stream'] as const;
  return phases.map((phase) => ({ name: `${name}-${phase}`, title: `${title} ${phase}`, phase, ...traits }));
}

const DEFAULT_RUN: Traits = { rows: 200_000, isTimedWhole: true, settings: {}, speedTarget: 7 };
const TUNED_RUN: Traits = { rows: 1_000_000, isTimedWhole: true, settings: TUNED, hasCeiling: true };
/** Sized so that every worker's run lasts some seconds. Few sizes, since scenarios of one size share their rows. */
const VARIANT_RUN: Traits = { rows: 400_000, jvmRows: 100_000, settings: TUNED };

export const SCENARIOS: readonly Scenario[] = [
  ...inBothPhases('default', 'Default', DEFAULT_RUN),
  { name: 'tuned-snapshot', title: 'Tuned snapshot', phase: 'snapshot', ...TUNED_RUN, speedTarget: 5 },
  { name: 'tuned-stream', title: 'Tuned stream', phase: 'stream', ...TUNED_RUN },
];

/** Each is a change to the tuned settings, with which Debezium is at its fastest. */
export const VARIANTS: readonly Scenario[] = [
  ...inBothPhases('unwrap', 'ExtractNewRecordState', { ...VARIANT_RUN, settings: { ...TUNED, ...UNWRAP } }),
  ...inBothPhases('avro', 'Avro', { ...VARIANT_RUN, settings: LARGE_BATCHES, avro: true }),
  ...inBothPhases('partitions', '12 partitions', { ...VARIANT_RUN, partitions: 12 }),
  {
    name: 'one-row-stream',
    title: 'One-row transactions',
    phase: 'stream',
    rows: 150_000,
    jvmRows: 50_000,
    settings: TUNED,
    transactionRows: 1,
    hasCeiling: true,
  },
  ...inBothPhases('exactly-once', 'Exactly-once', { ...VARIANT_RUN, exactlyOnce: true }),
];

const preferJars = (classes: string): ConnectorConfig => ({ 'penstock.java.prefer': classes });

/** Debezium's own source on both workers. Kafka's JsonConverter is in Java too, unless the built-in one is named. */
export const JAVA_CONNECTOR: readonly Scenario[] = [
  ...inBothPhases('java-default', 'All Java, default', { rows: 30_000, java: 'connector', settings: preferJars('*') }),
  ...inBothPhases('java-tuned', 'All Java, tuned', {
    rows: 160_000,
    java: 'connector',
    settings: { ...TUNED, ...preferJars('*') },
  }),
  {
    name: 'java-built-in-json',
    title: 'Built-in converter, tuned stream',
    phase: 'stream',
    rows: 160_000,
    java: 'connector',
    settings: { ...TUNED, ...preferJars('PostgresConnector') },
  },
];

export const JAVA_TRANSFORM: readonly Scenario[] = inBothPhases('java-unwrap', 'Java ExtractNewRecordState', {
  ...VARIANT_RUN,
  java: 'transform',
  settings: { ...TUNED, ...UNWRAP, ...preferJars('ExtractNewRecordState') },
});

const COLUMNS = `
  id bigint PRIMARY KEY, quantity integer, price numeric(12,2), customer text, note text, paid boolean, token uuid,
  details jsonb, created_at timestamp, updated_at timestamptz`;

/** About 185 bytes of text a row. Multiplying by a large prime scatters created_at, so the sort has work to do. */
const rowsBetween = (first: string, last: string): string => `
  SELECT n, n % 1000, n * 7919 % 1000000 / 100.0, 'customer-' || n % 50000, 'order note ' || md5('note' || n),
    n % 3 = 0, md5('token' || n)::uuid, jsonb_build_object('warehouse', 'w' || n % 1000),
    timestamp '2024-01-01' + n * 2654435761 % 4294967296 * interval '7001 microseconds',
    timestamptz '2025-01-01 00:00Z' + n * interval '1000003 microseconds'
  FROM generate_series(${first}::bigint, ${last}::bigint) n`;

export const tableOf = (scenario: Scenario): string => `public.${scenario.name.replaceAll('-', '_')}`;

export async function insertRows(database: pg.Client, table: string, first: number, last: number): Promise<void> {
  await database.query(`INSERT INTO ${table} ${rowsBetween('$1', '$2')}`, [first, last]);
}

/** Leaves Postgres nothing to do in the background while the clock runs. */
export async function settle(database: pg.Client, table: string): Promise<void> {
  await database.query(`VACUUM (ANALYZE) ${table}`);
  await database.query('CHECKPOINT');
}

export async function createTable(database: pg.Client, table: string): Promise<void> {
  await database.query(`CREATE TABLE ${table} (${COLUMNS})`);
}

export async function createTables(database: pg.Client, scenarios: readonly Scenario[]): Promise<void> {
  for (const scenario of scenarios) {
    await createTable(database, tableOf(scenario));
    if (scenario.phase === 'snapshot') await insertRows(database, tableOf(scenario), 1, scenario.rows);
    await settle(database, tableOf(scenario));
  }
  await database.query(`CREATE PUBLICATION ${PUBLICATION} FOR TABLE ${scenarios.map(tableOf).join(', ')}`);
}

export async function writeBacklog(
  database: pg.Client,
  table: string,
  rows: number,
  transactionRows = TRANSACTION_ROWS,
): Promise<void> {
  await database.query(`DO $$ BEGIN
    FOR low IN 1..${rows} BY ${transactionRows} LOOP
      INSERT INTO ${table} ${rowsBetween('low', `least(low + ${transactionRows - 1}, ${rows})`)};
      COMMIT;
    END LOOP;
  END $$`);
  await settle(database, table);
}
