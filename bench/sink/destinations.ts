import { createConnection, type RowDataPacket } from 'mysql2/promise';
import pg from 'pg';
import type { ConnectorConfig } from '../../scripts/stack/connectors.js';
import { startMysql, startPostgres } from '../../scripts/stack/index.js';
import type { Properties } from '../../scripts/stack/properties.js';
import { createTable, POSTGRES_SETTINGS } from '../workload.js';

/** A server that takes copies of the benchmark's table. */
export interface Destination {
  /** A sink that upserts a topic into this table, with the JDBC URL's query string. */
  sinkConfig(topic: string, table: string, urlQuery?: string): ConnectorConfig;
  createTable(table: string): Promise<void>;
  dropTable(table: string): Promise<void>;
  highestId(table: string): Promise<number>;
  /** Equal for two tables with the same rows, on either kind of server. */
  checksum(table: string): Promise<string>;
  close(): Promise<void>;
}

const sinkConfig = (url: string, user: string, topic: string, table: string): ConnectorConfig => ({
  'connector.class': 'io.debezium.connector.jdbc.JdbcSinkConnector',
  topics: topic,
  'connection.url': url,
  'connection.username': user,
  'connection.password': '',
  'collection.name.format': table,
  'insert.mode': 'upsert',
  'primary.key.mode': 'record_key',
  'delete.enabled': 'true',
});

const rowText = (paid: string, time: (column: string) => string): string =>
  `concat_ws('|', id, quantity, price, customer, note, ${paid}, token, details, ${time('created_at')}, ${time('updated_at')})`;

export async function postgresChecksum(database: pg.Client, table: string): Promise<string> {
  const text = rowText('paid::int', (column) => `to_char(${column}, 'YYYYMMDDHH24MISSUS')`);
  const { rows } = await database.query<{ checksum: string }>(
    `SELECT concat(count(*), ' ', sum(('x' || left(encode(sha256(${text}::bytea), 'hex'), 15))::bit(60)::bigint)) AS checksum FROM ${table}`,
  );
  return `${rows[0]?.checksum}`;
}

/** A Postgres server with room for the benchmark's rows, and a session with it. */
export async function openPostgres(settings: Properties = {}) {
  const postgres = await startPostgres({
    settings: { ...POSTGRES_SETTINGS, ...settings },
  });
  // The next query reports a lost connection.
  const database = new pg.Client(postgres.url).on('error', () => {});
  await database.connect();
  return { postgres, database };
}

export function postgresDestination({ postgres, database }: Awaited<ReturnType<typeof openPostgres>>): Destination {
  const url = `jdbc:postgresql://${postgres.host}:${postgres.port}/postgres`;
  return {
    sinkConfig: (topic, table, urlQuery = '') => sinkConfig(url + urlQuery, 'postgres', topic, table),
    async createTable(table) {
      await createTable(database, table);
      await database.query('CHECKPOINT');
    },
    dropTable: async (table) => void (await database.query(`DROP TABLE ${table}`)),
    highestId: async (table) => Number((await database.query(`SELECT max(id) FROM ${table}`)).rows[0].max),
    checksum: (table) => postgresChecksum(database, table),
    close: () => database.end(),
  };
}

const MYSQL_COLUMNS = `
  id bigint PRIMARY KEY, quantity integer, price decimal(12,2), customer text, note text, paid boolean, token char(36),
  details json, created_at datetime(6), updated_at datetime(6)`;

export async function startMysqlDestination(): Promise<Destination> {
  const { host, port } = await startMysql({ flavor: 'mysql', settings: { innodb_buffer_pool_size: '1G' } });
  const database = await createConnection({ host, port, user: 'root' });
  const first = async (sql: string): Promise<unknown> => (await database.query<RowDataPacket[]>(sql))[0][0]?.value;
  await database.query('CREATE DATABASE copies');
  await database.query('USE copies');
  const text = rowText('paid', (column) => `date_format(${column}, '%Y%m%d%H%i%s%f')`);
  const sum = `sum(CAST(conv(left(sha2(${text}, 256), 15), 16, 10) AS UNSIGNED))`;
  return {
    sinkConfig: (topic, table) => sinkConfig(`jdbc:mysql://${host}:${port}/copies`, 'root', topic, table),
    createTable: async (table) => void (await database.query(`CREATE TABLE ${table} (${MYSQL_COLUMNS})`)),
    dropTable: async (table) => void (await database.query(`DROP TABLE ${table}`)),
    highestId: async (table) => Number(await first(`SELECT max(id) AS value FROM ${table}`)),
    checksum: async (table) => String(await first(`SELECT concat(count(*), ' ', ${sum}) AS value FROM ${table}`)),
    close: () => database.end(),
  };
}
