import assert from 'node:assert/strict';
import { test } from 'node:test';
import { postgresConnector } from '#connectors/postgres/connector.js';
import { eventually } from '../../support/servers.js';
import { createSource, setUp, slotOf } from '../support.js';
import {
  assertReplays,
  catchUp,
  column,
  ids,
  interrupt,
  markers,
  ORDER,
  reads,
  runUntil,
  snapshot,
} from './support.js';

const SMALL = `CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b');`;
const LARGE = 'CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT g, -g FROM generate_series(1, 3000) g;';
const BY_FLAGS = 'snapshot.mode.configuration.based';

const ops = (source) => source.records.flatMap(({ value }) => (value?.after ? [value.op + value.after.id] : []));

test('each mode reads and streams what it says, over two runs', async (t) => {
  const { db } = await setUp(t, SMALL);
  const cases = [
    [{ 'snapshot.mode': 'initial' }, ['r1', 'r2', 'c3']],
    [{ 'snapshot.mode': 'when_needed' }, ['r1', 'r2', 'c3']],
    [{ 'snapshot.mode': 'no_data' }, ['c3']],
    [{ 'snapshot.mode': 'never' }, ['c3']],
    [{ 'snapshot.mode': 'configuration_based', [`${BY_FLAGS}.start.stream`]: 'true' }, ['c3']],
    [{ 'snapshot.mode': 'always' }, ['r1', 'r2', 'r1', 'r2', 'r3', 'c3']],
    [
      {
        'snapshot.mode': 'configuration_based',
        [`${BY_FLAGS}.start.stream`]: 'true',
        [`${BY_FLAGS}.snapshot.data`]: 'true',
      },
      ['r1', 'r2', 'r1', 'r2', 'r3', 'c3'],
    ],
  ];
  for (const [config, expected] of cases) {
    const source = await createSource(t, db, config).start();
    await catchUp(db, source);
    await source.stop();
    await db.query('INSERT INTO t VALUES (3)');
    await source.start({ 'slot.drop.on.stop': 'true' });
    await catchUp(db, source);
    await source.stop();
    assert.deepEqual(ops(source), expected, JSON.stringify(config));
    await db.query('DELETE FROM t WHERE id = 3');
  }
});

test('initial_only makes no slot, starts again if it is interrupted, and then rests', async (t) => {
  const { db, source } = await setUp(t, LARGE, { 'snapshot.mode': 'initial_only', [ORDER]: 'v' });
  await interrupt(source, 1);
  const sent = source.records.length;
  await snapshot(source);
  assert.deepEqual([source.records[sent].value.op, source.records.length], ['t', sent + 1 + 3000]);
  assert.match(source.log.messages('warn').join(), /unfinished snapshot starts again/);
  await source.restart();
  assert.deepEqual(source.task.report(), {
    phase: 'finished',
    snapshot: null,
    stream: null,
    tables: [{ table: 'public.t', topic: 'test.public.t' }],
    pendingTables: [],
    problems: [],
    requestedSnapshots: [],
  });
  assert.equal(await slotOf(db, source), undefined);
  assert.deepEqual(await column(db, 'SELECT pubname FROM pg_publication'), []);
});

test('tables go in the order of the include list, with the markers that Debezium gives', async (t) => {
  const { db } = await setUp(
    t,
    `CREATE TABLE z (id int PRIMARY KEY); CREATE TABLE a (id int REFERENCES z); CREATE TABLE e (); CREATE TABLE m (id int);
     INSERT INTO z VALUES (1); INSERT INTO a VALUES (1); INSERT INTO m VALUES (1), (2), (3)`,
  );
  const middle = ['m:true', 'm:last_in_data_collection'];
  const cases = [
    ['z,a', ['z:first', 'a:last']],
    ['z', ['z:last']],
    ['m,z,a,e', ['m:first', ...middle, 'z:last_in_data_collection', 'a:last']],
    ['e,m,z', ['m:first_in_data_collection', ...middle, 'z:last']],
    ['z,[a-m]', ['z:first', 'a:last_in_data_collection', 'm:first_in_data_collection', 'm:true', 'm:last']],
    ['e', []],
  ];
  for (const [tables, expected] of cases) {
    const list = tables.replace(/^|,/g, '$&public.');
    const source = await snapshot(createSource(t, db, { 'snapshot.mode': 'initial_only', 'table.include.list': list }));
    assert.deepEqual(markers(source.records), expected, tables);
    await source.stop();
  }
});

