import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseLsn } from '#connectors/postgres/protocol/lsn.js';
import { eventually } from '../../support/servers.js';
import { openSession, slotOf, versionOf } from '../support.js';
import { brief, copyIds, drain, drainBriefly, ownServer, slotReaches, streaming, TABLE, walEnd } from './helpers.js';

// These hold writing transactions open.
const server = ownServer();
const start = (t, sql, config) => streaming(t, sql, config, { url: server.url });

/** All of a record but the worker's clock, the run's id, and the previous commit, which a restart may move up. */
function essence({ topic, keyText, value }) {
  const { source, transaction, before, after, message } = value ?? {};
  const rest = source ? [value.op, source.lsn, source.txId, transaction, before, after, message] : value;
  return JSON.stringify([topic, keyText, rest]);
}

/** The offset that Debezium stores with a record. */
function debeziumOffset({ value: { source, op } }, changes = {}) {
  const [previousCommit] = JSON.parse(source.sequence);
  const offset = {
    lsn: BigInt(source.lsn),
    lsn_proc: BigInt(source.lsn),
    lsn_commit: previousCommit && BigInt(previousCommit),
    lsn_events_processed: 1n,
    messageType: { c: 'INSERT', u: 'UPDATE', d: 'DELETE', t: 'TRUNCATE', m: 'MESSAGE' }[op],
    txId: BigInt(source.txId),
    ts_usec: BigInt(source.ts_us),
    ...changes,
  };
  return Object.fromEntries(Object.entries(offset).filter(([, member]) => member !== null));
}

/** Takes over from that offset, and returns the records up to the last one of the run before. */
async function takeOver(source, offset) {
  await source.stop();
  const last = essence(source.records.at(-1));
  source.offset = offset;
  await source.start();
  const records = await source.takeThrough((record) => essence(record) === last);
  return records.filter(({ key }) => !key?.prefix?.startsWith('fence'));
}

test("a commit gives an offset of Debezium's shape, and a clean restart repeats nothing", async (t) => {
  const { db, source } = await start(t, TABLE);
  await db.query('INSERT INTO t VALUES (1)');
  const [{ value }] = await source.take(1);
  const { offset } = await source.until(() => source.batches.find((batch) => batch.end === 1 && batch.endsTransaction));
  const { lsn } = offset;
  assert.ok(lsn > value.source.lsn);
  assert.deepEqual(offset, {
    lsn,
    lsn_proc: lsn,
    lsn_commit: lsn,
    messageType: 'COMMIT',
    txId: BigInt(value.source.txId),
    ts_usec: BigInt(value.source.ts_us),
    penstock_catalog: offset.penstock_catalog,
    penstock_tables: offset.penstock_tables,
  });
  assert.match(offset.penstock_tables, /^v1;/);
  await source.stop();
  await db.query('INSERT INTO t VALUES (2)');
  assert.equal(await drainBriefly(db, await source.start()), 'c2');
});

test('the slot follows the stored offset and never leads it, so a crash loses nothing', async (t) => {
  const { db, source } = await start(t, TABLE, { 'status.update.interval.ms': '20' });
  source.autoStore = false;
  await db.query('INSERT INTO t VALUES (1)');
  const [{ value }] = await source.take(1);
  const replyTime = async () => (await db.query('SELECT max(reply_time)::text FROM pg_stat_replication')).rows[0].max;
  for (let replies = 0; replies < 2; replies++) {
    const earlier = await replyTime();
    await eventually(async () => assert.notEqual(await replyTime(), earlier));
  }
  assert.ok((await slotOf(db, source)).confirmed <= value.source.lsn);

  await source.crash();
  assert.equal(await drainBriefly(db, await source.start()), 'c1');
  await source.store();
  await slotReaches(db, source, value.source.lsn + 1);
  const { confirmedLsn, lastCommitAt } = source.task.report().stream;
  assert.ok(parseLsn(confirmedLsn) > value.source.lsn && Date.parse(lastCommitAt) >= value.source.ts_ms);
});

