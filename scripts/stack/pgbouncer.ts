import { chown, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Child } from './child.js';
import { libraryEnvironment, locate } from './install.js';
import { tempDirectory } from './leftovers.js';
import { freePort, LOOPBACK } from './ports.js';
import type { Properties } from './properties.js';
import { asPostgresUser, PGBOUNCER } from './tools.js';

export interface PgBouncerOptions {
  readonly server: { readonly host: string; readonly port: number };
  /** The password of each user who may log in. */
  readonly users: Readonly<Record<string, string>>;
  readonly settings?: Properties;
}

export interface PgBouncer {
  readonly host: string;
  readonly port: number;
  output(): string;
  stop(): Promise<void>;
}

/** Starts a pooler in transaction mode on loopback, for every database of a server. */
export async function startPgBouncer({ server, users, settings }: PgBouncerOptions): Promise<PgBouncer> {
  const folder = await locate(PGBOUNCER);
  const owner = await asPostgresUser();
  const port = await freePort();
  const directory = tempDirectory('pgbouncer');
  const [configFile, usersFile] = [join(directory.path, 'pgbouncer.ini'), join(directory.path, 'users.txt')];
  const all = {
    listen_addr: LOOPBACK,
    listen_port: port,
    unix_socket_dir: '',
    pool_mode: 'transaction',
    auth_type: 'scram-sha-256',
    auth_file: usersFile,
    ...settings,
  };
  const lines = Object.entries(all).map(([key, value]) => `${key} = ${value}`);
  const databases = `* = host=${server.host} port=${server.port}`;
  await writeFile(configFile, ['[databases]', databases, '[pgbouncer]', ...lines, ''].join('\n'));
  await writeFile(
    usersFile,
    Object.entries(users).map(([name, password]) => `"${name}" "${password}"\n`),
  );
  if (owner.user) await chown(directory.path, owner.user.uid, owner.user.gid);
  const env = libraryEnvironment(dirname(folder));
  const child = new Child('PgBouncer', join(folder, 'pgbouncer'), [configFile], { ...owner, env });
  await child.ready(() => child.output().includes('process up'));
  return { host: LOOPBACK, port, output: () => child.output(), stop: () => child.kill().then(directory.remove) };
}
