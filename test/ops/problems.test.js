import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { parseTypedTime } from '#src/support/typed-time.js';
import { postgresDatabase } from '../jdbc-sink/support/databases.js';
import { CONFLUENT, configOf, DEBEZIUM, MIRROR, UPSERT } from '../jdbc-sink/support/sink.js';
import { newProducer } from '../kafka/support.js';
import { createDatabase, eventually, uniqueName } from '../support/servers.js';
import { createTopic, writeTopic } from '../support/topics.js';
import { fileSource, newCluster, postgresSource, STRING_CONVERTER, scratchFiles } from '../support/workers.js';
import { awaitProblems, commandLine, jsonLines, scrape } from './support.js';

const HOUR_MS = 3_600_000;

const struct = (payload) =>
  JSON.stringify({
    schema: { type: 'struct', fields: Object.keys(payload).map((field) => ({ field, type: 'int32' })) },
    payload,
  });
const row = (id, amount) => [struct({ id }), struct({ id, amount })];

test('a dry run of a rewind counts from what a running sink has written, not from its last commit', async (t) => {
  const worker = await newCluster(t, { 'offset.flush.interval.ms': HOUR_MS }).startWorker();
  const [db, name] = [await postgresDatabase(t), uniqueName('amounts')];
  await Promise.all([createTopic(name), db.rows(`CREATE TABLE ${name} (id int PRIMARY KEY, amount int)`)]);
  await worker.create(name, { 'connector.class': CONFLUENT, topics: name, ...configOf(db, CONFLUENT, UPSERT) });
  for (const id of [1, 2]) {
    await writeTopic(name, [row(id, 1)]);
    await eventually(async () =>
      assert.equal(
        (await worker.expect(200, 'GET', `/penstock/connectors/${name}`)).tasks[0]?.report?.recordsWritten,
        id,
      ),
    );
  }
  const { partitions } = await worker.expect(200, 'POST', `/penstock/connectors/${name}/rewind`, {
    to: 'earliest',
    dryRun: true,
  });
  assert.deepEqual(partitions, [{ topic: name, partition: 0, from: '2', to: '0', end: '2' }]);
});

test('a typed time is read in its usual spellings, and is never guessed', () => {
  const now = Date.UTC(2026, 2, 1, 16);
  for (const text of [
    '2026-03-01T14:30:00Z',
    ' 2026-03-01t14:30z\n',
    '2026-03-01 14:30:00 UTC',
    '2026-03-01\u00a014:30:00,000 GMT',
    '2026-03-01 15:30:00.000000+01',
    '2026-03-01T20:00:00+0530',
    '2026-03-01 9:30 \u221205:00',
    '1772375400000',
    '90m',
    '5400 seconds ago',
  ]) {
    assert.equal(parseTypedTime(text, now), now - 1.5 * HOUR_MS, text);
  }
  assert.equal(parseTypedTime('2024-02-29T00:00:00.5Z', now), Date.UTC(2024, 1, 29, 0, 0, 0, 500));
  for (const [text, message] of [
    ['2026-03-01 14:30', /no time zone/],
    ['2026-03-01', /no time zone/],
    ['2026-02-29T00:00Z', /not in the calendar/],
    ['2026-13-01T00:00Z', /not in the calendar/],
    ['01/03/2026 14:30Z', /cannot be read/],
    ['2026-03-01 14:30 CST', /cannot be read/],
    ['1772375400', /cannot be read/],
    ['', /cannot be read/],
  ]) {
    assert.throws(() => parseTypedTime(text, now), message, text);
  }
});

