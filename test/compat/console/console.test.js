import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { hashSync } from 'bcryptjs';
import { chromium } from 'playwright-core';
import { chromiumPath } from '#scripts/stack/chromium.js';
import { heldSnapshot } from '../../ops/support.js';
import { createDatabase, eventually } from '../../support/servers.js';
import {
  fileSource,
  newCluster,
  POSTGRES_SOURCE,
  postgresSource,
  SCHEMALESS_JSON,
  scratchFiles,
} from '../../support/workers.js';

const MARKUP = '<img src=x onerror=alert(1)>';

test('the console, in Chromium', async (t) => {
  const file = scratchFiles(t);
  const users = file('users', ['admin', 'support'].map((name) => `${name}:${hashSync('secret', 4)}\n`).join(''));
  const [worker, browser, db] = await Promise.all([
    newCluster(t, { 'penstock.rest.users.file': users, 'penstock.rest.readonly.names': 'support' }).startWorker(),
    chromiumPath().then((executablePath) => chromium.launch({ executablePath })),
    createDatabase(t),
  ]);
  t.after(() => browser.close());
  await db.query('CREATE TABLE notes (id int PRIMARY KEY, note text)');
  await db.query('INSERT INTO notes VALUES (1, $1)', [MARKUP]);

  const surprises = [];
  async function open(username) {
    const page = await browser.newPage({ httpCredentials: { username, password: 'secret' } });
    page.on('pageerror', (error) => surprises.push(error.message));
    page.on('request', (request) => request.url().startsWith(worker.url) || surprises.push(request.url()));
    await page.goto(`${worker.url}/console`);
    return page;
  }
  const page = await open('admin');
  const press = (name, on = page) => on.getByRole('button', { name, exact: true }).click();

  await t.test('it needs a login', () => worker.expect(401, 'GET', '/console'));

  await t.test('the form validates, previews without creating anything, and creates', async () => {
    await page.getByRole('link', { name: 'New connector' }).click();
    await page.getByLabel('Connector type').selectOption(POSTGRES_SOURCE);
    await page.getByText(/^To fill in: .*database\.hostname/).waitFor();
    const names = { name: 'shop', 'topic.prefix': db.name, 'slot.name': db.name, 'plugin.name': 'pgoutput' };
    for (const [key, value] of Object.entries({ ...db.config, ...names })) {
      await page.getByLabel('Find a setting').fill(key);
      await page.getByLabel(key, { exact: true }).fill(value);
    }
    await page.getByLabel('Find a setting').fill('');
    await page.getByText('The config is valid.').waitFor();
    const port = page.getByLabel('database.port', { exact: true });
    await port.fill('eighty');
    await port.blur();
    await page
      .locator('.field', { has: port })
      .getByText(/Invalid value eighty/)
      .waitFor();
    await port.fill(db.config['database.port']);
    await port.blur();
    await page.getByText('The config is valid.').waitFor();
    await press('Preview');
    await page.getByText(`"note": "${MARKUP}"`).waitFor();
    assert.equal(await page.locator('img').count(), 0);
    assert.equal((await db.query('SELECT FROM pg_replication_slots WHERE database = $1', [db.name])).rowCount, 0);
    await press('Create');
    await page.getByText(/streaming · 1 record /).waitFor();
  });

  await t.test('new rows show in the chart, and the buttons work', async () => {
    await db.query('INSERT INTO notes SELECT generate_series(2, 500)');
    await page
      .locator('figure', { hasText: 'Records a second' })
      .getByText(/^peak [1-9]/)
      .waitFor();
    await press('Pause shop');
    await press('Resume shop');
    await page.getByRole('button', { name: 'Pause shop' }).waitFor();
    await press('Restart shop');
    await eventually(() => assert.equal(worker.output().split('[shop-0] Starting the task').length - 1, 2));
  });

  await t.test("a failure's trace and a connector's name stay text", async () => {
    const failing = { transforms: 't', 'transforms.t.type': 'ExtractField$Value', 'transforms.t.field': 'none' };
    const data = { name: MARKUP, config: fileSource(file('lines', 'one\n'), failing) };
    assert.equal((await page.request.post(`${worker.url}/connectors`, { data })).status(), 201);
    await page
      .locator('article', { hasText: MARKUP })
      .getByText(/cannot be sent/)
      .waitFor();
    assert.equal(await page.locator('img').count(), 0);
  });

  await t.test("a snapshot's progress shows as bars, and a sink's lag in records", async (t) => {
    const other = await createDatabase(t);
    const { settings } = await heldSnapshot(other);
    const sink = { 'connector.class': 'FileStreamSink', topics: `${db.name}.public.notes`, file: file('copy') };
    const configs = {
      slow: postgresSource(other, settings),
      copy: { ...sink, ...SCHEMALESS_JSON, 'consumer.override.group.id': db.name },
    };
    for (const [name, config] of Object.entries(configs)) {
      assert.equal((await page.request.post(`${worker.url}/connectors`, { data: { name, config } })).status(), 201);
    }
    await page.getByText('4 of about 5 rows').waitFor();
    const share = (name) => page.getByRole('progressbar', { name }).getAttribute('value');
    await eventually(async () =>
      assert.deepEqual([await share('public.done'), await share('public.held')], ['0.8', '0']),
    );
    const lag = page.locator('article', { hasText: 'FileStreamSink' }).locator('figcaption', { hasText: 'Lag' });
    await lag.getByText('0 records', { exact: true }).waitFor();
    await press('Pause copy');
    await page.getByRole('button', { name: 'Resume copy' }).waitFor();
    await db.query('INSERT INTO notes SELECT generate_series(501, 507)');
    await lag.getByText('7 records', { exact: true }).waitFor();
  });

  await t.test('it fits a phone', async () => {
    await page.setViewportSize({ width: 360, height: 700 });
    assert.equal(await page.evaluate('document.documentElement.scrollWidth'), 360);
  });

  await t.test('a read-only user sees the connectors, and is refused a change', async () => {
    const readOnly = await open('support');
    await press('Pause shop', readOnly);
    await readOnly.getByText(/may only read/).waitFor();
  });

  assert.deepEqual(surprises, []);
});

test('the console asks for a token or a password, and lists workers that run nothing', async (t) => {
  const file = scratchFiles(t);
  const cluster = newCluster(t, {
    'penstock.rest.users.file': file('users', `ann:${hashSync('pässword', 4)}\n`),
    'penstock.rest.tokens.file': file('tokens', `ops:${createHash('sha256').update('ops-token').digest('hex')}\n`),
  });
  const leader = await cluster.startWorker();
  const follower = await cluster.startWorker();
  const browser = await chromium.launch({ executablePath: await chromiumPath() });
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(`${follower.url}/console`);
  const signIn = async (user, secret) => {
    await page.getByLabel('User').fill(user);
    await page.getByLabel('Password or token').fill(secret);
    await page.getByRole('button', { name: 'Sign in' }).click();
  };
  const workerText = ({ id }) => page.getByRole('region', { name: `Worker ${id}` }).textContent();

  await signIn('', 'mistyped');
  await page
    .getByRole('alert')
    .getByText(/valid password or token/)
    .waitFor();
  for (const login of [
    ['', 'ops-token'],
    ['ann', 'pässword'],
  ]) {
    await signIn(...login);
    assert.match(await workerText(leader), /leader.*No tasks/);
    assert.equal(await workerText(follower), `${follower.id}No tasks`);
    await page.getByRole('button', { name: 'Sign out' }).click();
  }
  await page.getByRole('heading', { name: 'Sign in' }).waitFor();
  assert.equal(await page.evaluate('sessionStorage.length'), 0);
});
