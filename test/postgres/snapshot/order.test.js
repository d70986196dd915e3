import assert from 'node:assert/strict';
import { test } from 'node:test';
import { postgresConnector } from '#connectors/postgres/connector.js';
import { createSource, setUp, slotOf } from '../support.js';
import { catchUp, column, ids, ORDER, reads, snapshot, tableReport } from './support.js';

const EVENTS = `CREATE TABLE e (id int PRIMARY KEY, "time" int, doc json, note text);
  INSERT INTO e VALUES (4, 10), (1, 30), (3, NULL), (2, 10);`;

const messages = (problems) => problems.map(({ message }) => message);

test('rows come in order of the columns, then of the key', async (t) => {
  const { db } = await setUp(
    t,
    `${EVENTS} CREATE TABLE "O'dd" (id int PRIMARY KEY, "time" int, "a"" desc; --" text, "Time" int);
     INSERT INTO "O'dd" VALUES (1, 3, 'b', 1), (2, 2, 'a', 3), (3, 1, 'b', 0);`,
  );
  const own = `${ORDER}.public.O'dd`;
  const cases = [
    [{ [ORDER]: 'time' }, [2, 4, 1, 3], [3, 2, 1]],
    [{ [`debezium.${ORDER}`]: ' time ', 'debezium.snapshot.scan.order.nulls': 'first' }, [3, 2, 4, 1], [3, 2, 1]],
    [{ [ORDER]: 'time', [own]: 'a" desc; -- , Time' }, [2, 4, 1, 3], [2, 3, 1]],
    [{ [`debezium.${own}`]: 'Time' }, [4, 1, 3, 2], [3, 1, 2]],
    [{ [ORDER]: 'Time', [`${ORDER}.public.e`]: '' }, [4, 1, 3, 2], [3, 1, 2]],
    [
      {
        [ORDER]: 'Time',
        'snapshot.select.statement.overrides': 'public.e',
        'snapshot.select.statement.overrides.public.e': 'SELECT * FROM e WHERE id > 1 ORDER BY id DESC',
      },
      [4, 3, 2],
      [3, 1, 2],
    ],
  ];
  for (const [config, inE, inOdd] of cases) {
    const source = await snapshot(createSource(t, db, { ...config, 'snapshot.mode': 'initial_only' }));
    assert.deepEqual([ids(reads(source, 'e')), ids(reads(source, "O'dd"))], [inE, inOdd], JSON.stringify(config));
    await source.stop();
  }
});

test('a sorted table is read by one ordered query, whatever snapshot.max.threads says', async (t) => {
  const { db, source } = await setUp(
    t,
    'CREATE TABLE e (id int PRIMARY KEY, ts int); INSERT INTO e SELECT g, -g FROM generate_series(1, 10000) g',
    { [ORDER]: 'ts', 'snapshot.max.threads': '4' },
  );
  await snapshot(source);
  assert.deepEqual(ids(reads(source)), await column(db, 'SELECT id FROM e ORDER BY ts'));
});

test('a bad order column is refused before any slot or publication is made', async (t) => {
  const { db, source } = await setUp(t, EVENTS);
  const refusal = (name, reason, key = ORDER) => ({
    key,
    message:
      `Invalid order column "${name}" for table public.e: ${reason} Its columns are: id, time, doc, note. Change ${key}` +
      (key === ORDER ? `, or give this table its own columns, or none, in ${ORDER}.public.e.` : ', or leave it empty.'),
  });
  const own = `${ORDER}.public.e`;
  const cases = [
    [{ [ORDER]: 'tme' }, refusal('tme', 'there is no such column. Did you mean "time"?')],
    [{ [ORDER]: 'TIME' }, refusal('TIME', 'there is no such column. Did you mean "time"?')],
    [{ [ORDER]: 'id, 1; DROP TABLE e' }, refusal('1; DROP TABLE e', 'there is no such column.')],
    [{ [ORDER]: 'doc' }, refusal('doc', 'its type, json, cannot be sorted.')],
    [{ [ORDER]: 'note', 'column.exclude.list': 'public.e.note' }, refusal('note', 'it is excluded from capture.')],
    [{ [own]: 'ctid' }, refusal('ctid', 'there is no such column. Did you mean "id"?', own)],
    [
      { [`${ORDER}.public.f`]: 'id' },
      {
        key: `${ORDER}.public.f`,
        message: `Invalid configuration ${ORDER}.public.f: public.f is not a captured table. Did you mean "public.e"?`,
      },
    ],
  ];
  for (const [config, problem] of cases) {
    assert.deepEqual(await source.validate(config), [problem]);
    await assert.rejects(createSource(t, db, config).start(), { message: problem.message });
  }
  assert.deepEqual(await column(db, 'SELECT pubname FROM pg_publication'), []);
  assert.deepEqual(await column(db, 'SELECT 1 FROM pg_replication_slots WHERE database = current_database()'), []);
  assert.deepEqual(await source.validate({ [ORDER]: 'gone', 'snapshot.include.collection.list': 'public.other' }), []);
});

