import assert from 'node:assert/strict';
import { test } from 'node:test';
import { hashSync } from 'bcryptjs';
import { chromium } from 'playwright-core';
import { chromiumPath } from '#scripts/stack/chromium.js';
import { createDatabase, eventually } from '../../support/servers.js';
import { fileSource, newCluster, POSTGRES_SOURCE, scratchFiles } from '../../support/workers.js';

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
    await page.getByText(/^To correct: .*database\.hostname/).waitFor();
    const names = { name: 'shop', 'topic.prefix': db.name, 'slot.name': db.name, 'plugin.name': 'pgoutput' };
    for (const [key, value] of Object.entries({ ...db.config, ...names })) {
      await page.getByLabel('Find a setting').fill(key);
      await page.getByLabel(key, { exact: true }).fill(value);
    }
    await page.getByLabel('Find a setting').fill('');
    await page.getByText('The config is valid.').waitFor();
    await press('Preview');
    await page.getByText(`"note":"${MARKUP}"`).waitFor();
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

  await t.test('a read-only user sees the connectors, and is refused a change', async () => {
    const readOnly = await open('support');
    await press('Pause shop', readOnly);
    await readOnly.getByText(/may only read/).waitFor();
  });

  assert.deepEqual(surprises, []);
});
