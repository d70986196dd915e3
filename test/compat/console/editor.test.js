import assert from 'node:assert/strict';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { startJavaWorker, stepPlugins } from '../../jvm/workers.js';
import { createDatabase, eventually } from '../../support/servers.js';
import { FILE_SOURCE, newCluster, POSTGRES_SOURCE, SCHEMALESS_JSON, scratchFiles } from '../../support/workers.js';
import { MARKUP, openConsole } from './browser.js';

const PASSWORD = 'hunter-two';

test('the form leads from a connection to a connector, and edits and clones it', async (t) => {
  const [worker, db] = await Promise.all([newCluster(t, SCHEMALESS_JSON).startWorker(), createDatabase(t)]);
  await db.query(`CREATE TABLE notes (id int PRIMARY KEY, note text, written date);
    CREATE TABLE visits (page text); CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY)`);
  await db.query(`INSERT INTO notes VALUES (1, 'later', '2026-02-01'), (2, $1, '2026-01-01')`, [MARKUP]);
  const { page, button, field, card, press, confirm, follow, sees, seesNo, enter, focusedText, checkLooks } =
    await openConsole(t, worker.url);
  const storedConfig = (name) => worker.expect(200, 'GET', `/connectors/${name}/config`);

  await t.test('the usual settings need no search, and the tables come from the database', async () => {
    await checkLooks('no-connectors');
    await follow('Create the first');
    await field('Name').fill('shop');
    await field('Connector type').selectOption(FILE_SOURCE);
    await field('Connector type').selectOption(POSTGRES_SOURCE);
    await sees(/^To fill in: .*database\.hostname/);
    assert.equal(await field('Name').inputValue(), 'shop');
    const settings = { ...db.config, 'database.password': PASSWORD, 'topic.prefix': db.name, 'slot.name': db.name };
    for (const [key, value] of Object.entries(settings)) await enter(key, value);
    await sees(/public\.scratch is unlogged/, card('Tables'));
    await sees('It is given REPLICA IDENTITY FULL.', card('Tables'));
    await field('public.notes').check();
    await field('Sort public.notes by').selectOption('written');
    await sees(/plugin\.name is not set/);
    await enter('plugin.name', 'pgoutput');
    await sees('The config is valid.');
  });

  await t.test('a message lasts no longer than its cause', async () => {
    await field('database.port').fill('eighty');
    await seesNo('The config is valid.');
    await field('database.port').blur();
    await sees(/Invalid value eighty/, card('Connection'));
    await field('database.port').fill(db.config['database.port']);
    await seesNo(/Invalid value eighty/);
    await enter('table.include.list', 'public.none');
    await sees(/names public\.none, and no such table is captured/, card('Check and create'));
    await field('public.notes').check();
    assert.equal(await field('table.include.list').inputValue(), 'public.none,public.notes');
    await enter('table.include.list', 'public.notes');
    await sees('The config is valid.');
  });

  await t.test('a preview is sorted, creates nothing, keeps the focus, and goes with its config', async () => {
    await press('Preview');
    await sees(`"note": "${MARKUP}"`, page.locator('.record').first());
    assert.equal(await page.locator('img').count(), 0);
    assert.equal(await focusedText(), 'Preview');
    assert.equal((await db.query('SELECT FROM pg_replication_slots WHERE database = $1', [db.name])).rowCount, 0);
    await checkLooks('new-connector');
    await field('Find a setting').fill('transforms');
    await enter('transforms', 'route');
    await seesNo('"note"');
  });

  await t.test("a slip in a transform's type or alias, another page and a reload lose nothing", async () => {
    await enter('transforms.route.type', 'RegexRouter');
    await enter('transforms.route.regex', '(.*)');
    await enter('transforms.route.replacement', '$1');
    await enter('transforms.route.type', 'RegexRouterr');
    await sees(/RegexRouterr/, card('Check and create'));
    await enter('transforms', 'rout');
    await sees(/transforms\.rout\./, card('Check and create'));
    await enter('transforms', 'route');
    await enter('transforms.route.type', 'RegexRouter');
    await follow('Workers');
    await page.goBack();
    assert.equal(await field('database.password').inputValue(), PASSWORD);
    await page.reload();
    assert.equal(await field('transforms.route.regex').inputValue(), '(.*)');
    assert.doesNotMatch(await page.evaluate('JSON.stringify(sessionStorage)'), /hunter/);
    await sees(/database\.password .*Enter the secret/);
    await enter('database.password', PASSWORD);
    await sees('The config is valid.');
  });

  await t.test('Enter shows what will be created, and then it is', async () => {
    await field('Name').press('Enter');
    await sees('public.notes', page.getByRole('dialog'));
    assert.doesNotMatch(await page.getByRole('dialog').textContent(), /hunter/);
    await confirm('Create');
    await sees('Created shop.');
    await sees(/streaming, 2 records/);
    const config = await storedConfig('shop');
    assert.equal(config['snapshot.scan.order.columns.public.notes'], 'written');
    assert.equal(config['table.include.list'], 'public.notes');
  });

  await t.test('an edit as JSON shows its difference, and keeps a secret that it never shows', async () => {
    await follow('Config');
    await press('Edit as JSON');
    const text = await field('Config as JSON').inputValue();
    assert.doesNotMatch(text, /hunter/);
    await enter('Config as JSON', text.replace('{', '{,'));
    await sees(/This is not JSON/);
    assert.equal(await button('Review and save').isDisabled(), true);
    await enter('Config as JSON', text.replace('{', '{"heartbeat.interval.ms": 60000,'));
    await press('Review and save');
    await sees('60000', page.locator('ins'));
    assert.equal(await page.locator('.diff tbody tr').count(), 1);
    await checkLooks('review');
    await confirm('Save');
    await sees('Saved shop.');
    const config = await storedConfig('shop');
    assert.deepEqual([config['heartbeat.interval.ms'], config['database.password']], ['60000', PASSWORD]);
  });

  await t.test('a clone is told that the slot is taken, and gets the secret', async () => {
    await follow('Clone');
    await sees(/slot\.name.*shop/, card('Check and create'));
    await enter('slot.name', `${db.name}_copy`);
    await enter('topic.prefix', `${db.name}_copy`);
    await sees('The config is valid.');
    await press('Review and create');
    await confirm('Create');
    await sees('Created shop-copy.');
    assert.equal((await storedConfig('shop-copy'))['database.password'], PASSWORD);
  });

  await t.test('deleting asks first, explains the slot, and drops it if told to', async () => {
    const slots = async () =>
      (await db.query('SELECT FROM pg_replication_slots WHERE database = $1', [db.name])).rowCount;
    await eventually(async () => assert.equal(await slots(), 2));
    await press('Delete');
    await sees(/makes Postgres keep all new WAL/);
    await page.keyboard.press('Escape');
    assert.equal(await focusedText(), 'Delete');
    await press('Delete');
    await page.getByLabel(/Drop the slot too/).check();
    await checkLooks('delete');
    await confirm('Delete');
    await sees('Deleted shop-copy, and dropped its slot.');
    assert.equal(await slots(), 1);
    assert.deepEqual(await worker.expect(200, 'GET', '/connectors'), ['shop']);
  });
});

