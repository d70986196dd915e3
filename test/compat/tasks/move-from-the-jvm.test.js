import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { freePort, startJvmWorker } from '#scripts/stack/index.js';
import { propertiesOf } from '../../docs/configs.js';
import { followPage, openPage } from '../../docs/reader.js';
import { openShop } from '../../docs/setups.js';
import { ONE_BROKER } from '../../docs/site.js';
import { eventually } from '../../support/servers.js';
import { awaitRecords } from '../../support/topics.js';
import { newCluster, POSTGRES_SOURCE, propertiesText, restClient } from '../../support/workers.js';

const FILE = 'connect-distributed.properties';

followPage('docs/tasks/move-from-the-jvm.md', async ({ t, site, page }) => {
  const { shell, shop } = site;
  const { postgres, source } = await openShop(
    site,
    "CREATE TABLE orders (id serial PRIMARY KEY, note text DEFAULT 'none')",
  );
  page.save(FILE);
  site.append(FILE, ONE_BROKER);
  const properties = () => propertiesOf(readFileSync(site.pathOf(FILE), 'utf8'));
  async function startJvm() {
    const worker = await startJvmWorker(properties());
    t.after(() => worker.kill());
    return worker;
  }

  /** Adds a row, and expects each row so far once, in the form that the JVM gives it. */
  let rows = 0;
  const insert = (note = 'DEFAULT') => source(`INSERT INTO orders VALUES (${++rows}, ${note})`);
  async function assertFlows(note) {
    await insert(note);
    assert.deepEqual(
      (await awaitRecords(`${shop}.public.orders`, rows)).map(({ value }) => JSON.parse(value).payload.after),
      Array.from({ length: rows }, (_, index) => ({ id: index + 1, note: 'none' })),
    );
  }

  let jvm = await startJvm();
  await site.rest.create(shop, {
    'connector.class': POSTGRES_SOURCE,
    'database.hostname': postgres.host,
    'database.port': `${postgres.port}`,
    'database.user': 'postgres',
    'database.dbname': shop,
    'plugin.name': 'pgoutput',
    'topic.prefix': shop,
  });
  await assertFlows();

  const listed = (await page.run('penstock check http')).match(/(?<=^ +)[\w.]+=.*$/gm);
  const patch = JSON.parse(/'(\{.*\})'/s.exec(page.code('PATCH'))[1]);
  const converterKeys = propertiesOf(page.code('# Add to'));
  assert.deepEqual(
    listed.sort(),
    propertiesText({ ...converterKeys, ...patch })
      .trim()
      .split('\n')
      .sort(),
  );
  site.append(FILE, page.code('# Add to'));
  await page.run('PATCH');
  assert.doesNotMatch(await shell.run(`penstock check http://localhost:8083 ${FILE}`), /To keep what it does/);
  const spare = await newCluster(t).startWorker();
  await openPage(site, 'docs/tasks/keep-configs-in-git.md').run('mkdir -p configs');
  assert.match(await shell.run(`penstock apply --dry-run --records 0 --url ${spare.url} configs/`), /is valid/);
  await spare.stop();
  await assertFlows();

  // With a short outage.
  await jvm.stop();
  await insert();
  const penstock = await site.startWorker(page.code('penstock worker'));
  await assertFlows();
  await page.run('penstock verify');
  await assertFlows('NULL');

  // Back.
  await page.run('--hand-back');
  assert.equal(await penstock.stop('SIGTERM'), 0);
  await insert();
  jvm = await startJvm();
  await assertFlows();

  // With no outage.
  const url = `http://127.0.0.1:${await freePort()}`;
  shell.file('second.properties', propertiesText({ ...properties(), listeners: url }));
  await site.startWorker('penstock worker second.properties', () => restClient(url).expect(200, 'GET', '/health'));
  await assertFlows();
  await jvm.stop();
  await eventually(async () => assert.match(await shell.run(`penstock list --url ${url}`), /RUNNING +1 RUNNING/));
  await assertFlows();
});
