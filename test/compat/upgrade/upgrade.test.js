// Runs the configs and the plugin of the first release's manual on that release, and upgrades while they work.
import assert from 'node:assert/strict';
import { appendFileSync, copyFileSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { PROJECT_ROOT } from '#scripts/stack/paths.js';
import { assertPassCheck, examplesIn } from '../../docs/configs.js';
import { followPage } from '../../docs/reader.js';
import { WORKER_FILE } from '../../docs/setups.js';
import { eventually } from '../../support/servers.js';
import { awaitRecords, readTopic } from '../../support/topics.js';
import { newCluster } from '../../support/workers.js';
import { firstRelease } from './release.js';
import { startSlowLink } from './slow-link.js';

const HISTORY_ROWS = 40_000;
const SNAPSHOT_BYTES_BEFORE_UPGRADE = 700_000;

const old = await firstRelease();
const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);
const payloadOf = ({ value }) => JSON.parse(value).payload;

/** Compiles the old manual's plugin against a checkout, and runs its checks there. */
async function buildPlugin({ shell, pathOf }, checkout) {
  rmSync(pathOf('node_modules'), { recursive: true, force: true });
  mkdirSync(pathOf('node_modules'));
  symlinkSync(checkout, pathOf('node_modules/penstock'));
  for (const name of ['.bin', '@types'])
    symlinkSync(join(checkout, 'node_modules', name), pathOf(`node_modules/${name}`));
  for (const name of ['folder.penstock.mts', 'folder.test.mjs'])
    shell.file(name, old.code('docs/plugins.md', `// ${name}`));
  await shell.run('node_modules/.bin/tsc --module nodenext --target es2023 --types node folder.penstock.mts');
  assert.match(await shell.run('TMPDIR=$PWD node --test folder.test.mjs'), /pass 3\n/);
}

/** The databases and the files, and a function that writes the next numbered item to each. */
async function openSources(site) {
  const [postgres, mysql] = await Promise.all([site.postgres(), site.mysql()]);
  await postgres.session('postgres')('CREATE DATABASE shop; CREATE DATABASE history; CREATE DATABASE app;');
  const [shop, history, app] = ['shop', 'history', 'app'].map((name) => postgres.session(name));
  await shop(`CREATE TABLE orders (id int PRIMARY KEY, notes text); ${old.code('docs/postgres.md', 'CREATE ROLE')}`);
  await history(`CREATE TABLE orders (id int PRIMARY KEY, placed_at timestamptz);
    INSERT INTO orders SELECT n, timestamptz '2025-01-01Z' + n * interval '1 min' FROM generate_series(${HISTORY_ROWS}, 1, -1) n;`);
  await app('CREATE TABLE shop_items (id int PRIMARY KEY)');
  await mysql.sql(`CREATE DATABASE shop; CREATE DATABASE copy;
    CREATE TABLE shop.orders (id int AUTO_INCREMENT PRIMARY KEY, updated_at timestamp(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3));
    CREATE USER reader IDENTIFIED BY 'secret'; GRANT SELECT ON shop.* TO reader;
    CREATE USER writer IDENTIFIED BY 'secret'; GRANT ALL ON copy.* TO writer;`);
  mkdirSync(site.pathOf('/var/lib/penstock/inbox'));

  async function write(id) {
    appendFileSync(site.pathOf('/var/lib/penstock/lines.txt'), `${id}\n`);
    writeFileSync(site.pathOf(`/var/lib/penstock/inbox/${String(id).padStart(5, '0')}`), '');
    await shop(`INSERT INTO orders VALUES (${id}, 'new')`);
    await app(`INSERT INTO shop_items VALUES (${id})`);
    await mysql.sql(`INSERT INTO shop.orders (id) VALUES (${id})`);
  }
  return { postgres, mysql, shop, write };
}

/** The old manual's configs, with our addresses. Those that would share a name or a slot get their own. */
function oldConfigs(postgresPort, slowPort) {
  const sorted = old.config('README.md', '"orders"');
  const at = (port, name) => ({ 'database.port': `${port}`, 'database.dbname': name, 'slot.name': name });
  return {
    shop: {
      ...old.config('docs/postgres.md', 'curl '),
      ...old.config('docs/postgres.md', 'post.processors'),
      'database.port': `${postgresPort}`,
    },
    'shop-history': { ...sorted, ...at(slowPort, 'history'), 'topic.prefix': 'shop-history' },
    'shop-flat': {
      ...old.config('docs/postgres.md', 'curl '),
      ...old.config('docs/transforms.md', 'unwrap'),
      ...at(postgresPort, 'app'),
      'database.user': 'postgres',
      'topic.prefix': 'app',
      'table.include.list': 'public.shop_items',
    },
    'shop-polled': old.config('docs/polling.md', 'JdbcSourceConnector'),
    'shop-copy': old.config('docs/sinks.md', 'JdbcSinkConnector'),
    'shop-lines': {
      ...old.config('docs/rest-api.md', 'curl '),
      file: '/var/lib/penstock/lines.txt',
      topic: 'shop-lines',
    },
    'shop-file': { 'connector.class': 'FileStreamSink', file: '/var/lib/penstock/copy.txt', topics: 'shop-lines' },
    'shop-arrivals': {
      ...old.config('docs/plugins.md', '"arrivals"'),
      folder: '/var/lib/penstock/inbox',
      topic: 'shop-arrivals',
    },
  };
}