test("a polling source's tables say what they lack for its mode", async (t) => {
  const [worker, db] = await Promise.all([newCluster(t, SCHEMALESS_JSON).startWorker(), createDatabase(t)]);
  await db.query('CREATE TABLE orders (id serial PRIMARY KEY, note text); CREATE TABLE tags (name text)');
  const { field, card, follow, sees, enter } = await openConsole(t, worker.url);
  await follow('Create');
  await field('Connector type').selectOption('io.confluent.connect.jdbc.JdbcSourceConnector');
  await enter('connection.url', `jdbc:postgresql://${db.connection.host}:${db.connection.port}/${db.name}`);
  await enter('connection.user', db.connection.user);
  await field('public.orders').check();
  await enter('mode', 'incrementing');
  await sees(/no auto-increment column in table public\.tags/, card('Tables'));
  assert.equal(await field('table.whitelist').inputValue(), 'public.orders');
});

test('Java and TypeScript plugins get forms from their own settings', async (t) => {
  const module = scratchFiles(t)(
    'pager.penstock.mjs',
    `import { Settings, setting } from 'penstock/api';
    const settings = new Settings({ 'pager.number': setting.int({ doc: 'Whom to page.' }) });
    export const plugins = [{ kind: 'sink', className: 'PagerSink', version: '1', load: async () => ({ settings }) }];`,
  );
  const worker = await startJavaWorker({ 'plugin.path': `${dirname(module)},${await stepPlugins()}` });
  t.after(() => worker.kill());
  const { field, card, follow, sees, enter } = await openConsole(t, worker.url);
  await follow('Create');
  await field('Connector type').selectOption('PagerSink');
  await sees('Whom to page.');
  await enter('pager.number', 'five');
  await sees(/Invalid value five/, card('Settings'));
  await field('Find a setting').fill('transforms');
  await enter('transforms', 'a');
  await enter('transforms.a.type', 'example.Append');
  await sees('What to append.');
  await enter('transforms.a.times', '0');
  await sees(/at least 1/, card('Settings'));
});
