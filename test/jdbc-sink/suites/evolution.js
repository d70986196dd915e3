import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Decimal, schemas } from 'penstock/api';
import { uniqueName } from '../../support/servers.js';
import { newGroup } from '../support/group.js';
import { changeEventsOf, debezium, ITEM, optional, recordsOf, required } from '../support/records.js';
import { DEBEZIUM, startSink } from '../support/sink.js';

const EVOLVING = { 'schema.evolution': 'basic' };
const ID = { id: ITEM.id };
const TEXT = optional('string');
const STAMP = debezium('int64', 'time.MicroTimestamp');
const decimal = (scale) => schemas.decimal(scale, { optional: true });
const avro = (type) => optional('int64', { parameters: new Map([['avro.logical.type', type]]) });

/** A column's type on Postgres and on MySQL, a field, a value that the column would change, and its right text. */
const MISFITS = [
  ['date', 'date', STAMP, 3_600_000_001n, '1970-01-01 01:00:00.000001'],
  ['timestamp(0)', 'datetime', avro('timestamp-micros'), 1_500_001n, '1970-01-01 00:00:01.500001'],
  ['time(3)', 'time(3)', debezium('int64', 'time.MicroTime'), 1n, '00:00:00.000001'],
  ['real', 'float', optional('float64'), 0.1 + 0.2, '0.30000000000000004'],
  ['float8', 'double', optional('int64'), 2n ** 53n + 1n, '9007199254740993'],
  ['int', 'int', decimal(2), new Decimal(1275n, 2), '12.75'],
  ['smallint', 'tinyint', optional('int64'), 2n ** 40n, '1099511627776'],
  ['numeric(5,1)', 'decimal(5,1)', decimal(3), new Decimal(-1001n, 3), '-1.001'],
  ['int', 'int', TEXT, '007', '007'],
  ['varchar(3)', 'varchar(3)', TEXT, 'abc  ', 'abc  '],
  ['char(9)', 'char(9)', TEXT, 'abc ', 'abc '],
  ['name', 'tinytext', TEXT, 'é'.repeat(130), 'é'.repeat(130)],
  ['text[]', null, TEXT, '****', '****'],
  ['inet', null, TEXT, '****', '****'],
  [null, 'binary(3)', optional('bytes'), Buffer.from('a'), 'a'],
  [null, 'double', optional('float64'), Number.NaN, 'NaN'],
  [null, 'date', debezium('int32', 'time.Date'), 2_146_033_979, 'infinity'],
  ['timestamp', 'datetime(6)', debezium('int64', 'time.NanoTimestamp'), 1n, '1970-01-01 00:00:00.000000001'],
  ['numeric(4,1)[]', null, schemas.array(decimal(2), { optional: true }), [new Decimal(125n, 2)], '{1.25}'],
];

