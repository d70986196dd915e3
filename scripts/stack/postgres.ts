import { existsSync } from 'node:fs';
import { chmod, chown, realpath, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Child, run } from './child.js';
import { locate, type Tool } from './install.js';
import { tempDirectory } from './leftovers.js';
import { freePort, LOOPBACK } from './ports.js';
import type { Properties } from './properties.js';
import { asPostgresUser, POSTGRES } from './tools.js';

export interface PostgresOptions {
  /** A major version, which from 16 comes with PostGIS and pgvector. The default is `PENSTOCK_POSTGRES_VERSION`, else any. */
  readonly version?: number;
  /** Makes a streaming standby of that server, instead of an empty cluster. */
  readonly replicaOf?: Pick<Postgres, 'host' | 'port' | 'binDirectory'>;
  /** Makes a standby that follows nothing, from the files of a server that is shut down. It has that server's slots. */
  readonly copyOf?: Pick<Postgres, 'dataDirectory' | 'binDirectory'>;
  readonly settings?: Properties;
  /** Lines that go before the rules that trust everyone, such as `host all alice 127.0.0.1/32 scram-sha-256`. */
  readonly hba?: string | readonly string[];
  /** Private files for the data directory, by name, such as `server.key`. */
  readonly files?: Readonly<Record<string, string | Buffer>>;
}

export interface Postgres {
  /** For the superuser `postgres`, who needs no password. */
  readonly url: string;
  readonly host: string;
  readonly port: number;
  /** Where psql and the other programs are. */
  readonly binDirectory: string;
  readonly dataDirectory: string;
  output(): string;
  /** A fast shutdown that keeps the data. */
  shutDown(): Promise<void>;
  /** An immediate shutdown, after which the server has to recover. */
  crash(): Promise<void>;
  /** Brings the server back on its port. The settings override those it was first given. */
  start(settings?: Properties): Promise<void>;
  restart(settings?: Properties): Promise<void>;
  /** Ends the server and removes the data. */
  stop(): Promise<void>;
}

const DEFAULT_SETTINGS: Properties = {
  listen_addresses: LOOPBACK,
  unix_socket_directories: '',
  wal_level: 'logical',
  max_replication_slots: 100,
  max_wal_senders: 100,
  max_connections: 200,
  fsync: 'off',
  timezone: 'UTC',
  lc_messages: 'C',
};

const TRUST_EVERYONE = [`host all all ${LOOPBACK}/32 trust`, `host replication all ${LOOPBACK}/32 trust`];

const EXTENSIONS = ['postgis', 'vector'];
/** conda-forge has no pgvector with today's types for older versions. */
const FIRST_WITH_EXTENSIONS = 16;

async function hasVersionAndExtensions(folder: string, version: number): Promise<boolean> {
  if (!existsSync(join(folder, 'initdb'))) return false;
  const owner = await asPostgresUser();
  const ask = (flag: string): Promise<string> => run(join(folder, 'pg_config'), [flag], owner).catch(() => '');
  if (Number(/\d+/.exec(await ask('--version'))?.[0]) !== version) return false;
  if (version < FIRST_WITH_EXTENSIONS) return true;
  const shared = (await ask('--sharedir')).trim();
  return EXTENSIONS.every((name) => existsSync(join(shared, 'extension', `${name}.control`)));
}

function postgresTool(version: number | string | undefined): Tool {
  if (!version) return POSTGRES;
  if (!/^\d+$/.test(`${version}`)) throw new Error(`Name a major version of Postgres, such as 18, not "${version}".`);
  const extended = (text: string): string => (Number(version) < FIRST_WITH_EXTENSIONS ? '' : ` ${text}`);
  return {
    ...POSTGRES,
    name: `postgres-${version}`,
    description: `Postgres ${version}${extended('with PostGIS and pgvector')}`,
    condaPackage: `postgresql=${version}${extended('postgis pgvector')}`,
    debianPackage: `postgresql-${version}${extended(`postgresql-${version}-postgis-3 postgresql-${version}-pgvector`)}`,
    brewPackage: `postgresql@${version}${extended('postgis pgvector')}`,
    isUsable: (folder) => hasVersionAndExtensions(folder, Number(version)),
  };
}

/** Starts a new Postgres cluster on loopback, with logical replication. */
export async function startPostgres(options: PostgresOptions = {}): Promise<Postgres> {
  const { replicaOf, copyOf, version = process.env.PENSTOCK_POSTGRES_VERSION } = options;
  const found = (replicaOf ?? copyOf)?.binDirectory ?? (await locate(postgresTool(version)));
  // The PATH may have links to only some of the programs.
  const binDirectory = dirname(await realpath(join(found, 'postgres')));
  const owner = await asPostgresUser();
  const port = await freePort();
  const directory = tempDirectory('postgres');
  let child: Child | undefined;

  async function handOver(path: string): Promise<void> {
    if (owner.user) await chown(path, owner.user.uid, owner.user.gid);
  }

  async function fillDirectory(): Promise<unknown> {
    if (copyOf) return run('cp', ['-a', `${copyOf.dataDirectory}/.`, directory.path], owner);
    const [program, args] = replicaOf
      ? ['pg_basebackup', ['-h', replicaOf.host, '-p', `${replicaOf.port}`, '-R', '--checkpoint=fast']]
      : ['initdb', ['-A', 'trust', '-E', 'UTF8', '--locale=C']];
    return run(join(binDirectory, program), ['-D', directory.path, '-U', 'postgres', '--no-sync', ...args], owner);
  }

  async function initialize(): Promise<void> {
    await handOver(directory.path);
    await chmod(directory.path, 0o700);
    await fillDirectory();
    const hba = `${[options.hba ?? [], TRUST_EVERYONE].flat().join('\n')}\n`;
    const files = { 'pg_hba.conf': hba, ...(copyOf && { 'standby.signal': '' }), ...options.files };
    for (const [name, content] of Object.entries(files)) {
      await writeFile(join(directory.path, name), content, { mode: 0o600 });
      await handOver(join(directory.path, name));
    }
  }

  async function start(overrides?: Properties): Promise<void> {
    const settings = Object.entries<Properties[string]>({
      ...DEFAULT_SETTINGS,
      ...options.settings,
      ...overrides,
      port,
    });
    const args = settings.flatMap(([key, value]) => (value === undefined ? [] : ['-c', `${key}=${value}`]));
    // SIGKILL would leave the backends and the shared memory behind.
    const server = new Child('Postgres', join(binDirectory, 'postgres'), ['-D', directory.path, ...args], {
      ...owner,
      env: { LC_ALL: 'C' },
      stopSignal: 'SIGINT',
      killSignal: 'SIGQUIT',
    });
    child = server;
    await server.ready(() => server.output().includes('ready to accept'));
  }

  async function shutDown(): Promise<void> {
    await child?.stop();
  }

  async function crash(): Promise<void> {
    await child?.kill();
  }

  const stop = (): Promise<void> => crash().then(directory.remove);

  try {
    await initialize();
    await start();
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    url: `postgres://postgres@${LOOPBACK}:${port}`,
    host: LOOPBACK,
    port,
    binDirectory,
    dataDirectory: directory.path,
    output: () => child?.output() ?? '',
    shutDown,
    crash,
    start,
    restart: (settings) => shutDown().then(() => start(settings)),
    stop,
  };
}
