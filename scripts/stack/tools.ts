import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { type ChildOptions, run } from './child.js';
import { isExecutable, pathFolders, type Tool } from './install.js';
import { IS_ROOT } from './paths.js';

const OLDEST_JAVA = 17;
const OLDEST_POSTGRES = 14;
const OLDEST_MYSQL = 8;

/** The `bin` folder of each version under `parent`, newest first. */
function versionFolders(parent: string, prefix = ''): string[] {
  return (existsSync(parent) ? readdirSync(parent) : [])
    .filter((name) => name.startsWith(prefix))
    .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
    .map((name) => join(parent, name, 'bin'));
}

async function majorVersion(program: string, options?: ChildOptions): Promise<number> {
  if (!isExecutable(program)) return 0;
  const output = await run(program, ['--version'], options).catch(() => '');
  return Number(/\d+/.exec(output)?.[0] ?? 0);
}

/** Postgres refuses to run as root, so root runs it as `postgres` or else as `nobody`. */
export async function asPostgresUser(): Promise<ChildOptions> {
  if (!IS_ROOT) return {};
  for (const name of ['postgres', 'nobody']) {
    const ids = /uid=(\d+).*?gid=(\d+)/.exec(await run('id', [name]).catch(() => ''));
    if (ids) return { user: { uid: Number(ids[1]), gid: Number(ids[2]) }, cwd: '/' };
  }
  throw new Error('Postgres cannot run as root, and there is no user "postgres" or "nobody". Run: useradd postgres');
}

export const JAVA: Tool = {
  name: 'java',
  description: `Java ${OLDEST_JAVA} or later`,
  condaPackage: 'openjdk=21',
  debianPackage: 'default-jdk-headless',
  brewPackage: 'openjdk',
  folders: () => [
    ...(process.env.JAVA_HOME ? [join(process.env.JAVA_HOME, 'bin')] : []),
    ...pathFolders(),
    ...versionFolders('/usr/lib/jvm'),
    ...versionFolders('/opt/homebrew/opt', 'openjdk'),
    ...versionFolders('/usr/local/opt', 'openjdk'),
  ],
  isUsable: async (folder) => (await majorVersion(join(folder, 'java'))) >= OLDEST_JAVA,
};

export const MAVEN: Tool = {
  name: 'maven',
  description: 'Maven',
  condaPackage: 'maven',
  debianPackage: 'maven',
  brewPackage: 'maven',
  folders: pathFolders,
  isUsable: async (folder) => isExecutable(join(folder, 'mvn')),
};

export const POSTGRES: Tool = {
  name: 'postgres',
  description: `The server of Postgres ${OLDEST_POSTGRES} or later`,
  condaPackage: 'postgresql',
  debianPackage: 'postgresql',
  brewPackage: 'postgresql@17',
  // The user that runs the server cannot look into root's home.
  cacheRoot: IS_ROOT ? '/var/cache/penstock' : undefined,
  folders: () => [
    ...pathFolders(),
    ...versionFolders('/usr/lib/postgresql'),
    ...versionFolders('/usr', 'pgsql-'),
    ...versionFolders('/opt/homebrew/opt', 'postgresql'),
    ...versionFolders('/usr/local/opt', 'postgresql'),
  ],
  isUsable: async (folder) =>
    isExecutable(join(folder, 'initdb')) &&
    (await majorVersion(join(folder, 'postgres'), await asPostgresUser())) >= OLDEST_POSTGRES,
};

export const MYSQL: Tool = {
  name: 'mysql',
  description: 'The server of MySQL 8 or later',
  condaPackage: 'mysql-server=9.6 mysql-client=9.6',
  debianPackage: null,
  brewPackage: 'mysql',
  folders: () => [...pathFolders(), '/usr/sbin'],
  async isUsable(folder) {
    const server = join(folder, 'mysqld');
    const version = isExecutable(server) ? await run(server, ['--version']).catch(() => '') : '';
    // MariaDB installs itself under this name too.
    return !version.includes('MariaDB') && Number(/Ver (\d+)/.exec(version)?.[1]) >= OLDEST_MYSQL;
  },
};

export const MARIADB: Tool = {
  name: 'mariadb',
  description: 'The server of MariaDB',
  condaPackage: null,
  debianPackage: 'mariadb-server-core mariadb-client-core',
  unpackedFolder: 'usr/sbin',
  brewPackage: 'mariadb',
  folders: () => [...pathFolders(), '/usr/sbin'],
  isUsable: async (folder) => isExecutable(join(folder, 'mariadbd')),
};

export const PGBOUNCER: Tool = {
  name: 'pgbouncer',
  description: 'PgBouncer',
  condaPackage: null,
  debianPackage: 'pgbouncer',
  unpackedFolder: 'usr/sbin',
  brewPackage: 'pgbouncer',
  cacheRoot: POSTGRES.cacheRoot,
  folders: () => [...pathFolders(), '/usr/sbin'],
  isUsable: async (folder) => isExecutable(join(folder, 'pgbouncer')),
};
