import assert from 'node:assert/strict';
import { test } from 'node:test';
import { RetriableError } from 'penstock/api';
import { silentLog } from '../../support/servers.js';
import { startProxy } from '../../support/tcp-proxy.js';
import { ITEM, optional, recordsOf } from '../support/records.js';
import { CONFLUENT, configOf, connectorOf, startSink, UPSERT } from '../support/sink.js';

export function failures(db) {
  const all = (table, columns = '*') => db.rows(`SELECT ${columns} FROM ${table} ORDER BY 1`);

  test('each row that the database refuses is rejected alone, and the others are written once', async (t) => {
    await db.rows('CREATE TABLE picky (id int, note varchar(3) NOT NULL, size smallint CHECK (size > 0))');
    const { flat } = recordsOf('picky', { ...ITEM, size: optional('int32') });
    // Text that the server cannot even be sent.
    const unsendable = db.isPostgres ? 'a\0b' : 'x'.repeat(5_000_000);
    const bad = {
      3: { note: 'long' },
      4: { note: null },
      20: { size: 0 },
      31: { size: 70_000 },
      39: { note: unsendable },
    };
    const ids = Array.from({ length: 40 }, (_, id) => id);
    const sink = await startSink(t, db, CONFLUENT, { 'batch.size': '2' });
    await sink.put(...ids.map((id) => flat({ id, note: 'ok', size: 1, ...bad[id] })));
    assert.deepEqual(
      sink.refused.map(({ offset }) => `${offset}`),
      Object.keys(bad),
    );
    assert.match(sink.refused[0].message, /field note does not fit .*picky.*too long/);
    assert.deepEqual(
      (await all('picky', 'id')).map(Number),
      ids.filter((id) => !bad[id]),
    );
    assert.equal(sink.task.report().rowsRefused, 5);
  });

  test('when a refusal is not tolerated, nothing after it is written', async (t) => {
    await db.rows('CREATE TABLE halted (id int PRIMARY KEY, note date)');
    const { flat } = recordsOf('halted', ITEM);
    const settings = { ...UPSERT, 'trim.sensitive.log': 'true' };
    const sink = await startSink(t, db, CONFLUENT, settings, { reject: (_record, error) => Promise.reject(error) });
    await assert.rejects(
      sink.put(flat({ id: 1 }), flat({ id: 2, note: 'private' }), flat({ id: 3 })),
      ({ message }) => /refused/.test(message) && !message.includes('private'),
    );
    assert.deepEqual(await all('halted', 'id'), [['1']]);
  });

  test('prepared records are written only by a put, in its order, and as the table then is', async (t) => {
    await db.rows('CREATE TABLE ahead (id int PRIMARY KEY, note varchar(9))');
    const { flat } = recordsOf('ahead', { id: optional('int32'), note: optional('string') });
    const sink = await startSink(t, db, CONFLUENT, {
      'insert.mode': 'upsert',
      'pk.mode': 'record_value',
      'pk.fields': 'id',
    });
    await sink.put(flat({ id: 1 }));
    sink.prepare(flat({ id: 9, note: 'revoked' }));
    await sink.task.put(sink.prepare(flat({ id: 2, note: 'old' }), flat({ id: null }), flat({ id: 2, note: 'new' })));
    const late = sink.prepare(flat({ id: 3, note: 'late' }));
    await db.rows('ALTER TABLE ahead RENAME COLUMN note TO remark');
    await sink.task.put(late);
    assert.deepEqual(await all('ahead'), [
      ['1', null],
      ['2', 'new'],
    ]);
    assert.deepEqual(
      sink.refused.map(({ offset }) => offset),
      [3, 5],
    );
    assert.match(sink.refused[1].message, /no column for the field note/);
  });

  test('an upsert never overwrites the row of another key', async (t) => {
    await db.rows('CREATE TABLE coded (id int PRIMARY KEY, code varchar(9) UNIQUE, note text)');
    const { flat, tombstone } = recordsOf('coded', { ...ITEM, code: optional('string') });
    const sink = await startSink(t, db, CONFLUENT, UPSERT);
    await sink.put(flat({ id: 1, code: 'a', note: '0' }), flat({ id: 3, code: 'c' }));
    await sink.put(flat({ id: 1, code: 'a', note: '1' }), flat({ id: 2, code: 'a', note: '2' }));
    // A value may pass from a deleted row to a new one.
    await sink.put(tombstone(3), flat({ id: 4, code: 'c' }));
    assert.deepEqual(await all('coded'), [
      ['1', 'a', '1'],
      ['4', 'c', null],
    ]);
    assert.deepEqual(
      sink.refused.map(({ offset }) => offset),
      [3],
    );
    assert.match(sink.refused[0].message, /unique/);
  });

  test('an upsert with no unique index on its key fails the task', async (t) => {
    await db.rows('CREATE TABLE keyless (id int, note text)');
    const sink = await startSink(t, db, CONFLUENT, UPSERT);
    await assert.rejects(sink.put(recordsOf('keyless', ITEM).flat({ id: 1 })), /keyless.*unique/);
    assert.deepEqual([await all('keyless'), sink.refused], [[], []]);
  });

  test('an outage is retriable and refuses nothing, up to max.retries', async (t) => {
    await db.rows('CREATE TABLE patient (id int PRIMARY KEY, note text)');
    const proxy = await startProxy(t, `${db.host}:${db.port}`);
    const { flat } = recordsOf('patient', ITEM);
    const settings = { ...UPSERT, 'connection.url': db.url(proxy.port), 'retry.backoff.ms': '7', 'max.retries': '2' };
    const sink = await startSink(t, db, CONFLUENT, settings);
    const isOutage = (error) => error instanceof RetriableError && error.retryAfterMs === 7;
    const failTwice = async (id) => {
      proxy.refuse();
      proxy.cut();
      for (let attempt = 0; attempt < 2; attempt++) await assert.rejects(sink.put(flat({ id })), isOutage);
    };
    await sink.put(flat({ id: 1 }));
    await failTwice(2);
    proxy.heal();
    await sink.put(flat({ id: 2 }));
    await failTwice(3);
    await assert.rejects(sink.put(flat({ id: 3 })), { name: 'ConnectError', message: /Gave up after 2 retries/ });
    assert.deepEqual([await all('patient', 'id'), sink.refused], [[['1'], ['2']], []]);
  });

  test('a write that waits for a lock ends with the signal', async (t) => {
    await db.rows('CREATE TABLE locked (id int PRIMARY KEY, note text)');
    const { flat } = recordsOf('locked', ITEM);
    const halt = new AbortController();
    const sink = await startSink(t, db, CONFLUENT, UPSERT, { signal: halt.signal });
    await sink.put(flat({ id: 1 }));
    // This lock takes no transaction id, which a new replication slot would wait for.
    await db.rows(db.isPostgres ? 'BEGIN; LOCK locked IN SHARE MODE' : 'LOCK TABLES locked READ');
    try {
      const waiting = sink.put(flat({ id: 2 }));
      halt.abort(new Error('halted'));
      await assert.rejects(waiting, /halted/);
    } finally {
      await db.rows(db.isPostgres ? 'ROLLBACK' : 'UNLOCK TABLES');
    }
  });

  test('validation reports a refused login, and passes a good one', async () => {
    const connector = await connectorOf(CONFLUENT);
    const context = { connectorName: 'sink', log: silentLog, signal: new AbortController().signal };
    assert.deepEqual(await connector.validate(configOf(db, CONFLUENT), context), []);
    const [problem] = await connector.validate(configOf(db, CONFLUENT, { 'connection.user': 'nobody_here' }), context);
    assert.match(problem.message, /nobody_here/);
  });
}
