import { dirname, join } from 'node:path';
import { createConnection } from 'mysql2/promise';
import { Child, run } from './child.js';
import { libraryEnvironment, locate } from './install.js';
import { tempDirectory } from './leftovers.js';
import { IS_ROOT } from './paths.js';
import { freePort, LOOPBACK } from './ports.js';
import type { Properties } from './properties.js';
import { MARIADB, MYSQL } from './tools.js';

export type MysqlFlavor = 'mysql' | 'mariadb';

export interface MysqlOptions {
  readonly flavor: MysqlFlavor;
  /** Server options, without their dashes. */
  readonly settings?: Properties;
  /** Makes it a read-only replica of that server. */
  readonly replicaOf?: Mysql;
}

/** A server on which `root` needs no password. */
export interface Mysql {
  readonly flavor: MysqlFlavor;
  readonly host: string;
  readonly port: number;
  output(): string;
  /** Runs the server's own command-line client as root, and returns what it prints. */
  client(args: readonly string[], options?: { readonly discardsOutput?: boolean }): Promise<string>;
  /** A clean shutdown that keeps the data. */
  shutDown(): Promise<void>;
  /** Brings the server back on its port. */
  start(): Promise<void>;
  /** Ends the server and removes the data. */
  stop(): Promise<void>;
}

const COMMON_SETTINGS: Properties = {
  'bind-address': LOOPBACK,
  'log-bin': 'bin',
  'binlog-format': 'ROW',
  'sync-binlog': 0,
  'innodb-flush-log-at-trx-commit': 0,
  'innodb-doublewrite': 'OFF',
  'performance-schema': 'OFF',
  'default-time-zone': '+00:00',
  'character-set-server': 'utf8mb4',
};

const FLAVORS = {
  mysql: {
    tool: MYSQL,
    server: 'mysqld',
    settings: { mysqlx: 'OFF', 'gtid-mode': 'ON', 'enforce-gtid-consistency': 'ON' },
    follow: (port: number) =>
      `CHANGE REPLICATION SOURCE TO SOURCE_HOST='${LOOPBACK}', SOURCE_PORT=${port}, SOURCE_USER='root', ` +
      'SOURCE_AUTO_POSITION=1, GET_SOURCE_PUBLIC_KEY=1',
  },
  mariadb: {
    tool: MARIADB,
    server: 'mariadbd',
    settings: {},
    follow: (port: number) =>
      `CHANGE MASTER TO MASTER_HOST='${LOOPBACK}', MASTER_PORT=${port}, MASTER_USER='root', MASTER_USE_GTID=slave_pos`,
  },
};

/** Starts a new MySQL or MariaDB server on loopback, with a row binlog. */
export async function startMysql({ flavor, settings, replicaOf }: MysqlOptions): Promise<Mysql> {
  const kind = FLAVORS[flavor];
  const folder = await locate(kind.tool);
  const prefix = dirname(folder);
  const env = libraryEnvironment(prefix);
  const port = await freePort();
  const directory = tempDirectory(flavor);
  const data = join(directory.path, 'data');
  const basics = ['--no-defaults', `--basedir=${prefix}`, `--datadir=${data}`, ...(IS_ROOT ? ['--user=root'] : [])];
  let child: Child | undefined;

  function initialize(): Promise<string> {
    const quick = '--innodb-flush-log-at-trx-commit=0';
    if (flavor === 'mysql') return run(join(folder, kind.server), [...basics, quick, '--initialize-insecure']);
    const args = [...basics, '--auth-root-authentication-method=normal', '--skip-test-db', '--force', quick];
    return run(join(prefix, 'bin', 'mariadb-install-db'), args, { env });
  }

  async function start(): Promise<void> {
    const all = Object.entries<Properties[string]>({
      ...COMMON_SETTINGS,
      ...kind.settings,
      'read-only': replicaOf ? 'ON' : 'OFF',
      ...settings,
      port,
      'server-id': port,
      socket: join(directory.path, 'socket'),
      'pid-file': join(directory.path, 'pid'),
      tmpdir: directory.path,
    });
    const args = all.flatMap(([key, value]) => (value === undefined ? [] : `--${key}=${value}`));
    const server = new Child(flavor, join(folder, kind.server), [...basics, ...args], { env });
    child = server;
    await server.ready(() => server.output().includes('ready for connections'));
  }

  async function follow(primary: Mysql): Promise<void> {
    const connection = await createConnection({ host: LOOPBACK, port, user: 'root' });
    try {
      await connection.query(kind.follow(primary.port));
      await connection.query('START REPLICA');
    } finally {
      await connection.end();
    }
  }

  async function stop(): Promise<void> {
    await child?.kill();
    await directory.remove();
  }

  try {
    await initialize();
    await start();
    if (replicaOf) await follow(replicaOf);
  } catch (error) {
    await stop();
    throw error;
  }
  const login = ['--no-defaults', '--user=root', `--host=${LOOPBACK}`, `--port=${port}`];
  return {
    flavor,
    host: LOOPBACK,
    port,
    output: () => child?.output() ?? '',
    client(args, { discardsOutput } = {}) {
      const script = discardsOutput ? 'exec "$@" >/dev/null' : 'exec "$@"';
      return run('sh', ['-c', script, 'sh', join(prefix, 'bin', flavor), ...login, ...args], { env });
    },
    shutDown: async () => void (await child?.stop()),
    start,
    stop,
  };
}
