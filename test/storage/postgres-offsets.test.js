// The fixture holds offsets as version 0.1 stores them. What only a live server knows, such as an LSN, is a <name>.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { parseOffset } from '#src/storage/offset-codec.js';
import { drain } from '../postgres/stream/helpers.js';
import { setUp } from '../postgres/support.js';

const lines = readFileSync(new URL('fixtures/0.1/postgres-offsets.tsv', import.meta.url), 'utf8')
  .trimEnd()
  .split('\n');
const STORED = new Map(lines.map((line) => line.split('\t')));

/** In the order of `at`, the rows are a5 b5 a4 b4 and so on. */
const table = (name, shift) => `CREATE TABLE ${name} (id int PRIMARY KEY, at int, note text);
  ALTER TABLE ${name} REPLICA IDENTITY FULL, ALTER note SET STORAGE EXTERNAL;
  INSERT INTO ${name} SELECT n, (6 - n) * 10 + ${shift}, repeat('x', 3000) FROM generate_series(1, 5) n;`;
const SCHEMA = `${table('a', 0)} ${table('b', 5)} CREATE TABLE signals (id text PRIMARY KEY, type text, data text);
  CREATE PUBLICATION dbz_publication FOR ALL TABLES`;
const CONFIG = {
  'snapshot.scan.order.columns': 'at',
  'table.include.list': 'public.a,public.b',
  'signal.data.collection': 'public.signals',
};

/** The digest by which 0.1 knows that a table is still the same. */
async function factsOf(db, name) {
  const { rows } = await db.query(
    `SELECT c.oid, concat(relfilenode, ';1:0,2:0,3:100;', p.oid) AS incarnation FROM pg_class c, pg_publication p
     WHERE c.oid = '${name}'::regclass`,
  );
  const [{ oid, incarnation }] = rows;
  const columns = Object.entries({ id: 23, at: 23, note: 25 }).map(([column, type]) => [
    column,
    [type, null, null],
    -1,
  ]);
  const shape = createHash('sha256').update(JSON.stringify(['public', name, ['id'], columns, incarnation]));
  return { [`${name}.oid`]: oid, [`${name}.shape`]: shape.digest('base64url').slice(0, 8) };
}

/** A connector that has not run, but whose slot holds the `transactions`, and which has the named offset. */
async function withStored(t, name, transactions, config = {}) {
  const { db, source } = await setUp(t, SCHEMA, { ...CONFIG, ...config });
  const slot = [source.config['slot.name']];
  const one = async (sql, values) => (await db.query(sql, values)).rows[0]?.value;
  const start = await one(`SELECT lsn - '0/0' AS value FROM pg_create_logical_replication_slot($1, 'pgoutput')`, slot);
  for (const sql of transactions) await db.query(sql);
  const { rows } = await db.query(
    `SELECT lsn - '0/0' AS lsn, xid, data FROM pg_logical_slot_peek_binary_changes($1, NULL, NULL,
       'proto_version', '1', 'publication_names', 'dbz_publication')`,
    slot,
  );
  const messages = (type) => rows.filter(({ data }) => data[0] === type.charCodeAt(0));
  const commit = messages('C').find(
    ({ xid }) => xid === rows.find(({ data }) => 'IU'.includes(data.toString('latin1', 0, 1))).xid,
  );
  const facts = {
    start,
    now: await one(`SELECT pg_current_wal_lsn() - '0/0' AS value`),
    'first.xid': commit.xid,
    'first.commit': commit.data.readBigUInt64BE(2),
    'first.end': commit.data.readBigUInt64BE(10),
    'second insert': messages('I')[1]?.lsn,
    ...(await factsOf(db, 'a')),
    ...(await factsOf(db, 'b')),
  };
  source.offset = parseOffset(STORED.get(name).replace(/<([\w. ]+)>/g, (_, fact) => facts[fact] ?? assert.fail(fact)));
  return { db, source };
}

const brief = (records) =>
  records.map(({ value: { op, source, after } }) => `${op}:${source.table}${after.id}`).join(' ');

const insert = (ids) => `INSERT INTO a SELECT unnest('{${ids}}'::int[])`;
// Only a snapshot that resumes exactly still sends this row, and in its old place.
const MOVE = 'UPDATE a SET at = 0 WHERE id = 2';

for (const [name, transactions, expected, config] of [
  ['a snapshot that has sent nothing', [MOVE], 'r:a5 r:a4 r:a3 r:a2 r:a1 r:b5 r:b4 r:b3 r:b2 r:b1 u:a2'],
  ['a sorted snapshot', [MOVE], 'r:a3 r:a2 r:a1 r:b5 r:b4 r:b3 r:b2 r:b1 u:a2'],
  ['a snapshot with a finished table', [MOVE], 'r:b4 r:b3 r:b2 r:b1 u:a2'],
  ['a merged snapshot', [MOVE], 'r:a3 r:b3 r:a2 r:b2 r:a1 r:b1 u:a2', { 'snapshot.scan.order.merge': 'true' }],
  ['a finished snapshot', [insert('6')], 'c:a6'],
  ['a skipped snapshot', [insert('6')], 'c:a6'],
  ['a commit', [insert('6,7'), insert('8')], 'c:a8'],
  ['a commit after a failover', [insert('6,7'), insert('8')], 'c:a8'],
  ['the middle of a transaction', [insert('6,7,8'), insert('9')], 'c:a8 c:a9'],
  ['an incremental snapshot', [insert('6')], 'r:b3 r:b4 r:b5'],
  ['a blocking snapshot that is due', [insert('6')], 'r:b5 r:b4 r:b3 r:b2 r:b1'],
]) {
  test(`the Postgres source goes on from ${name}`, async (t) => {
    const { db, source } = await withStored(t, name, transactions, config);
    await source.start();
    assert.equal(brief(await source.take(expected.split(' ').length)), expected);
    assert.deepEqual(await drain(db, source), []);
  });
}

test('the Postgres source still reads large values again after a resumed snapshot', async (t) => {
  const { source } = await withStored(t, 'a resumed snapshot', ['ALTER TABLE a REPLICA IDENTITY DEFAULT', MOVE]);
  const [{ value }] = await (await source.start()).take(1);
  assert.equal(value.after.note, 'x'.repeat(3000));
});

for (const [name, member] of [
  ['the middle of a transaction', 'penstock'],
  ['an incremental snapshot', 'penstock_signals'],
  ['a commit after a failover', 'penstock_timeline'],
]) {
  test(`a later version of ${member} is refused`, async (t) => {
    const { source } = await withStored(t, name, [insert('6,7,8')]);
    source.offset = { ...source.offset, [member]: source.offset[member].replace('v1;', 'v2;') };
    const error = await source.start().then(
      () => source.failure(),
      (refusal) => refusal,
    );
    assert.match(error.message, new RegExp(`"${member}" of the offset is from a later version of Penstock.*Upgrade`));
  });
}