test("offsets have Debezium's shape, and an unfinished one is stored before the first row", async (t) => {
  const { db, source } = await setUp(t, LARGE);
  source.autoStore = false;
  await snapshot(source);
  const [opening] = source.batches;
  const { lsn, txId, ts_usec, penstock_catalog, penstock_tables } = opening.offset;
  const shape = (done) => ({
    lsn,
    txId,
    ts_usec,
    snapshot: 'INITIAL',
    last_snapshot_record: done,
    snapshot_completed: done,
    penstock_catalog,
    penstock_tables,
  });
  const end = source.batches.findIndex(({ offset }) => offset.snapshot_completed);

  assert.deepEqual([opening.records, opening.storeNow], [[], true]);
  for (const {
    offset: { penstock, ...rest },
  } of source.batches.slice(0, end)) {
    assert.deepEqual([rest, typeof penstock], [shape(false), 'string']);
  }
  assert.deepEqual([source.batches[end].offset, source.batches[end].storeNow], [shape(true), true]);
  assert.deepEqual(markers(source.batches[end].records), ['t:last']);
  assert.equal((await slotOf(db, source)).confirmed, lsn);
  assert.deepEqual([source.records[0].value.source.lsn, source.records[0].value.source.txId], [lsn, txId].map(Number));
});

for (const slot of ['a new slot', 'a slot that was there']) {
  test(`under writes, the stream of ${slot} takes over with no gap and no overlap`, async (t) => {
    const { db, source } = await setUp(t, `${LARGE} ALTER TABLE t REPLICA IDENTITY FULL`, { [ORDER]: 'v' });
    if (slot !== 'a new slot') {
      await db.query('CREATE PUBLICATION dbz_publication FOR ALL TABLES');
      await db.query(`SELECT pg_create_logical_replication_slot($1, 'pgoutput')`, [source.config['slot.name']]);
    }
    let isRead = false;
    const write = async () => {
      for (let n = 1; !isRead; n++) {
        await db.query(`UPDATE t SET v = -v WHERE id = ${(n * 7) % 3000}; INSERT INTO t VALUES (${3000 + n}, ${n});
          DELETE FROM t WHERE id = ${(n * 13) % 3000}`);
      }
    };
    await Promise.all([
      write(),
      snapshot(source).finally(() => {
        isRead = true;
      }),
    ]);
    await catchUp(db, source);
    await assertReplays(db, source, 't', { strict: true });
    const count = reads(source).length;
    assert.deepEqual(source.records.slice(0, count), reads(source));
    assert.ok(source.records.length > count + 1);
  });
}

test("Debezium's unfinished snapshot starts again, and rows that it sent still get their deletes", async (t) => {
  const { db, source } = await setUp(t, LARGE);
  await interrupt(source, 1);
  const { penstock: _, ...offset } = source.offset;
  source.offset = offset;
  await db.query('DELETE FROM t WHERE id = 1');
  await assert.rejects(source.start({ 'snapshot.mode': 'no_data' }), /unfinished snapshot/);
  await snapshot(source, { 'snapshot.mode': 'initial' });
  await catchUp(db, source);
  await assertReplays(db, source, 't');
  assert.equal(ids(reads(source)).filter((id) => id === 2).length, 2);
});

test('when_needed takes a new snapshot of a server that has gone back to before the offset', async (t) => {
  const { db, source } = await setUp(t, SMALL, { 'snapshot.mode': 'when_needed' });
  await snapshot(source);
  await source.stop();
  source.offset = { lsn: 2n ** 60n };
  await snapshot(source);
  await db.query('INSERT INTO t VALUES (3)');
  await catchUp(db, source);
  assert.deepEqual(ops(source), ['r1', 'r2', 'r1', 'r2', 'c3']);
});

test('a task that waited for the slot starts from the offset that its last owner left', async (t) => {
  const { db, source } = await setUp(t, SMALL);
  await source.start();
  await catchUp(db, source);
  const heir = createSource(t, db, source.config);
  heir.contextExtras = { storedOffset: async () => source.offset };
  const starting = heir.start();
  await eventually(() => assert.match(heir.log.messages('warn').join(), /Waiting for it/));
  await db.query('INSERT INTO t VALUES (3)');
  await catchUp(db, source);
  await source.stop();
  await starting;
  await db.query('INSERT INTO t VALUES (4)');
  await catchUp(db, heir);
  assert.deepEqual(ops(heir), ['c4']);
});