for (const metadata of ['false', 'true']) {
  test(`a restart from any batch sends exactly the rest, with provide.transaction.metadata=${metadata}`, async (t) => {
    const { db, source } = await start(t, `${TABLE} CREATE TABLE other (id int PRIMARY KEY)`, {
      'provide.transaction.metadata': metadata,
      'table.exclude.list': 'public.other',
      'skipped.operations': 'none',
      'lsn.flush.mode': 'manual',
    });
    await source.stop();
    const slow = await openSession(t, db);
    await slow.query('BEGIN; INSERT INTO t SELECT generate_series(-600, -1)');
    await db.query(copyIds(1, 2200));
    await db.query(`SELECT pg_logical_emit_message(false, 'alone', '')`);
    await db.query(`UPDATE t SET id = id + 5000 WHERE id <= 400; SELECT pg_logical_emit_message(true, 'inside', '');
      INSERT INTO other SELECT generate_series(1, 4000); DELETE FROM t WHERE id = 401`);
    await slow.query(`UPDATE t SET v = repeat('x', 300) WHERE id < 0; COMMIT`);
    await db.query('TRUNCATE t, other; INSERT INTO t VALUES (0)');

    const isComplete = () => source.records.at(metadata === 'true' ? -2 : -1)?.keyText === '{"id":0}';
    await (await source.start()).until(isComplete);
    await source.stop();
    const expected = source.records.map(essence);
    const batches = source.batches.filter(({ offset, end }) => offset && end < expected.length);
    const messages = (await versionOf(db)) < 140_000 ? 0 : 2;
    assert.equal(expected.length, 2200 + 1200 + 2 + 1200 + 2 + messages + (metadata === 'true' ? 8 : 0));
    assert.ok(
      batches.some(({ offset }) => offset.lsn_events_processed > 1n),
      'an offset lies inside the COPY',
    );
    const lsnAt = (index) => BigInt(source.records[index].value.source.lsn);
    for (const { end, offset } of batches.filter((batch) => batch.offset.lsn_events_processed > 1n)) {
      if (end > 0 && end < 2200) assert.notEqual(lsnAt(end), offset.lsn, 'rows that share an LSN stay in one batch');
    }

    for (const batch of batches.reverse()) {
      source.rewindTo(batch);
      await (await source.start()).until(isComplete);
      await source.stop();
      assert.deepEqual(source.records.map(essence), expected);
    }
  });
}

test('batches end transactions only at commits, and every large transaction has its end', async (t) => {
  const { db, source } = await start(t, TABLE);
  await source.stop();
  for (const first of [1, 1501, 3001]) await db.query(copyIds(first, first + 1499));
  await source.start();
  await source.until(() => source.records.length === 4500 && source.batches.at(-1).endsTransaction);
  const ends = source.batches.filter((batch) => batch.endsTransaction && batch.end > 0).map((batch) => batch.end);
  assert.deepEqual([...new Set(ends)], [1500, 3000, 4500]);
});

test("takes over inside a COPY from Debezium's offset, and repeats the rows of one LSN if it has no count", async (t) => {
  const { db, source } = await start(t, TABLE, { 'lsn.flush.mode': 'manual' });
  await db.query(copyIds(1, 3000));
  const records = await drain(db, source);
  const stored = records[1499];
  const firstAtLsn = records.findIndex(({ value }) => value.source.lsn === stored.value.source.lsn);
  assert.ok(firstAtLsn < 1499);

  const counted = debeziumOffset(stored, { lsn_events_processed: BigInt(1500 - firstAtLsn) });
  assert.deepEqual((await takeOver(source, counted)).map(brief), records.slice(1500).map(brief));
  const uncounted = debeziumOffset(stored, { lsn_events_processed: null });
  assert.deepEqual((await takeOver(source, uncounted)).map(brief), records.slice(firstAtLsn).map(brief));
});