describe('what an operator is told', { concurrency: 3 }, async () => {
  const cleanups = [];
  const owner = { after: (cleanup) => cleanups.push(cleanup) };
  const worker = await newCluster(owner, {
    'penstock.task.stalled.after.ms': 1000,
    'penstock.health.retained.wal.bytes': 1,
    'penstock.restart.enable': false,
    'consumer.metadata.max.age.ms': 100,
    'offset.flush.interval.ms': 100,
  }).startWorker();
  test.after(() => Promise.all(cleanups.map((cleanup) => cleanup())));
  const commands = (t) => commandLine(t, { PENSTOCK_URL: worker.url });

  /** A sink, its topic and its table, all of one name. */
  async function newSink(t, settings) {
    const [db, name] = [await postgresDatabase(t), uniqueName('amounts')];
    await Promise.all([
      createTopic(name),
      db.rows(`CREATE TABLE ${name} (id int PRIMARY KEY, amount int CHECK (amount > 0))`),
    ]);
    const config = {
      'connector.class': CONFLUENT,
      topics: name,
      ...configOf(db, CONFLUENT, { ...UPSERT, ...settings }),
    };
    await worker.create(name, config);
    const awaitRows = (count) => eventually(async () => assert.equal((await db.rows(`TABLE ${name}`)).length, count));
    return { db, name, awaitRows };
  }

  test('a locked table is named with the session that holds it, until the lock is gone', async (t) => {
    const { db, name, awaitRows } = await newSink(t);
    const [[pid]] = await db.rows(
      `SET application_name = 'migration'; BEGIN; LOCK ${name} IN SHARE MODE; SELECT pg_backend_pid()`,
    );
    await writeTopic(name, [row(1, 1)]);
    const { problems, lag } = await awaitProblems(worker, name, 'JDBC_TABLE_LOCKED').finally(() => db.rows('ROLLBACK'));
    assert.match(
      problems[0].message,
      new RegExp(`server process ${pid} .*application migration.* holds ShareLock on ${name}`),
    );
    assert.ok(lag.records === 1 && lag.seconds >= 2, JSON.stringify(lag));
    await awaitRows(1);
    await eventually(async () =>
      assert.deepEqual((await awaitProblems(worker, name)).lag, { records: 0, seconds: 0, bytes: null }),
    );
  });

  test('refused records make a sink unhealthy, and do not count as written', async (t) => {
    const deadLetters = uniqueName('dead');
    const tolerant = { 'errors.tolerance': 'all' };
    const queue = {
      'errors.deadletterqueue.topic.name': deadLetters,
      'errors.deadletterqueue.topic.replication.factor': 1,
    };
    const [queuing, skipping] = await Promise.all([newSink(t, { ...tolerant, ...queue }), newSink(t, tolerant)]);
    const before = Date.now();
    for (const { name } of [queuing, skipping])
      await writeTopic(name, [row(1, -1), ['not', 'JSON'], row(2, -2), row(3, 3)]);
    for (const [{ name }, code] of [
      [queuing, 'RECORDS_DEAD_LETTERED'],
      [skipping, 'RECORDS_SKIPPED'],
    ]) {
      await eventually(async () => {
        const { records, skipped, problems } = await awaitProblems(worker, name, code);
        assert.deepEqual([records, skipped], [1, 3]);
        assert.match(problems[0].message, /^3 records /);
        assert.ok(Date.parse(problems[0].since) >= before);
      });
    }
    assert.match(
      await commands(t)(1, 'status', queuing.name),
      /1 problem\n.*3 skipped.*\n {2}! RECORDS_DEAD_LETTERED.*since.*Remedy: /s,
    );
    await eventually(async () => {
      const metric = await scrape(worker);
      assert.equal(metric('penstock_problem', { connector: skipping.name, code: 'RECORDS_SKIPPED' }), 1);
      assert.equal(metric('penstock_sink_records_total', { connector: skipping.name }), 1);
    });
  });

  test('a failed sink shows its lag, also once it is paused or stopped', async (t) => {
    const { name } = await newSink(t);
    const { send, flush } = newProducer(t);
    for (const id of [1, 2]) send(name, ...row(id, -1), { timestamp: Date.now() - HOUR_MS });
    await flush();
    const awaitLag = (...codes) =>
      eventually(async () => {
        const { lag } = await awaitProblems(worker, name, ...codes);
        assert.deepEqual([lag.records, Math.floor(lag.seconds / 3600)], [2, 1]);
        const metric = await scrape(worker);
        assert.equal(metric('penstock_sink_lag_records', { connector: name }), 2);
        assert.ok(metric('penstock_sink_lag_seconds', { connector: name }) >= 3600);
      });
    await awaitLag('JDBC_ROW_REFUSED');
    await worker.expect(202, 'PUT', `/connectors/${name}/pause`);
    await worker.awaitStates(name, 'PAUSED', 'FAILED');
    await awaitLag('JDBC_ROW_REFUSED');
    await worker.expect(204, 'PUT', `/connectors/${name}/stop`);
    await awaitLag();
  });

  test('a missing file or topic is a problem until it is there, and an empty preview does not wait', async (t) => {
    const file = scratchFiles(t);
    const source = fileSource(file('later.txt'));
    const sink = { 'connector.class': 'FileStreamSink', file: file('copy'), 'value.converter': STRING_CONVERTER };
    const [listed, matched] = [uniqueName('listed'), uniqueName('matched')];
    const { notes } = await worker.expect(200, 'POST', '/penstock/preview', source);
    assert.deepEqual(notes, [`The file ${source.file} does not exist.`, 'There are no records yet.']);
    const empty = await worker.expect(200, 'POST', '/penstock/preview', fileSource(file('empty.txt', '')));
    assert.deepEqual(empty.notes, ['There are no records yet.']);
    await worker.create('lines', source);
    await worker.create(listed, { ...sink, topics: source.topic, 'tasks.max': 2 });
    await worker.create(matched, { ...sink, 'topics.regex': `${source.topic}.*` });
    await awaitProblems(worker, 'lines', 'FILE_MISSING');
    for (const name of [listed, matched]) await awaitProblems(worker, name, 'TOPIC_MISSING');
    file('later.txt', 'one\n');
    for (const name of ['lines', listed, matched]) {
      await eventually(async () => {
        const { topics, records } = await awaitProblems(worker, name);
        assert.deepEqual([topics, records], [[source.topic], 1]);
      });
    }
    assert.match(await commands(t)(0, 'status', 'lines'), /^lines {2}RUNNING .* healthy\n/);
  });

  test('a missing table is warned of and listed, and so is the WAL that a stopped connector keeps', async (t) => {
    const db = await postgresDatabase(t);
    await db.rows('CREATE TABLE items (id int PRIMARY KEY)');
    const polling = {
      'connector.class': 'io.confluent.connect.jdbc.JdbcSourceConnector',
      ...configOf(db, CONFLUENT, { mode: 'bulk', 'topic.prefix': db.database }),
    };
    assert.deepEqual((await worker.expect(200, 'POST', '/penstock/preview', polling)).notes, [
      'There are no records yet.',
    ]);
    await worker.create('polling', { ...polling, 'table.whitelist': 'itmes' });
    await awaitProblems(worker, 'polling', 'JDBC_TABLE_MISSING');
    await worker.expect(204, 'DELETE', '/connectors/polling');

    const config = postgresSource(
      { name: db.database, config: db.config },
      { 'table.include.list': 'public.items,public.Orders' },
    );
    const { error_count: errors, warnings } = await worker.expect(200, 'POST', '/penstock/validate', {
      ...config,
      name: 'shop',
    });
    assert.equal(errors, 0);
    assert.match(warnings.join(), /names public\.Orders, and no such table/);
    await worker.create('shop', config);
    await awaitProblems(worker, 'shop', 'NO_TABLES', 'WAL_RETAINED');
    await db.rows('CREATE TABLE orders (id int PRIMARY KEY)');
    await awaitProblems(worker, 'shop', 'WAL_RETAINED');
    await worker.expect(204, 'PUT', '/connectors/shop/stop');
    await worker.awaitStates('shop', 'STOPPED');
    const { problems, lag } = await awaitProblems(worker, 'shop', 'WAL_RETAINED');
    assert.match(problems[0].message, new RegExp(`The slot ${db.database} keeps`));
    assert.equal(typeof lag.bytes, 'number');
    await worker.expect(200, 'DELETE', '/penstock/connectors/shop');
  });

  test('a sink is moved to a time or an end, and bad input changes nothing', async (t) => {
    const penstock = commands(t);
    // A static member stays in its group when its task stops.
    const { db, name, awaitRows } = await newSink(t, { 'consumer.override.group.instance.id': 'static' });
    const start = Date.now() - 10 * HOUR_MS;
    const { send, flush } = newProducer(t);
    for (const id of [0, 1, 2, 3, 4]) send(name, ...row(id, 1), { timestamp: start + id * HOUR_MS });
    await flush();
    await awaitRows(5);
    await db.rows(`TRUNCATE ${name}`);
    const time = new Date(start + 2.5 * HOUR_MS).toISOString();
    const [moved] = jsonLines(await penstock(0, 'offsets', name, '--to-time', time, '--topic', name, '--json'));
    assert.deepEqual(
      [moved.time, moved.partitions],
      [time, [{ topic: name, partition: 0, from: '5', to: '3', end: '5' }]],
    );
    await awaitRows(2);
    assert.deepEqual(await db.rows(`SELECT id FROM ${name} ORDER BY id`), [['3'], ['4']]);

    const rewind = (status, body) => worker.expect(status, 'POST', `/penstock/connectors/${name}/rewind`, body);
    for (const [body, message] of [
      [{ to: '2026-03-01 14:30' }, /no time zone/],
      [{ to: '2999-01-01T00:00Z' }, /in the future/],
      [{ to: 'earliest', topics: ['another'] }, /does not read the topic another/],
      [{ to: 'earliest', topic: name }, /Unrecognized field "topic"/],
      [{}, /must be earliest, latest or a time/],
    ]) {
      assert.match((await rewind(400, body)).message, message);
    }
    assert.equal((await rewind(200, { to: '1h ago', dryRun: true })).partitions[0].to, '5');
    assert.equal((await rewind(200, { to: 'earliest', dryRun: true })).partitions[0].to, '0');
    assert.equal((await awaitProblems(worker, name)).records, 2);

    await worker.expect(202, 'PUT', `/connectors/${name}/pause`);
    await writeTopic(name, [row(5, 1)]);
    await rewind(200, { to: 'latest' });
    await eventually(async () => assert.equal((await worker.status(name)).connector.state, 'PAUSED'));
    await worker.expect(204, 'PUT', `/connectors/${name}/stop`);
    const at = (offset) => ({
      offsets: [{ partition: { kafka_topic: name, kafka_partition: 0 }, offset: { kafka_offset: offset } }],
    });
    const { message } = await worker.expect(400, 'PATCH', `/connectors/${name}/offsets`, at(7));
    assert.match(message, /outside the log .* from 0 to 6/);
    assert.deepEqual(await worker.expect(200, 'GET', `/connectors/${name}/offsets`), at(6));
    await worker.expect(200, 'PATCH', `/connectors/${name}/offsets`, at(6));
    await worker.expect(202, 'PUT', `/connectors/${name}/resume`);
    await writeTopic(name, [row(6, 1)]);
    await awaitRows(3);
    assert.deepEqual(await db.rows(`SELECT id FROM ${name} ORDER BY id`), [['3'], ['4'], ['6']]);
  });

  test('a rewind writes change events again, though the sink keeps its offsets in the database', async (t) => {
    const [origin, db, name] = [await createDatabase(t), await postgresDatabase(t), uniqueName('copy')];
    await origin.query('CREATE TABLE pets (id int PRIMARY KEY, age int); INSERT INTO pets VALUES (1, 1), (2, 2)');
    const withSchemas = { 'key.converter.schemas.enable': 'true', 'value.converter.schemas.enable': 'true' };
    await worker.create('pets', postgresSource(origin, withSchemas));
    const settings = { ...MIRROR, topics: `${origin.name}.public.pets`, 'table.name.format': 'pets' };
    await worker.create(name, { 'connector.class': DEBEZIUM, ...configOf(db, DEBEZIUM, settings) });
    const awaitCopy = (...rows) =>
      eventually(async () => assert.deepEqual(await db.rows('SELECT id, age FROM pets ORDER BY id'), rows));
    await awaitCopy(['1', '1'], ['2', '2']);
    await origin.query('UPDATE pets SET age = 5 WHERE id = 1; DELETE FROM pets WHERE id = 2');
    await awaitCopy(['1', '5']);
    await db.rows('TRUNCATE pets');
    await worker.expect(200, 'POST', `/penstock/connectors/${name}/rewind`, { to: 'earliest' });
    await awaitCopy(['1', '5']);
    const { message } = await worker.expect(400, 'POST', '/penstock/connectors/pets/rewind', { to: 'earliest' });
    assert.match(message, /not a sink/);
    await worker.expect(200, 'DELETE', '/penstock/connectors/pets');
  });
});