test('a select override is run as written, and refused if its result does not fit the table', async (t) => {
  const { db } = await setUp(t, SMALL);
  const overridden = (select) =>
    createSource(t, db, {
      'snapshot.mode': 'initial_only',
      'snapshot.select.statement.overrides': '"public"."t"',
      'snapshot.select.statement.overrides."public"."t"': select,
    });
  const source = await snapshot(overridden("SELECT upper(v) AS v, id FROM t WHERE v LIKE 'b%';"));
  assert.deepEqual(
    source.records.map(({ value }) => value.after),
    [{ id: 2, v: 'B' }],
  );
  for (const [select, pattern] of [
    ['SELECT v FROM t', /public\.t .* lacks the key column id/],
    ['SELECT *, 1 AS extra FROM t', /returns extra, which is not a column/],
    ['SELECT v AS id FROM t', /returns id as another type/],
    ['SELEC 1', /failed to read public\.t: syntax error/],
    ['DELETE FROM t RETURNING *', /read-only transaction/],
  ]) {
    assert.match((await (await overridden(select).start()).failure()).message, pattern);
  }
});

test('unsorted tables are read in parallel, all in one MVCC snapshot', async (t) => {
  const names = ['a', 'b', 'c', 'd', 's'];
  const create = names.map((name) => `${LARGE} ALTER TABLE t REPLICA IDENTITY FULL; ALTER TABLE t RENAME TO ${name};`);
  const { db, source } = await setUp(t, create.join(''), { 'snapshot.max.threads': '3', [`${ORDER}.public.s`]: 'v' });
  source.pause();
  await source.start();
  const inView = `SELECT count(*)::int FROM pg_locks l JOIN pg_stat_activity USING (pid)
    WHERE relation = 'a'::regclass AND datname = current_database() AND application_name = 'Penstock'`;
  assert.deepEqual(await column(db, inView), [3]);
  for (const name of names) await db.query(`UPDATE ${name} SET v = 0 WHERE id > 2990`);
  source.resume();
  await catchUp(db, source);

  for (const name of names) await assertReplays(db, source, name, { strict: true });
  assert.deepEqual(reads(source).slice(-3000), reads(source, 's'));
  const counts = {};
  for (const { value } of reads(source)) counts[value.source.snapshot] = (counts[value.source.snapshot] ?? 0) + 1;
  assert.deepEqual(counts, { first: 1, first_in_data_collection: 4, true: 14990, last_in_data_collection: 4, last: 1 });
  assert.deepEqual(await column(db, inView), [0]);
});

test('wide rows come in batches that are bounded in bytes', async (t) => {
  const { source } = await setUp(
    t,
    `CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT g, repeat('x', 500000) FROM generate_series(1, 20) g`,
  );
  await snapshot(source);
  assert.equal(source.records.length, 20);
  assert.equal(Math.max(...source.batches.map(({ records }) => records.length)), 1);
});

test('handing back names what Debezium would do differently', async (t) => {
  const { db, source } = await setUp(t, LARGE);
  const risks = (changes = {}, config = { ...source.config, ...changes }) =>
    postgresConnector
      .handBackRisks(config, [{ partition: source.partition, offset: source.offset }])
      .filter((risk) => typeof risk === 'string')
      .join('\n');
  await interrupt(source, 1);
  assert.match(risks(), /^The snapshot is unfinished\.[^\n]*$/);
  await runUntil(source, ({ offset }) => offset.snapshot_completed);
  assert.match(risks(), /^The stream is still catching up[^\n]*$/);
  await source.start();
  await catchUp(db, source);
  await source.stop();
  assert.equal(risks(), '');
  assert.match(risks({ [`debezium.${ORDER}`]: 'v' }), /^Debezium ignores debezium\.snapshot\.scan\.order\.columns, so/);
  assert.match(
    risks({ 'table.whitelist': 'public.t' }),
    /ignores table\.whitelist\. Rename it to table\.include\.list/,
  );
  assert.match(risks({ 'snapshot.mode': 'never' }), /refuses snapshot\.mode=never/);
  const { 'plugin.name': _, ...withoutPlugin } = source.config;
  assert.match(risks({}, withoutPlugin), /Set plugin\.name=pgoutput/);

  const modes = ['initial', 'when_needed', 'no_data', 'initial_only', 'always'];
  const exact = modes.filter((mode) => postgresConnector.resumesExactly({ ...source.config, 'snapshot.mode': mode }));
  assert.deepEqual(exact, ['initial', 'when_needed', 'no_data']);
});
