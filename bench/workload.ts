import type pg from 'pg';
import type { ConnectorConfig } from '../scripts/stack/connectors.js';

export const PUBLICATION = 'bench';
export const TRANSACTION_ROWS = 1000;

export interface Scenario {
  readonly name: string;
  readonly title: string;
  readonly phase: 'snapshot' | 'stream';
  readonly rows: number;
  readonly settings: ConnectorConfig;
}

const JSON_CONVERTER = 'org.apache.kafka.connect.json.JsonConverter';

const TUNED: ConnectorConfig = {
  'key.converter': JSON_CONVERTER,
  'key.converter.schemas.enable': 'false',
  'value.converter': JSON_CONVERTER,
  'value.converter.schemas.enable': 'false',
  'producer.override.compression.type': 'lz4',
  'producer.override.batch.size': '1048576',
  'producer.override.linger.ms': '10',
  'max.batch.size': '8192',
  'max.queue.size': '32768',
  'poll.interval.ms': '10',
};

/** Tuned runs get more rows, so that they too last some seconds. */
export const SCENARIOS: readonly Scenario[] = [
  { name: 'default-snapshot', title: 'Default snapshot', phase: 'snapshot', rows: 100_000, settings: {} },
  { name: 'default-stream', title: 'Default stream', phase: 'stream', rows: 100_000, settings: {} },
  { name: 'tuned-snapshot', title: 'Tuned snapshot', phase: 'snapshot', rows: 400_000, settings: TUNED },
  { name: 'tuned-stream', title: 'Tuned stream', phase: 'stream', rows: 400_000, settings: TUNED },
];

const COLUMNS = `
  id bigint PRIMARY KEY, quantity integer, price numeric(12,2), customer text, note text, paid boolean, token uuid,
  details jsonb, created_at timestamp, updated_at timestamptz`;

/** About 185 bytes of text a row. Multiplying by a large prime scatters created_at, so the sort has work to do. */
const ROWS = `
  SELECT n, n % 1000, n * 7919 % 1000000 / 100.0, 'customer-' || n % 50000, 'order note ' || md5('note' || n),
    n % 3 = 0, md5('token' || n)::uuid, jsonb_build_object('warehouse', 'w' || n % 1000),
    timestamp '2024-01-01' + n * 2654435761 % 4294967296 * interval '7001 microseconds',
    timestamptz '2025-01-01 00:00Z' + n * interval '1000003 microseconds'
  FROM generate_series($1::bigint, $2::bigint) n`;

export const tableOf = (scenario: Scenario): string => `public.${scenario.name.replace('-', '_')}`;

export async function insertRows(database: pg.Client, table: string, first: number, last: number): Promise<void> {
  await database.query(`INSERT INTO ${table} ${ROWS}`, [first, last]);
}

/** Leaves Postgres nothing to do in the background while the clock runs. */
export async function settle(database: pg.Client, table: string): Promise<void> {
  await database.query(`VACUUM (ANALYZE) ${table}`);
  await database.query('CHECKPOINT');
}

export async function createTables(database: pg.Client, scenarios: readonly Scenario[]): Promise<void> {
  for (const scenario of scenarios) {
    await database.query(`CREATE TABLE ${tableOf(scenario)} (${COLUMNS})`);
    if (scenario.phase === 'snapshot') await insertRows(database, tableOf(scenario), 1, scenario.rows);
    await settle(database, tableOf(scenario));
  }
  await database.query(`CREATE PUBLICATION ${PUBLICATION} FOR TABLE ${scenarios.map(tableOf).join(', ')}`);
}

export async function writeBacklog(database: pg.Client, table: string, rows: number): Promise<void> {
  for (let first = 1; first <= rows; first += TRANSACTION_ROWS) {
    await insertRows(database, table, first, Math.min(first + TRANSACTION_ROWS - 1, rows));
  }
  await settle(database, table);
}
