import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DEFAULTS, DEFAULTS_SETUP, defaultsTable } from '../../postgres/fixtures/defaults.js';
import { MODES } from '../../postgres/fixtures/modes.js';
import { CORE_SETUP, inBothPhases } from '../../postgres/fixtures/types.js';
import { assertSameRecords } from './comparison.js';
import { differential } from './harness.js';
import { everyType } from './type-scenarios.js';

const compare = differential();

test('every type, with the default settings', (t) => compare(t, everyType(MODES.default)));

test('every type, as text', (t) => compare(t, everyType(MODES.isostring)));

test('column defaults', (t) =>
  compare(t, inBothPhases(CORE_SETUP + DEFAULTS_SETUP, [defaultsTable('defaults', DEFAULTS)], 'DELETE FROM defaults')));

test('the life of a row', async (t) => {
  const records = await compare(t, {
    setup: `CREATE TABLE "Odd name" (a int, "B b" text, v text, PRIMARY KEY ("B b", a));
      INSERT INTO "Odd name" VALUES (1, 'k', 'v'), (2, 'k', NULL);
      CREATE TABLE keyless (a int, v text); ALTER TABLE keyless REPLICA IDENTITY FULL; INSERT INTO keyless VALUES (1, 'v')`,
    config: { 'skipped.operations': 'none' },
    steps: [
      `UPDATE "Odd name" SET v = 'w'; UPDATE "Odd name" SET a = 3 WHERE a = 1; DELETE FROM "Odd name" WHERE a = 2`,
      `UPDATE keyless SET v = 'w'; DELETE FROM keyless; TRUNCATE keyless`,
      `ALTER TABLE keyless ADD extra int; ALTER TABLE keyless ALTER extra SET DEFAULT 3; INSERT INTO keyless VALUES (9, 'last');
       SELECT pg_logical_emit_message(true, 'note', 'text')`,
    ],
  });

  await t.test('and the comparison sees any edit but that of a clock', () => {
    const topic = 'p.public.Odd_name';
    const edited = (index, edit) => {
      const penstock = structuredClone(records.penstock);
      edit(penstock[topic][index], penstock);
      assert.notDeepEqual(penstock, records.penstock);
      return () => assertSameRecords({ ...records, penstock });
    };
    const replacing = (part, from, to) => (record) => Object.assign(record, { [part]: record[part].replace(from, to) });
    const edits = [
      edited(0, replacing('key', '"a":1', '"a":1.0')),
      edited(0, replacing('value', '"v":"v"', '"v":"V"')),
      edited(0, replacing('value', '"snapshot":"first"', '"snapshot":"true"')),
      edited(2, replacing('value', /"lsn":\d/, '$&0')),
      edited(2, replacing('value', /"ts_ms":\d(?=\d+,"snapshot")/, '"ts_ms":9')),
      edited(2, replacing('value', /"ts_ns":\d(?=\d+\}\}$)/, '$&0')),
      edited(0, (record) => record.headers.reverse()),
      edited(0, (_, topics) => topics[topic].pop()),
      edited(0, (record, topics) => Object.assign(topics, { another: [record] })),
    ];
    for (const comparison of edits) assert.throws(comparison, /mismatches/);
    edited(2, replacing('value', /"ts_ns":\d(?=\d+\}\}$)/, '"ts_ns":9'))();
    const differences = [{ why: 'there is none', debezium: 'absent', penstock: 'text' }];
    assert.throws(() => assertSameRecords(records, { differences }), /did not occur: there is none/);
  });
});