test('order settings that make no sense are refused without a server', () => {
  const base = { 'database.hostname': 'h', 'database.user': 'u', 'database.dbname': 'd', 'topic.prefix': 'p' };
  const cases = [
    [{ [ORDER]: 'a,,b' }, /A column name is empty/],
    [{ [`${ORDER}.public.t`]: 'a,a' }, /columns\.public\.t: The column a is listed twice/],
    [{ [`${ORDER}.public.t`]: 'a', [`debezium.${ORDER}.public.t`]: 'b' }, /are one setting, but differ/],
    [{ 'snapshot.scan.order.column': 'a' }, /snapshot\.scan\.order\.column: there is no such setting/],
    [{ [ORDER]: 'a', 'snapshot.scan.order.nulls': 'middle' }, /one of: last, first/],
    [{ 'snapshot.scan.order.merge': 'true' }, /No table is sorted/],
    [{ 'snapshot.select.statement.overrides': 'public.t' }, /Put its SELECT in/],
  ];
  for (const [config, pattern] of cases) {
    const found = messages(postgresConnector.settings.check({ ...base, ...config }));
    assert.equal(found.length, 1, found.join());
    assert.match(found[0], pattern);
  }
});

test('once the snapshot is finished, a bad order column only warns', async (t) => {
  const { db, source } = await setUp(t, EVENTS, { [ORDER]: 'time' });
  await snapshot(source);
  await source.stop();
  await db.query('ALTER TABLE e DROP "time"; INSERT INTO e VALUES (5)');
  const warnings = () => source.log.messages('warn').filter((text) => /^Invalid order.*No snapshot is due/.test(text));

  assert.deepEqual(await source.validate(), []);
  assert.equal(warnings().length, 1);
  assert.match(messages(await source.validate({ 'snapshot.mode': 'always' })).join(), /^Invalid order column "time"/);
  await source.start();
  await catchUp(db, source);
  assert.equal(warnings().length, 2);
  assert.equal(source.records[4].value.after.id, 5);
  assert.ok(await slotOf(db, source));
});

test('advice comes before the first row, in the log and the report, and goes once it is followed', async (t) => {
  const { db, source } = await setUp(
    t,
    `CREATE TABLE big (id int PRIMARY KEY, at int);
     INSERT INTO big SELECT g, 2 * g FROM generate_series(1, 100000) g; ANALYZE big`,
    { [ORDER]: 'at', 'snapshot.scan.order.nulls': 'first' },
  );
  source.pause();
  await source.start();
  const { advice } = source.task.report().snapshot;
  assert.equal(advice.length, 3);
  assert.match(advice[0], /^No index serves the order of public\.big.* 100000 or so rows/);
  assert.match(advice[1], /"at" of public\.big may be NULL/);
  assert.match(advice[2], /lacks REPLICA IDENTITY FULL/);
  for (const sentence of advice) assert.ok(source.log.messages('warn').includes(sentence));

  source.onBatch = ({ records }) => records.length > 0 && source.pause();
  source.resume();
  await source.until(() => source.records.length > 0);
  assert.equal(source.task.report().phase, 'snapshot');
  assert.deepEqual(tableReport(source, 'public.big'), {
    table: 'public.big',
    state: 'reading',
    orderColumns: ['at'],
    rowsDone: source.records.length,
    estimatedRows: 100000,
    sortValue: String(2 * source.records.length),
    ifInterrupted: 'convergent',
    notExactBecause: 'its replica identity is not FULL',
  });
  await source.stop();

  await db.query(/CREATE INDEX .*/.exec(advice[0])[0].replace('CONCURRENTLY', ''));
  await db.query(/ALTER TABLE .*/.exec(advice[2])[0]);
  source.pause();
  await source.start();
  assert.deepEqual(source.task.report().snapshot.advice, [advice[1]]);
});
