// The machine and the servers of a reader who follows the task pages.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { freePort, startMysql, startPostgres } from '#scripts/stack/index.js';
import { makeCertificates } from '../security/certificates.js';
import { eventually, kafkaBootstrap } from '../support/servers.js';
import { restClient } from '../support/workers.js';
import { newShell } from './shell.js';

const FOLDERS = { '/etc/penstock': 'settings', '/opt/plugins': 'plugins', '/var/lib/penstock': 'state' };

export const ONE_BROKER = ['config', 'offset', 'status']
  .map((kind) => `${kind}.storage.replication.factor=1\n`)
  .join('');

/** Other tests share the broker, so the manual's name `shop` and the worker's group get a suffix. */
export async function newSite(t) {
  const shop = `shop${randomBytes(5).toString('hex')}`;
  const address = `127.0.0.1:${await freePort()}`;
  const replacements = [];
  const shell = newShell(t, replacements);
  /** Later replacements go first. */
  const replace = (from, to) => void replacements.unshift([from, to]);

  replace(/\bshop(?![0-9a-f]{10})/g, shop);
  replace(/(?<=^(group\.id|\w+\.storage\.topic)=)(penstock|connect)/gm, `${shop}-$2`);
  replace(/(?<=replication\.factor: )3/g, '1');
  replace(/(localhost|kafka\.example\.com):9092/g, kafkaBootstrap());
  replace(/(localhost|127\.0\.0\.1|\w+\.example\.com):8083/g, address);
  for (const [path, name] of Object.entries(FOLDERS)) {
    mkdirSync(shell.file(name));
    replace(path, shell.file(name));
  }
  shell.env.PENSTOCK_URL = `http://${address}`;
  const rest = restClient(shell.env.PENSTOCK_URL);

  /** A file by its name in the manual. */
  const pathOf = (name) => (name.startsWith('/') ? shell.aim(name) : shell.file(shell.aim(name)));

  let certificates;
  function databaseCertificates() {
    certificates ??= makeCertificates();
    writeFileSync(pathOf('/etc/penstock/database-ca.pem'), certificates.ca.certPem);
    return certificates;
  }

  /** One server stands for every Postgres host of the manual. All roles but `postgres` need TLS and their password. */
  async function postgres() {
    const { server } = databaseCertificates();
    const started = await startPostgres({
      settings: { ssl: 'on' },
      files: { 'server.key': server.keyPem, 'server.crt': server.certPem },
      hba: ['host all postgres all trust', 'hostssl all all all scram-sha-256', 'host all all all reject'],
    });
    t.after(() => started.stop());
    replace(/(localhost|(db|copy)\.example\.com):5432/g, `localhost:${started.port}`);
    replace(/hostname: \S+\ndatabase\.port: 5432/g, `hostname: localhost\ndatabase.port: ${started.port}`);
    const passwords = ['capture', 'writer'].map((role) => `*:*:*:${role}:${role}-secret\n`);
    writeFileSync(shell.file('pgpass'), passwords.join(''), { mode: 0o600 });
    shell.env.PGPASSFILE = shell.file('pgpass');
    shell.env.PATH = [started.binDirectory, shell.env.PATH].join(delimiter);

    /** Gives a function that runs SQL in that database, and returns the rows as lines. */
    const session = (database, role) => async (sql) => {
      const url = `postgres://postgres@127.0.0.1:${started.port}/${database}`;
      const input = shell.aim(`${role ? `SET ROLE ${role};` : ''}\n${sql}`);
      return (await shell.run(`psql -qAt -P null=NULL -v ON_ERROR_STOP=1 ${url}`, { input })).trim();
    };
    return { ...started, session };
  }

  /** One server stands for every MySQL host of the manual. `sql` runs as root, and returns the rows as lines. */
  async function mysql(settings) {
    const pem = databaseCertificates().file('server.pem');
    const tls = { 'ssl-cert': pem, 'ssl-key': pem, 'require-secure-transport': 'ON' };
    const started = await startMysql({ flavor: 'mysql', settings: { ...tls, ...settings } });
    t.after(() => started.stop());
    replace(/(mysql|replica)\.example\.com:3306/g, `localhost:${started.port}`);
    replace(/hostname: \S+\ndatabase\.port: 3306/g, `hostname: localhost\ndatabase.port: ${started.port}`);
    const sql = async (text) => (await started.client(['--skip-column-names', '-e', shell.aim(text)])).trim();
    return { ...started, sql };
  }

  /** Runs a command that starts a worker, and waits until `isReady` stops throwing. */
  async function startWorker(command, isReady = () => rest.expect(200, 'GET', '/health')) {
    const worker = shell.start(command);
    let hasEnded = false;
    worker.ended.then(() => (hasEnded = true));
    t.after(() => t.passed || t.diagnostic(worker.output.slice(-4000)));
    await eventually(() => hasEnded || isReady());
    assert.ok(!hasEnded, worker.output);
    return worker;
  }

  return {
    shop,
    shell,
    rest,
    replace,
    pathOf,
    databaseCertificates,
    postgres,
    mysql,
    startWorker,
    append: (name, text) => appendFileSync(pathOf(name), text),
    /** Output as the reader would see it. */
    restoreNames: (text) =>
      text.replaceAll(shop, 'shop').replaceAll(join(shell.file('settings'), '/'), '/etc/penstock/'),
  };
}