test('every config in the manual of 0.1.0 passes "penstock check"', async (t) => {
  // The test below runs the plugin's.
  const examples = examplesIn(old.pages).filter(({ place }) => !place.startsWith('docs/plugins.md'));
  assert.ok(examples.length > 10);
  await assertPassCheck(t, examples);
});

followPage('docs/tasks/upgrade.md', async ({ t, site, page }) => {
  const { shell, rest, pathOf, shop: name } = site;
  const { postgres, mysql, shop, write } = await openSources(site);
  const slowLink = await startSlowLink(t, postgres, SNAPSHOT_BYTES_BEFORE_UPGRADE);
  site.replace(/(replica\.example|localhost):3306/g, `localhost:${mysql.port}`);

  await buildPlugin(site, old.checkout);
  copyFileSync(pathOf('folder.penstock.mjs'), pathOf('/opt/plugins/folder.penstock.mjs'));
  const ownLines = 'listeners=http://localhost:8083\nplugin.path=/opt/plugins\n';
  writeFileSync(pathOf(WORKER_FILE), shell.aim(old.code('docs/install.md', '# worker.properties') + ownLines));
  shell.env.OLD = old.checkout;
  const oldWorker = await site.startWorker(`node "$OLD/bin/penstock.js" worker ${WORKER_FILE}`);
  assert.equal((await rest.expect(200, 'GET', '/')).commit, 'penstock-0.1.0');

  let written = 0;
  let isWriting = true;
  await write(++written);
  const writing = (async () => {
    for (; isWriting; await delay(200)) await write(++written);
  })();
  t.after(() => (isWriting = false));
  const awaitWrites = (count) => {
    const wanted = written + count;
    return Promise.race([writing, eventually(() => assert.ok(written >= wanted))]);
  };

  const configs = JSON.parse(shell.aim(JSON.stringify(oldConfigs(postgres.port, slowLink.port))));
  for (const [connector, config] of Object.entries(configs)) await rest.create(connector, config);

  /** The numbers that each connector has delivered, in order. */
  const fromTopic = (topic, numberOf) => async () => (await readTopic(topic)).map(numberOf);
  const numbersIn = (text) => text.split('\n').filter(Boolean).map(Number);
  const delivered = {
    'the Postgres source': fromTopic(`${name}.public.orders`, (record) => payloadOf(record).after.id),
    'the Postgres source with transforms': fromTopic(`${name}_items`, (record) => payloadOf(record).id),
    'the polling source': fromTopic(`${name}.orders`, ({ value }) => JSON.parse(value).id),
    'the JDBC sink': async () => numbersIn(await mysql.sql('SELECT id FROM copy.orders ORDER BY id')),
    'the file source': fromTopic(`${name}-lines`, (record) => Number(payloadOf(record))),
    'the file sink': async () => numbersIn(readFileSync(pathOf('/var/lib/penstock/copy.txt'), 'utf8')),
    'the plugin': fromTopic(`${name}-arrivals`, (record) => Number(payloadOf(record))),
  };
  const slowly = { intervalMs: 500 };
  for (const read of Object.values(delivered))
    await eventually(async () => assert.ok((await read()).length > 1), slowly);
  const historyTopic = `${name}-history.public.orders`;
  await awaitRecords(historyTopic, 1);

  page.save(WORKER_FILE);
  await page.run('mkdir -m 700 saved');
  const check = `${page.code('penstock check').trim()} --plugin-path /opt/plugins`;
  assert.match(await shell.run(check), /skipped\.operations=t.*Running on Penstock: 9 ok/s);
  const saved = pathOf('saved/shop.json');
  writeFileSync(saved, JSON.stringify({ ...JSON.parse(readFileSync(saved)), 'skipped.operations': 't' }));
  await page.run('curl -X PUT');
  const spare = await newCluster(t, { 'plugin.path': pathOf('/opt/plugins') }).startWorker();
  await shell.run(`penstock apply --dry-run --records 0 --url ${spare.url} saved/`);
  await spare.stop();

  assert.equal(await oldWorker.stop('SIGTERM'), 0);
  const sentByOld = (await readTopic(historyTopic)).length;
  assert.ok(sentByOld < HISTORY_ROWS, 'the snapshot is under way');
  t.diagnostic(`0.1.0 had sent ${sentByOld} of the snapshot's ${HISTORY_ROWS} rows`);
  slowLink.release();
  await awaitWrites(5);
  await site.startWorker(page.code('penstock worker'));
  await awaitWrites(10);
  isWriting = false;
  await writing;

  for (const [connector, read] of Object.entries(delivered)) {
    await t.test(`${connector} delivers each item once`, () =>
      eventually(async () => assert.deepEqual(await read(), upTo(written)), { ...slowly, timeoutMs: 30_000 }),
    );
  }
  await t.test('the sorted snapshot goes on where it was', async () => {
    const records = await awaitRecords(historyTopic, HISTORY_ROWS);
    assert.deepEqual(
      records.map((record) => payloadOf(record).after.id),
      upTo(HISTORY_ROWS),
    );
  });
  await t.test('the copy takes updates and deletes', async () => {
    await shop('UPDATE orders SET notes = NULL WHERE id = 1; DELETE FROM orders WHERE id > 2;');
    await eventually(
      async () => assert.equal(await mysql.sql('SELECT * FROM copy.orders ORDER BY id'), '1\tNULL\n2\tnew'),
      slowly,
    );
  });
  await page.run('penstock status');
  assert.match(await page.run('penstock verify'), /^The topics match the tables\.$/m);
  await t.test("the plugin's source still compiles, and passes its checks", () => buildPlugin(site, PROJECT_ROOT));
});
