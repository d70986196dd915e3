// The databases that are polled, written and read with plain SQL.
import { createConnection } from 'mysql2/promise';
import pg from 'pg';
import { startMysql, startPostgres } from '../../stack/index.js';
import type { Engine } from '../copy/destination.js';

export interface SqlClient {
  /** The rows of the last statement, with each value as the server's text. */
  query(sql: string): Promise<(string | null)[][]>;
  end(): Promise<unknown>;
}

interface Address {
  readonly host: string;
  readonly port: number;
}

/** A primary and its replica, with a user `reader` who may only SELECT. */
export interface PolledServer {
  /** As the administrator. */
  connect(database?: string, onReplica?: boolean): Promise<SqlClient>;
  url(database: string, onReplica: boolean): string;
  stop(): Promise<unknown>;
}

async function connectPostgres({ host, port }: Address, database = 'postgres'): Promise<SqlClient> {
  const client = new pg.Client({ host, port, database, user: 'postgres' }).on('error', () => {});
  await client.connect();
  await client.query("SET TimeZone = 'UTC'; SET lock_timeout = '60s'");
  const types = { getTypeParser: () => (text: string) => text };
  return {
    query: async (text) => [await client.query({ text, rowMode: 'array', types })].flat().at(-1)?.rows ?? [],
    end: () => client.end(),
  };
}

async function connectMysql({ host, port }: Address, database?: string): Promise<SqlClient> {
  const options = { host, port, database, user: 'root', charset: 'utf8mb4', multipleStatements: true };
  const client = await createConnection({ ...options, rowsAsArray: true, typeCast: (field) => field.string('utf8') });
  client.on('error', () => {});
  // Without gap locks, an open transaction holds up only the rows that it has written.
  await client.query('SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; SET lock_wait_timeout = 60');
  return {
    query: async (sql) => (await client.query(sql))[0] as (string | null)[][],
    end: async () => client.destroy(),
  };
}

async function startPair(engine: Engine) {
  if (engine === 'postgres') {
    const primary = await startPostgres({});
    return [primary, await startPostgres({ replicaOf: primary })] as const;
  }
  const primary = await startMysql({ flavor: engine });
  return [primary, await startMysql({ flavor: engine, replicaOf: primary })] as const;
}

export async function startPolledServer(engine: Engine): Promise<PolledServer> {
  const [primary, replica] = await startPair(engine);
  const isPostgres = engine === 'postgres';
  const connect = (database?: string, onReplica = false): Promise<SqlClient> =>
    (isPostgres ? connectPostgres : connectMysql)(onReplica ? replica : primary, database);
  const admin = await connect();
  await admin.query(
    isPostgres
      ? 'CREATE USER reader IN ROLE pg_read_all_data'
      : `CREATE USER reader@'${primary.host}'; GRANT SELECT ON *.* TO reader@'${primary.host}'`,
  );
  await admin.end();
  return {
    connect,
    url(database, onReplica) {
      const { host, port } = onReplica ? replica : primary;
      return `jdbc:${isPostgres ? 'postgresql' : engine}://${host}:${port}/${database}`;
    },
    stop: () => Promise.all([replica.stop(), primary.stop()]),
  };
}
