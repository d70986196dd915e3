import { join } from 'node:path';
import { type MysqlFlavor, run, startMysql, startPostgres } from '../../scripts/stack/index.js';
import { POSTGRES_SETTINGS } from '../workload.js';

export const DATABASE_NAMES = ['postgres', 'mysql', 'mariadb'] as const;
export type DatabaseName = (typeof DATABASE_NAMES)[number];

const FILL_ROWS = 100_000;

/** A server with a table `orders` of ten mixed columns, about 185 bytes of text a row, and an index for each mode. */
export interface Database {
  readonly version: string;
  readonly url: string;
  readonly user: string;
  fill(rows: number): Promise<void>;
  /** Has the server's own client stream these rows, and discard them. */
  dump(select: string): Promise<unknown>;
  stop(): Promise<void>;
}

async function inSteps(rows: number, insert: (first: number, last: number) => Promise<unknown>): Promise<void> {
  for (let first = 1; first <= rows; first += FILL_ROWS) await insert(first, Math.min(first + FILL_ROWS - 1, rows));
}

async function postgres(): Promise<Database> {
  const server = await startPostgres({ settings: POSTGRES_SETTINGS });
  const psql = (sql: string, ...flags: string[]): Promise<string> =>
    run(join(server.binDirectory, 'psql'), ['-X', '-At', '-d', server.url, ...flags, '-c', sql]);
  return {
    version: `Postgres ${(await psql('SHOW server_version')).trim().split(' ')[0]}`,
    url: `jdbc:postgresql://${server.host}:${server.port}/postgres`,
    user: 'postgres',
    async fill(rows) {
      await psql(`CREATE TABLE orders (id bigserial PRIMARY KEY, quantity integer, price numeric(12,2), customer text,
        note text, paid boolean, token uuid, details jsonb, created_at timestamp, updated_at timestamptz NOT NULL)`);
      await inSteps(rows, (first, last) =>
        psql(`INSERT INTO orders SELECT n, n % 1000, n * 7919 % 1000000 / 100.0, 'customer-' || n % 50000,
            'order note ' || md5('note' || n), n % 3 = 0, md5('token' || n)::uuid,
            jsonb_build_object('warehouse', 'w' || n % 1000), timestamp '2020-01-01' + n * interval '7001 microseconds',
            timestamptz '2021-01-01 00:00Z' + n * interval '100003 microseconds'
          FROM generate_series(${first}::bigint, ${last}) n`),
      );
      for (const sql of ['CREATE INDEX ON orders (updated_at, id)', 'VACUUM (ANALYZE) orders', 'CHECKPOINT'])
        await psql(sql);
    },
    dump: (select) => psql(`COPY (${select}) TO STDOUT`, '-o', '/dev/null'),
    stop: server.stop,
  };
}

async function mysql(flavor: MysqlFlavor): Promise<Database> {
  const settings = { 'innodb-buffer-pool-size': '3G' };
  const server = await startMysql({ flavor, settings });
  const client = (sql: string): Promise<string> => server.client(['--skip-column-names', '-e', sql]);
  const depth = flavor === 'mysql' ? 'cte_max_recursion_depth' : 'max_recursive_iterations';
  return {
    version: `${flavor === 'mysql' ? 'MySQL' : 'MariaDB'} ${(await client('SELECT VERSION()')).trim().split('-')[0]}`,
    url: `jdbc:${flavor}://${server.host}:${server.port}/bench?sslMode=disabled`,
    user: 'root',
    async fill(rows) {
      await client(`CREATE DATABASE bench; CREATE TABLE bench.orders (id bigint AUTO_INCREMENT PRIMARY KEY, quantity int,
        price decimal(12,2), customer varchar(40), note varchar(80), paid boolean, token char(36), details json,
        created_at datetime(6), updated_at datetime(6) NOT NULL, INDEX (updated_at))`);
      await inSteps(rows, (first, last) =>
        client(`SET sql_log_bin = 0, ${depth} = ${FILL_ROWS}; INSERT INTO bench.orders
          WITH RECURSIVE s (n) AS (SELECT CAST(${first} AS DECIMAL(18)) UNION ALL SELECT n + 1 FROM s WHERE n < ${last})
          SELECT n, n % 1000, n * 7919 % 1000000 / 100, CONCAT('customer-', n % 50000),
            CONCAT('order note ', LEFT(SHA2(n, 256), 32)), n % 3 = 0, RIGHT(SHA2(n, 256), 36),
            JSON_OBJECT('warehouse', CONCAT('w', n % 1000)), TIMESTAMP '2020-01-01 00:00:00' + INTERVAL n * 7001 MICROSECOND,
            TIMESTAMP '2021-01-01 00:00:00' + INTERVAL n * 100003 MICROSECOND
          FROM s`),
      );
      await client('ANALYZE TABLE bench.orders');
    },
    dump(select) {
      const plain = flavor === 'mysql' ? '--ssl-mode=DISABLED' : '--skip-ssl';
      return server.client([plain, '--quick', '--batch', '--database=bench', '-e', select], { discardsOutput: true });
    },
    stop: server.stop,
  };
}

export const startDatabase = (name: DatabaseName): Promise<Database> =>
  name === 'postgres' ? postgres() : mysql(name);