test("takes over from Debezium's offset at any record, with a transaction open across the switch", async (t) => {
  const { db, source } = await start(t, TABLE, { 'lsn.flush.mode': 'manual', 'skipped.operations': 'none' });
  if ((await versionOf(db)) < 140_000) return t.skip('needs Postgres 14');
  const slow = await openSession(t, db);
  await slow.query('BEGIN; INSERT INTO t VALUES (1)');
  await db.query('INSERT INTO t VALUES (2); INSERT INTO t VALUES (3)');
  await db.query(
    `UPDATE t SET id = 4 WHERE id = 3; SELECT pg_logical_emit_message(true, 'p', ''); INSERT INTO t VALUES (5)`,
  );
  await slow.query(`UPDATE t SET v = 'x' WHERE id = 1; COMMIT`);
  await db.query('INSERT INTO t VALUES (6); TRUNCATE t; INSERT INTO t VALUES (7)');
  const records = await drain(db, source);
  const all = records.map(brief);
  assert.equal(all.join(' '), 'c2 c3 d3 -3 c4 mp c5 c1 u1 c6 t c7');

  for (const [index, record] of records.entries()) {
    if (record.value === null) continue;
    // The three records of a key change share one offset, which vouches only for the first.
    const next = all[index] === 'c4' ? 3 : index + 1;
    const changes = all[index] === 'mp' ? { lsn_proc: BigInt(records[index - 1].value.source.lsn) } : {};
    assert.deepEqual((await takeOver(source, debeziumOffset(record, changes))).map(brief), all.slice(next), all[index]);
  }
});

test('our own position inside a transaction lapses when the offset is edited', async (t) => {
  const { db, source } = await start(t, TABLE, { 'lsn.flush.mode': 'manual' });
  await db.query(copyIds(1, 1500));
  await drain(db, source);
  const { offset } = source.batches.find((batch) => batch.offset?.messageType === 'INSERT');
  const rewound = { ...offset, lsn: offset.lsn_commit, lsn_proc: offset.lsn_commit, messageType: 'COMMIT' };
  assert.equal((await takeOver(source, rewound)).length, 1500);
});

test('an idle slot passes the writes of other databases with no heartbeat, and that is no loss', async (t) => {
  const { db, source } = await start(t, TABLE, { 'publication.autocreate.mode': 'filtered' });
  const elsewhere = await openSession(t, { connection: { ...db.connection, database: 'postgres' } });
  await elsewhere.query('CREATE TABLE noise AS SELECT generate_series(1, 50000)');
  await slotReaches(db, source, await walEnd(db));
  assert.deepEqual(source.records, []);

  await source.restart();
  await db.query('INSERT INTO t VALUES (1)');
  assert.equal(await drainBriefly(db, source), 'c1');
});

test('a slot that has moved on while a transaction was open still gives all of it', async (t) => {
  const { db, source } = await start(t, TABLE);
  const slow = await openSession(t, db);
  await slow.query('BEGIN; INSERT INTO t VALUES (1)');
  await db.query('INSERT INTO t VALUES (2)');
  await slotReaches(db, source, await walEnd(db));
  await source.restart();
  await slow.query('COMMIT');
  assert.equal(await drainBriefly(db, source), 'c2 c1');
});

test('lsn.flush.mode=manual leaves the slot where it is', async (t) => {
  const { db, source } = await start(t, TABLE, { 'lsn.flush.mode': 'manual' });
  const { confirmed } = await slotOf(db, source);
  await db.query('INSERT INTO t VALUES (1)');
  await drain(db, source);
  await source.stop();
  assert.equal((await slotOf(db, source)).confirmed, confirmed);
});

test("an offset beyond the server's WAL is refused, not waited for", async (t) => {
  const { db, source } = await start(t, TABLE);
  await source.stop();
  const lsn = (await walEnd(db)) + 2n ** 32n;
  source.offset = { lsn, lsn_proc: lsn, lsn_commit: lsn, messageType: 'COMMIT' };
  await assert.rejects(source.start(), /beyond the end of the server's WAL.*snapshot\.mode=when_needed/);
});