export function evolution(db) {
  const all = (table, columns = '*') => db.rows(`SELECT ${columns} FROM ${table} ORDER BY 1`);

  /** Sends one row under each set of fields in turn, and gives the task once it has read them. */
  async function copy(t, table, versions, settings = EVOLVING) {
    const group = newGroup(t, db, { [table]: 1 }, settings);
    for (const [id, [fields, row]] of versions.entries()) {
      group.append(changeEventsOf(table, { ...ID, ...fields }).event('c', { id, ...row }));
    }
    const sink = await group.join();
    await sink.drain();
    return sink;
  }

  test('a value that its column would change is refused with SQL that makes it fit', async (t) => {
    for (const [postgres, mysql, schema, value, text] of MISFITS) {
      const [type, table] = [db.isPostgres ? postgres : mysql, uniqueName('misfit')];
      if (type === null) continue;
      await db.rows(`CREATE TABLE ${table} (id int PRIMARY KEY, v ${type})`);
      const sink = await copy(t, table, [[{ v: schema }, { v: value }]], {});
      assert.deepEqual([sink.held.get(`${table}-0`)?.code, await all(table)], ['JDBC_VALUE_DOES_NOT_FIT', []], type);
      await sink.mend();
      assert.deepEqual(await all(table, 'v'), [[text]], type);
      await sink.task.stop();
    }
  });

  test('a long number in JSON keeps its digits', async (t) => {
    const doc = '{"n": 0.12345678901234567890123}';
    const sink = await copy(t, 'documents', [[{ doc: debezium('string', 'data.Json') }, { doc }]]);
    if (sink.held.size > 0) await sink.mend();
    assert.deepEqual(await all('documents'), [['0', doc]]);
  });

  test('a row with no key is still found after its columns have had to become text', async (t) => {
    const group = newGroup(t, db, { respelt: 1 }, EVOLVING);
    const instant = debezium('string', 'time.ZonedTimestamp');
    const fields = {
      ...ID,
      f: optional('float32'),
      d: optional('float64'),
      at: STAMP,
      z: instant,
      doc: debezium('string', 'data.Json'),
    };
    const { event } = changeEventsOf('respelt', fields, []);
    const plain = {
      id: 1,
      f: Math.fround(-3.4e38),
      d: 1e21,
      at: 10_000_000n,
      z: '2020-01-01T00:00:10.5Z',
      doc: '{"b":1,"a":2}',
    };
    const odd = {
      id: 2,
      f: Number.NaN,
      d: Number.NaN,
      at: -(2n ** 63n),
      z: 'infinity',
      doc: '[0.12345678901234567890123]',
    };
    group.append([event('c', plain), event('c', odd), event('d', plain), event('u', { id: 3 }, odd)]);
    const sink = await group.join();
    await sink.drain();
    while (sink.held.size > 0) await sink.mend();
    assert.deepEqual([await all('respelt', 'id'), sink.task.report().rowsNotFound], [[['3']], 0]);
  });

  test('a change of the destination is seen before the next write', async (t) => {
    await db.rows('CREATE TABLE retyped (id int PRIMARY KEY, note int)');
    const { flat } = recordsOf('retyped', ITEM);
    const sink = await startSink(t, db, DEBEZIUM);
    await sink.put(flat({ id: 1, note: '1' }));
    await db.rows(`ALTER TABLE retyped ${db.isPostgres ? 'ALTER note TYPE' : 'MODIFY note'} text`);
    await sink.put(flat({ id: 2, note: '007' }));
    await db.rows(
      `ALTER TABLE retyped ${db.isPostgres ? 'ALTER note TYPE numeric(3,1) USING note::numeric' : 'MODIFY note decimal(3,1)'}`,
    );
    await sink.put(flat({ id: 3, note: '0.25' }));
    assert.deepEqual([await all('retyped', 'id'), sink.refused.length], [[['1'], ['2']], 1]);
  });

  test('columns follow wider types, other kinds of type and a dropped NOT NULL', async (t) => {
    const before = { a: debezium('int32', 'time.Date'), b: optional('float32'), c: optional('int16'), d: TEXT };
    const after = { a: STAMP, b: optional('float64'), c: decimal(2), d: optional('int32') };
    const sink = await copy(t, 'widened', [
      [
        { ...before, e: required('int32'), f: optional('int32') },
        { a: 1, b: 0.5, c: 3, d: '4', e: 5, f: 6 },
      ],
      [
        { ...after, e: optional('int32'), f: TEXT },
        { a: 1n, b: 0.1, c: new Decimal(1275n, 2), d: 5, f: '007' },
      ],
    ]);
    assert.deepEqual([...sink.held.values()], []);
    assert.deepEqual(await all('widened', 'id, a, b, c, d + 1, e, f'), [
      ['0', `1970-01-02 00:00:00${db.isPostgres ? '' : '.000000'}`, '0.5', db.isPostgres ? '3' : '3.00', '5', '5', '6'],
      ['1', '1970-01-01 00:00:00.000001', '0.1', '12.75', '6', null, '007'],
    ]);
  });

  test("an enum gets its source's new labels, and no value is taken for another label", async (t) => {
    if (db.isPostgres) await db.rows("CREATE TYPE shade AS ENUM ('red', 'it''s')");
    await db.rows(`CREATE TABLE shaded (id int PRIMARY KEY, v ${db.isPostgres ? 'shade' : "enum('red','it''s')"})`);
    const labels = ["it's", '1', 'a\\b'];
    const fields = { v: debezium('string', 'data.Enum') };
    await copy(
      t,
      'shaded',
      labels.map((v) => [fields, { v }]),
    );
    assert.deepEqual(
      (await all('shaded')).map(([, v]) => v),
      labels,
    );
  });

  test('a type that the stored values cannot take is refused with SQL', async (t) => {
    const sink = await copy(t, 'converted', [
      [{ v: TEXT }, { v: 'abc' }],
      [{ v: optional('int32') }, { v: 3 }],
    ]);
    assert.match(sink.held.get('converted-0').message, /changed the type of its column v.*send the table again/);
    assert.deepEqual(await all('converted'), [['0', 'abc']]);
    await sink.mend();
    assert.deepEqual((await all('converted'))[1], ['1', '3']);
  });

  test("columns follow renames and drops, and the destination's own are left alone", async (t) => {
    await db.rows(
      "CREATE TABLE reshaped (id int PRIMARY KEY, own varchar(9) DEFAULT 'own', a text, b int NOT NULL, c text)",
    );
    await copy(t, 'reshaped', [
      [
        { a: TEXT, b: required('int32'), c: TEXT },
        { a: 'a0', b: 0, c: 'c0' },
      ],
      [
        { x: TEXT, b: required('int32'), c: TEXT },
        { x: 'a1', b: 1, c: 'c1' },
      ],
      [
        { x: TEXT, z: TEXT },
        { x: 'a2', z: 'c2' },
      ],
    ]);
    const rows = [0, 1, 2].map((id) => [`${id}`, 'own', `a${id}`, `c${id}`]);
    assert.deepEqual([await all('reshaped'), await all('reshaped', 'id, own, x, z')], [rows, rows]);
  });

  test('without schema evolution, or where a rename would be a guess, a person gets the SQL', async (t) => {
    await db.rows('CREATE TABLE tended (id int PRIMARY KEY, a text, b int NOT NULL)');
    const first = [
      { a: TEXT, b: required('int32') },
      { a: 'a', b: 1 },
    ];
    const sink = await copy(t, 'tended', [first, [{ x: TEXT }, { x: 'x' }]], {});
    assert.match(sink.held.get('tended-0').sql, /RENAME COLUMN .a. TO .x./);
    await sink.mend();
    assert.match(sink.held.get('tended-0').message, /column b .* is NOT NULL/);
    await sink.mend();
    assert.deepEqual(await all('tended', 'x, b'), [
      ['a', '1'],
      ['x', null],
    ]);
    const guess = await copy(t, 'guessed', [
      [{ a: TEXT, b: TEXT }, {}],
      [{ c: TEXT }, {}],
    ]);
    assert.match(guess.held.get('guessed-0').message, /do not say which one it was/);
  });

  test("old rows get a new column's constant default, and never Debezium's stand-in for a function", async (t) => {
    const added = {
      at: debezium('string', 'time.ZonedTimestamp', { optional: false, defaultValue: '1970-01-01T00:00:00.000000Z' }),
      uid: debezium('string', 'data.Uuid', { optional: false, defaultValue: '00000000-0000-0000-0000-000000000000' }),
      serial: required('int64', { defaultValue: 0n }),
      later: optional('int32', { defaultValue: 4 }),
      size: required('int32', { defaultValue: 5 }),
    };
    const sink = await copy(t, 'defaulted', [
      [{}, {}],
      [added, { at: '2024-01-01T00:00:00Z', uid: '0f8fad5b-d9cb-469f-a165-70867728950e', serial: 2n, size: 6 }],
    ]);
    assert.deepEqual((await all('defaulted'))[0], ['0', null, null, null, null, '5']);
    assert.match(sink.log.messages('warn').join(), /column at was added have NULL there until they are sent again/);
  });

  test('records from before a change of columns, late or repeated, do not undo it', async (t) => {
    const group = newGroup(t, db, { lagging: 2 }, EVOLVING);
    const old = changeEventsOf('lagging', { ...ID, a: TEXT, gone: optional('int32') });
    const early = old.event('c', { id: 0, a: 'early', gone: 1 });
    group.append(early, 0);
    group.append(old.event('c', { id: 1, a: 'late', gone: 1 }), 1);
    const renamed = changeEventsOf('lagging', { ...ID, b: TEXT, fresh: optional('boolean') });
    group.append([renamed.event('c', { id: 2, b: 'new' }), ...old.repeat([early])], 0);
    await (await group.join([group.partitions[0]])).drain();
    await (await group.join([group.partitions[1]])).drain();
    assert.deepEqual(
      await all('lagging', 'id, b, fresh'),
      ['early', 'late', 'new'].map((text, id) => [`${id}`, text, null]),
    );
    assert.equal((await all('lagging'))[0].length, 3);
  });

  test('the key follows its source, to another column and to none', async (t) => {
    const group = newGroup(t, db, { rekeyed: 1 }, EVOLVING);
    const fields = { ...ID, code: required('string') };
    const [byId, byCode, byNothing] = [['id'], ['code'], []].map((keys) => changeEventsOf('rekeyed', fields, keys));
    group.append([
      byId.event('c', { id: 1, code: 'a' }),
      byCode.event('c', { id: 1, code: 'b' }),
      byCode.event('u', { id: 2, code: 'a' }),
      byNothing.event('c', { id: 3, code: 'a' }),
    ]);
    await (await group.join()).drain();
    assert.deepEqual((await all('rekeyed')).map(String), ['1,b', '2,a', '3,a']);
  });

  test('foreign keys do not stop change events, and a delete does not cascade', async (t) => {
    await db.rows('CREATE TABLE mothers (id int PRIMARY KEY, note text)');
    await db.rows(
      'CREATE TABLE kids (id int PRIMARY KEY, note text, FOREIGN KEY (id) REFERENCES mothers (id) ON DELETE CASCADE)',
    );
    const [mothers, kids] = [changeEventsOf('mothers', ITEM), changeEventsOf('kids', ITEM)];
    const sink = await startSink(t, db, DEBEZIUM);
    const again = [
      mothers.event('c', { id: 1 }),
      mothers.event('d', { id: 1 }),
      mothers.tombstone(1),
      mothers.event('t'),
    ];
    await sink.put(kids.event('c', { id: 1 }), ...again);
    assert.deepEqual([await all('kids', 'id'), sink.refused], [[['1']], []]);
    const strict = await startSink(t, db, DEBEZIUM, { 'triggers.enabled': 'true' });
    await strict.put(kids.event('c', { id: 2 }));
    assert.match(strict.refused[0].message, /foreign key/);
  });
}
