import assert from 'node:assert/strict';
import { test } from 'node:test';
import { heldSnapshot } from '../../ops/support.js';
import { createDatabase, eventually } from '../../support/servers.js';
import { fileSource, newCluster, postgresSource, scratchFiles } from '../../support/workers.js';
import { MARKUP, openConsole } from './browser.js';

const WITH_SCHEMAS = { 'key.converter.schemas.enable': 'true', 'value.converter.schemas.enable': 'true' };

test('a pipeline from Postgres to Postgres is watched and repaired', async (t) => {
  const cluster = newCluster(t, { 'offset.flush.interval.ms': 200 });
  const [worker, db, copy] = await Promise.all([cluster.startWorker(), createDatabase(t), createDatabase(t)]);
  await db.query('CREATE TABLE notes (id int PRIMARY KEY, note text)');
  await db.query('INSERT INTO notes SELECT n, $1 FROM generate_series(1, 20) AS n', [MARKUP]);
  await copy.query('CREATE TABLE notes (id int PRIMARY KEY, note text)');
  const topic = `${db.name}.public.notes`;
  const source = postgresSource(db, WITH_SCHEMAS);
  await worker.create('shop', source);
  await worker.create('copy', {
    'connector.class': 'io.debezium.connector.jdbc.JdbcSinkConnector',
    topics: topic,
    'connection.url': `jdbc:postgresql://${copy.connection.host}:${copy.connection.port}/${copy.name}`,
    'connection.username': copy.connection.user,
    'collection.name.format': '${source.table}',
    'consumer.override.group.id': copy.name,
    'errors.tolerance': 'all',
    'errors.deadletterqueue.topic.name': `${copy.name}.dead`,
    'errors.deadletterqueue.topic.replication.factor': '1',
    ...Object.fromEntries(Object.entries(source).filter(([key]) => key.includes('.converter'))),
  });
  const rows = async (from) => (await from.query('SELECT * FROM notes ORDER BY id')).rows;
  const untilEqual = () => eventually(async () => assert.deepEqual(await rows(copy), await rows(db)));
  await untilEqual();
  const { page, field, card, press, confirm, follow, sees, enter, focusedText, checkLooks } = await openConsole(
    t,
    worker.url,
  );
  const open = (name, tab = '') => page.goto(`${worker.url}/console#/connectors/${encodeURIComponent(name)}/${tab}`);

  await t.test('a pause keeps the focus, and the lag shows at its step of the pipeline', async () => {
    await follow('copy');
    await press('Pause');
    await sees('Paused copy.');
    await eventually(async () => assert.equal(await focusedText(), 'Resume'));
    await db.query('INSERT INTO notes SELECT generate_series(21, 27)');
    await follow('Pipelines');
    await sees(
      /Lag: .* · 7 records/,
      page.locator('.pipeline', { hasText: 'shop' }).locator('.step', { hasText: 'copy' }),
    );
    await checkLooks('pipelines');
    await follow('copy');
    await press('Resume');
    await sees('Resumed copy.');
    await sees(/^peak [1-9]/, page.locator('figure', { hasText: 'Records a second' }));
  });

  await t.test('the latest records are shown as text', async () => {
    await db.query('UPDATE notes SET note = $1 WHERE id = 27', [MARKUP]);
    await untilEqual();
    await follow('Records');
    await sees(`"note": "${MARKUP}"`);
    assert.equal(await page.locator('img').count(), 0);
    await checkLooks('records');
  });

  await t.test('a rewind shows its offsets first, and refuses a time that it cannot read', async () => {
    await follow('Offsets');
    await enter('Time', 'yesterday');
    await press('Show the new offsets');
    await sees(/cannot be read/);
    await confirm('Cancel');
    await copy.query('DELETE FROM notes');
    await field('Go to').selectOption('earliest');
    await press('Show the new offsets');
    await sees(`${topic}-0`, page.getByRole('dialog'));
    await checkLooks('rewind');
    await confirm('Rewind');
    await sees('Moved the offsets of 1 partition of copy.');
    await untilEqual();
  });

  await t.test('a table is sent again', async () => {
    await copy.query('DELETE FROM notes WHERE id > 10');
    await open('shop', 'snapshots');
    await field('public.notes').check();
    await field('Only the rows where').fill('id > 10');
    await press('Send 1 table again');
    await confirm('Send');
    await sees('17 rows, finished');
    await checkLooks('snapshots');
    await untilEqual();
  });

  await t.test('a copy is verified and repaired', async () => {
    await copy.query(`UPDATE notes SET note = 'wrong' WHERE id = 3; INSERT INTO notes VALUES (99)`);
    await follow('Verify');
    await field('Compare the tables with').selectOption('copy');
    await press('Verify');
    await sees(/1 different, such as .*3.* in note/);
    await checkLooks('verify');
    await press('Verify and repair');
    await confirm('Verify and repair');
    await sees('2 rows sent again, after which 0 differ');
    assert.deepEqual(await rows(copy), await rows(db));
  });

  await t.test('dead letters are a problem, are listed by cause, and are replayed', async () => {
    await copy.query('ALTER TABLE notes ADD CONSTRAINT small CHECK (id < 100)');
    await db.query('INSERT INTO notes VALUES (100), (101)');
    await open('copy');
    await sees('RECORDS_DEAD_LETTERED');
    await checkLooks('status');
    await follow('Dead letters');
    await sees(/small/, card('Dead letters by cause'));
    await checkLooks('dead-letters');
    await copy.query('ALTER TABLE notes DROP CONSTRAINT small');
    await press('Replay');
    await sees(/^2 applied/);
    await sees(/^0 records to deal with/);
    await untilEqual();
  });

  await t.test("a stopped connector's offsets are edited with all their digits", async () => {
    await open('shop', 'offsets');
    await press('Stop');
    const text = await field('Offsets as JSON').inputValue();
    await field('Offsets as JSON').fill(text.replace(/"ts_usec": \d+/, '"ts_usec": 9007199254740993'));
    await press('Save');
    await confirm('Save');
    await sees(/Changed the offsets of shop/);
    assert.match((await worker.call('GET', '/connectors/shop/offsets')).text, /9007199254740993/);
  });

  await t.test("a snapshot's progress shows for each table", async (t) => {
    const other = await createDatabase(t);
    const { settings, release } = await heldSnapshot(other);
    await worker.create('slow', postgresSource(other, settings));
    await open('slow');
    await sees(/^4 of about 5 rows/);
    assert.equal(await page.getByRole('progressbar', { name: 'public.done' }).getAttribute('value'), '0.8');
    await checkLooks('snapshot-progress');
    await release();
  });

  await t.test('any name works and stays text, and a pause hides no failure', async () => {
    const failing = { transforms: 't', 'transforms.t.type': 'ExtractField$Value', 'transforms.t.field': 'none' };
    const lines = scratchFiles(t)('lines', 'one\n');
    for (const name of ['..', `${MARKUP}?#/`]) {
      await worker.create(name, fileSource(lines, failing));
      await follow('Connectors');
      await follow(name);
      await sees(/cannot be sent/, card('Problems'));
      await press('Pause');
      await sees(`Paused ${name}.`);
      await sees('paused', page.locator('.badges'));
      await sees('failed', page.locator('.badges'));
    }
    assert.equal(await page.locator('img').count(), 0);
    await follow('Connectors');
    await checkLooks('connectors');
  });
});
