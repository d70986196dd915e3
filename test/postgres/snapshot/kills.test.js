import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { eventually } from '../../support/servers.js';
import { createSource, setUp } from '../support.js';
import { assertReplays, catchUp, essence, ORDER, runUntil, snapshot } from './support.js';

const SEED = Number(process.env.PENSTOCK_TEST_SEED ?? 20_260_101);
const RUNS = Number(process.env.PENSTOCK_TEST_RUNS ?? 3);
const TABLES = ['a', 'b', 'c'];
const ROWS = 80;
const DROP_SLOTS =
  'SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()';

// The large values lie out of line, so updates that leave them alone do not send them.
const create = (identity) =>
  TABLES.map(
    (name) => `DROP TABLE IF EXISTS ${name}; CREATE TABLE ${name} (id int PRIMARY KEY, at int, large text);
      ALTER TABLE ${name} ALTER large SET STORAGE EXTERNAL, REPLICA IDENTITY ${identity};
      INSERT INTO ${name} SELECT g, nullif(g * 37 % 20, 0), repeat(md5(g::text), 250) FROM generate_series(1, ${ROWS}) g;`,
  ).join('');

const name = fc.constantFrom(...TABLES);
const between = (min, max) => fc.noBias(fc.integer({ min, max }));
const id = between(1, ROWS + 10);
const at = fc.option(between(-2, 22), { nil: 'NULL' });
const sql = (parts, ...values) => fc.tuple(...values).map((drawn) => String.raw(parts, ...drawn));

/** Without FULL identity Postgres never sends the large value of a row whose key changes, so a new one is written. */
const write = (identity) =>
  fc.oneof(
    sql`UPDATE ${name} SET at = ${at} WHERE id = ${id}`,
    sql`UPDATE ${name} SET at = 20 - at WHERE id % 7 = ${between(0, 6)}`,
    sql`UPDATE ${name} SET large = repeat('${id}', 3000) WHERE id = ${id}`,
    sql`DELETE FROM ${name} WHERE id = ${id}`,
    sql`INSERT INTO ${name} VALUES (${id}, ${at}, repeat('new', 2000)) ON CONFLICT DO NOTHING`,
    fc.tuple(name, id, id).map(
      ([table, from, to]) => `UPDATE ${table} SET id = ${to}${identity === 'FULL' ? '' : ", large = large || '.'"}
        WHERE id = ${from} AND NOT EXISTS (SELECT FROM ${table} WHERE id = ${to})`,
    ),
  );

function history(identity) {
  const transactions = fc.array(fc.array(write(identity), { minLength: 1, maxLength: 3 }), {
    minLength: 2,
    maxLength: 6,
  });
  return fc.record({
    config: fc.record({
      'snapshot.scan.order.merge': fc.constantFrom('true', 'false'),
      'snapshot.scan.order.nulls': fc.constantFrom('first', 'last'),
      [`${ORDER}.public.b`]: fc.constantFrom('at', 'at,id', ''),
    }),
    kills: fc.array(
      // `unstored` batches reach Kafka without their offsets. `during` races the next start.
      fc.record({ rows: between(1, 90), unstored: between(0, 2), before: transactions, during: transactions }),
      { minLength: 4, maxLength: 7 },
    ),
  });
}

async function runAll(db, transactions) {
  for (const statements of transactions) await db.query(statements.join(';'));
}

/** Kills the task as `kills` say, until they run out or the snapshot is stored as finished. */
async function suffer(db, source, kills, { exactlyOnce }) {
  for (const [attempt, { rows, unstored, before, during }] of kills.entries()) {
    if (attempt > 0) await runAll(db, before);
    const target = source.records.length + rows;
    const isLast = ({ end, offset }) => offset.snapshot_completed || end >= target;
    const racing = attempt > 0 ? runAll(db, during) : null;
    const [last] = await Promise.all([runUntil(source, isLast), racing]);
    if (last.offset.snapshot_completed) break;
    if (exactlyOnce) continue;
    const opening = source.batches.findLastIndex(({ storeNow }) => storeNow);
    source.offset = source.batches[Math.max(opening, source.batches.length - 1 - unstored)].offset;
  }
  await source.start();
  await catchUp(db, source);
}

function forAllHistories(t, identity, check) {
  return setUp(t).then(({ db }) => {
    const property = fc.asyncProperty(history(identity), async ({ config, kills }) => {
      await db.query(create(identity));
      try {
        await check(db, () => createSource(t, db, { [ORDER]: 'at', ...config }), kills);
      } finally {
        await Promise.all(db.sources.map((source) => source.crash()));
        await eventually(() => db.query(DROP_SLOTS));
      }
    });
    return fc.assert(property, { seed: SEED, numRuns: RUNS, endOnFailure: true });
  });
}

test('with FULL identity and exactly-once, kills and writes leave no trace in the topics', (t) =>
  forAllHistories(t, 'FULL', async (db, connector, kills) => {
    const [witness, source] = [connector(), connector()];
    for (const each of [witness, source]) each.contextExtras = { exactlyOnce: true };
    await snapshot(witness);
    await suffer(db, source, kills, { exactlyOnce: true });
    await catchUp(db, witness);
    assert.deepEqual(essence(source.records), essence(witness.records));
    for (const table of TABLES) await assertReplays(db, source, table, { strict: true });
  }));

for (const identity of ['DEFAULT', 'FULL']) {
  test(`with ${identity} identity and repeated batches, replaying the topics gives the tables`, (t) =>
    forAllHistories(t, identity, async (db, connector, kills) => {
      const source = connector();
      await suffer(db, source, kills, { exactlyOnce: false });
      for (const table of TABLES) await assertReplays(db, source, table);
    }));
}
