// The database that a seed's sink writes to, read with plain SQL.
import { join } from 'node:path';
import { type Connection, createConnection } from 'mysql2/promise';
import type pg from 'pg';
import { type Mysql, type Postgres, run, startMysql, startPostgres } from '../../stack/index.js';
import { asSuperuser, connect, prepareServer } from '../database.js';
import type { Config } from '../lists.js';
import { quote } from '../schema.js';
import { type CatalogColumn, postgresText } from './values.js';

export const ENGINES = ['postgres', 'mysql', 'mariadb'] as const;
export type Engine = (typeof ENGINES)[number];

export interface TableName {
  /** Null for the connection's own. */
  readonly schema: string | null;
  readonly name: string;
}

export interface CopiedTable {
  readonly columns: readonly string[];
  /** Each value is text, in the forms that `values.ts` reads. */
  readonly rows: readonly (readonly (string | null)[])[];
}

export interface Destination {
  /** The sink's settings for the connection. */
  readonly connection: Config;
  /** Runs a remedy as the administrator. */
  run(sql: string): Promise<unknown>;
  /** Null if there is no such table. */
  read(table: TableName): Promise<CopiedTable | null>;
  drop(): Promise<void>;
}

export interface DestinationRequest {
  readonly name: string;
  /** Whether the sink's role only owns the database, instead of being a superuser. */
  readonly hasPlainRole: boolean;
  /** A server whose database of that name gives the schema. */
  readonly dumpOf?: Postgres;
}

export interface DestinationServer {
  create(request: DestinationRequest): Promise<Destination>;
  stop(): Promise<void>;
}

const AS_TEXT = { getTypeParser: () => (text: string) => text };

const COLUMNS = `
  SELECT attname AS name, e.typname AS type, t.typcategory = 'A' AS "isArray", relkind = 'r' AS "isPlain"
  FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_type t ON t.oid = atttypid
  JOIN pg_type e ON e.oid = CASE WHEN t.typtype = 'd' THEN t.typbasetype WHEN t.typcategory = 'A' THEN t.typelem ELSE t.oid END
  WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`;

async function readPostgres(client: pg.Client, { schema, name }: TableName): Promise<CopiedTable | null> {
  const table = `${quote(schema ?? 'public')}.${quote(name)}`;
  const { rows: columns } = await client.query<CatalogColumn & { isPlain: boolean }>(COLUMNS, [table]);
  if (columns.length === 0) return null;
  const values = columns.map((column) => postgresText(column, quote(column.name)));
  const text = `SELECT ${values.join(', ')} FROM ${columns[0]?.isPlain ? 'ONLY ' : ''}${table}`;
  const { rows } = await client.query<(string | null)[]>({ text, rowMode: 'array', types: AS_TEXT });
  return { columns: columns.map((column) => column.name), rows };
}

async function restoreSchema(from: Postgres, into: Postgres, database: string, user: string): Promise<void> {
  const login = ({ host, port }: Postgres, role: string): string[] => [
    '-h',
    host,
    '-p',
    `${port}`,
    '-U',
    role,
    database,
  ];
  const only = ['--schema-only', '--no-owner', '--no-privileges', '--no-publications', '--no-comments'];
  const input = await run(join(from.binDirectory, 'pg_dump'), [...only, ...login(from, 'postgres')]);
  await run(join(from.binDirectory, 'psql'), ['-Xq', '-v', 'ON_ERROR_STOP=1', ...login(into, user)], { input });
}

async function createInPostgres(server: Postgres, request: DestinationRequest): Promise<Destination> {
  const { name, hasPlainRole, dumpOf } = request;
  await asSuperuser(server, 'postgres', async (client) => {
    await client.query(`CREATE ROLE ${name} LOGIN ${hasPlainRole ? '' : 'SUPERUSER'}`);
    await client.query(`CREATE DATABASE ${name} OWNER ${name} TEMPLATE with_extensions`);
  });
  if (dumpOf) await restoreSchema(dumpOf, server, name, name);
  const client = await connect(server, 'postgres', name);
  return {
    connection: {
      'connection.url': `jdbc:postgresql://${server.host}:${server.port}/${name}`,
      'connection.username': name,
    },
    run: (sql) => client.query(sql),
    read: (table) => readPostgres(client, table),
    async drop() {
      await client.end();
      await asSuperuser(server, 'postgres', (admin) => admin.query(`DROP DATABASE ${name} WITH (FORCE)`));
    },
  };
}

const backticked = (name: string): string => `\`${name.replaceAll('`', '``')}\``;

function mysqlText(name: string, type: string): string {
  const column = backticked(name);
  if (/blob|binary/.test(type)) return `CONCAT('\\\\x', LOWER(HEX(${column})))`;
  // A FLOAT's own text has only six digits.
  return `CAST(${type === 'float' ? `${column} + 0e0` : column} AS CHAR)`;
}

async function readMysql(client: Connection, { name }: TableName): Promise<CopiedTable | null> {
  const select = async (sql: string, values?: string[]) =>
    (await client.query({ sql, rowsAsArray: true }, values))[0] as unknown as string[][];
  const columns = await select(
    `SELECT column_name, CAST(data_type AS CHAR) FROM information_schema.columns
     WHERE table_schema = DATABASE() AND table_name = ? ORDER BY ordinal_position`,
    [name],
  );
  if (columns.length === 0) return null;
  const values = columns.map(([column = '', type = '']) => mysqlText(column, type));
  const rows = await select(`SELECT ${values.join(', ')} FROM ${backticked(name)}`);
  return { columns: columns.map(([column = '']) => column), rows };
}

async function createInMysql({ host, port, flavor }: Mysql, { name, hasPlainRole }: DestinationRequest) {
  const client = await createConnection({ host, port, user: 'root', multipleStatements: true });
  client.on('error', () => {});
  await client.query(`CREATE DATABASE ${name}; USE ${name}; CREATE USER ${name}@'${host}';
    GRANT ALL ON ${hasPlainRole ? name : '*'}.* TO ${name}@'${host}'`);
  return {
    connection: { 'connection.url': `jdbc:${flavor}://${host}:${port}/${name}`, 'connection.username': name },
    run: (sql) => client.query(sql),
    read: (table) => readMysql(client, table),
    drop: () => client.query(`DROP DATABASE ${name}`).then(() => client.end()),
  } satisfies Destination;
}

/** A Postgres of its own, because a frozen sink's open transaction would keep the source from making a slot. */
export async function startDestinationServer(engine: Engine, postgresVersion?: number): Promise<DestinationServer> {
  if (engine !== 'postgres') {
    const server = await startMysql({ flavor: engine });
    return { create: (request) => createInMysql(server, request), stop: server.stop };
  }
  const server = await startPostgres({ version: postgresVersion, settings: { wal_level: 'replica' } });
  await prepareServer(server);
  return { create: (request) => createInPostgres(server, request), stop: server.stop };
}
