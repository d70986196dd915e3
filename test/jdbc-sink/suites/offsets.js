import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import fc from 'fast-check';
import { RetriableError } from 'penstock/api';
import { silentLog, uniqueName } from '../../support/servers.js';
import { newGroup } from '../support/group.js';
import { changeEventsOf, ITEM, optional, recordsOf, required } from '../support/records.js';
import { CONFLUENT, configOf, connectorOf, DEBEZIUM } from '../support/sink.js';

const EVOLVING = { 'schema.evolution': 'basic' };

export function offsets(db) {
  const all = (table, columns = '*') => db.rows(`SELECT ${columns} FROM ${table} ORDER BY 1`);
  const ids = async (table) => (await all(table, 'id')).map(Number);

  test('an insert takes effect once through a crash, and again only after a rewind', async (t) => {
    const group = newGroup(t, db, { once: 1 }, { 'auto.create': 'true' }, CONFLUENT);
    const { flat } = recordsOf('once', ITEM);
    group.append([1, 2, 3].map((id) => flat({ id })));
    await (await group.join()).read(group.partitions, 2);
    await (await group.join()).drain();
    assert.deepEqual(await ids('once'), [1, 2, 3]);
    group.setOffset(group.partitions[0], 2n);
    await (await group.join()).drain();
    await (await group.join()).drain();
    assert.deepEqual(await ids('once'), [1, 2, 3, 3]);
  });

  test('an offset that may have expired in Kafka does not have records inserted again unasked', async (t) => {
    const group = newGroup(t, db, { expired: 1 }, { 'auto.create': 'true' }, CONFLUENT);
    group.append(recordsOf('expired', ITEM).flat({ id: 1 }));
    await (await group.join()).drain();
    group.deleteOffsets();
    await (await group.join()).drain();
    assert.deepEqual(await ids('expired'), [1, 1]);
    group.deleteOffsets();
    const inEightDays = Date.now() + 8 * 24 * 3_600_000;
    t.mock.method(Date, 'now', () => inEightDays);
    await assert.rejects(group.join(), /no offset for expired-0.*kafka_offset to 1 to go on/);
    group.setOffset(group.partitions[0], 1n);
    await (await group.join()).drain();
    assert.deepEqual(await ids('expired'), [1, 1]);
  });

  test('a task that has lost its partition writes nothing, even while it believes otherwise', async (t) => {
    const group = newGroup(t, db, { fenced: 1 }, EVOLVING);
    const { event } = changeEventsOf('fenced', ITEM);
    group.append([event('c', { id: 1, note: 'first' }), event('u', { id: 1, note: 'old' })]);
    const frozen = await group.join();
    await frozen.read(group.partitions, 1);
    group.append(event('u', { id: 1, note: 'new' }));
    const heir = await group.join();
    await heir.drain();
    frozen.believesItOwns = true;
    await assert.rejects(frozen.read(group.partitions, 1), /Kafka refuses the commit/);
    assert.deepEqual(await all('fenced'), [['1', 'new']]);
    // The frozen task's claim has displaced the heir's, which takes it back.
    group.append(event('c', { id: 2 }));
    await heir.drain();
    assert.deepEqual(await all('fenced'), [
      ['1', 'new'],
      ['2', null],
    ]);
  });

  test('a task whose session in the group has lapsed writes nothing, though no other has claimed its partition', async (t) => {
    const group = newGroup(t, db, { lapsed: 1 }, EVOLVING);
    const { event } = changeEventsOf('lapsed', ITEM);
    group.append([event('c', { id: 1 }), event('c', { id: 2 })]);
    const frozen = await group.join();
    await frozen.read(group.partitions, 1);
    await group.join(group.partitions, { 'offsets.table.name': 'none' });
    await assert.rejects(frozen.read(), RetriableError);
    assert.deepEqual(await ids('lapsed'), [1]);
  });

  test('records whose transactions the destination has lost are written again', async (t) => {
    const group = newGroup(t, db, { restored: 1 }, { 'auto.create': 'true' }, CONFLUENT);
    const { flat } = recordsOf('restored', ITEM);
    group.append([flat({ id: 1 }), flat({ id: 2 })]);
    const sink = await group.join();
    await sink.drain();
    await db.rows('DELETE FROM restored WHERE id = 2');
    await db.rows("UPDATE penstock_sink_offsets SET next_offset = 1 WHERE name = 'restored'");
    group.append(flat({ id: 3 }));
    await sink.drain();
    assert.deepEqual(await ids('restored'), [1, 2, 3]);
  });

  for (const reach of ['every partition', 'one partition']) {
    test(`truncates sent to ${reach} give the source's rows, however tasks interleave and crash`, async (t) => {
      const write = fc.record({ op: fc.constantFrom('u', 'u', 'u', 'u', 'd', 't'), id: fc.nat(8) });
      const turn = fc.record({ partition: fc.nat(2), count: fc.integer({ min: 1, max: 9 }), crashes: fc.nat(9) });
      const history = fc.tuple(fc.array(write, { minLength: 20, maxLength: 30 }), fc.array(turn, { minLength: 8 }));
      for (const [writes, turns] of fc.sample(history, { seed: 4, numRuns: 6 })) {
        const table = uniqueName('emptied');
        const group = newGroup(t, db, { [table]: 3 }, EVOLVING);
        const { event, tombstone } = changeEventsOf(table, ITEM);
        const model = new Map();
        for (const [index, { op, id }] of [...writes, { op: 'u', id: 9 }].entries()) {
          const record = event(op, op === 't' ? null : { id, note: `${index}` });
          const partitions = op === 't' && reach === 'every partition' ? [0, 1, 2] : [id % 3];
          for (const partition of partitions) group.append(op === 'd' ? [record, tombstone(id)] : record, partition);
          if (op === 't') model.clear();
          else if (op === 'd') model.delete(id);
          else model.set(id, [`${id}`, `${index}`]);
        }
        const shares = [group.partitions.slice(0, 2), group.partitions.slice(2)];
        const tasks = [await group.join(shares[0]), await group.join(shares[1])];
        const restart = async (index) => {
          await tasks[index].task.stop();
          tasks[index] = await group.join(shares[index]);
        };
        for (const { partition, count, crashes } of turns) {
          if (crashes === 0) await restart(partition >> 1);
          await tasks[partition >> 1].read([group.partitions[partition]], count);
        }
        // An idle task notices a truncate within a second, or at once when it starts.
        for (const index of [0, 1, 0, 1]) await restart(index).then(() => tasks[index].drain());
        assert.deepEqual(
          await all(table),
          [...model.values()].sort((a, b) => a[0] - b[0]),
        );
        for (const { task } of tasks) await task.stop();
      }
    });
  }

  test("an idle task reads its rows again after another task's truncate has removed them", async (t) => {
    const group = newGroup(t, db, { idle: 2 }, EVOLVING);
    const { event } = changeEventsOf('idle', ITEM);
    group.append(event('c', { id: 1 }), 1);
    group.append(event('t'), 0);
    group.append(event('c', { id: 2 }), 1);
    const [behind, ahead] = [await group.join([group.partitions[0]]), await group.join([group.partitions[1]])];
    await ahead.drain();
    await behind.drain();
    assert.deepEqual(await ids('idle'), []);
    while (!(await ahead.read())) await delay(100);
    await ahead.drain();
    assert.deepEqual(await ids('idle'), [2]);
  });

  test('a truncate spares a table that another source shares, unless it is asked for', async (t) => {
    const group = newGroup(t, db, { east: 1, west: 1 }, { ...EVOLVING, 'collection.name.format': 'merged' });
    const [east, west] = [changeEventsOf('east', ITEM), changeEventsOf('west', ITEM)];
    group.append([east.event('c', { id: 1 }), west.event('c', { id: 2 }), west.event('t')]);
    const sink = await group.join();
    await sink.drain();
    assert.match(sink.held.get('west-0').message, /also has rows from another.*truncate\.enabled=true/);
    assert.deepEqual(await ids('merged'), [1, 2]);
    await (await group.join(group.partitions, { 'truncate.enabled': 'true' })).drain();
    assert.deepEqual(await ids('merged'), []);
  });

  test('with no offsets table, a truncate in a topic of several partitions is refused', async (t) => {
    const group = newGroup(t, db, { unsafe: 2 }, { ...EVOLVING, 'offsets.table.name': 'none' });
    const { event } = changeEventsOf('unsafe', ITEM);
    group.append([event('c', { id: 1 }), event('t')]);
    const sink = await group.join();
    await sink.drain();
    assert.deepEqual([sink.held.get('unsafe-0').code, await ids('unsafe')], ['JDBC_UNSAFE_TRUNCATE', [1]]);
  });

  test('a table with no key is copied as a multiset, and a change that the source repeats counts once', async (t) => {
    const group = newGroup(t, db, { bag: 1 }, EVOLVING);
    const fields = { id: required('int32'), note: optional('string'), ratio: optional('float32') };
    const source = changeEventsOf('bag', fields, []);
    const text = fc.option(fc.constantFrom('a', 'A', 'a ', "it's"));
    const step = fc.record({ op: fc.constantFrom('c', 'c', 'u', 'd'), id: fc.nat(2), note: text, pick: fc.nat() });
    const model = [];
    const sink = await group.join();
    for (const steps of fc.sample(fc.array(step, { minLength: 1, maxLength: 25 }), { seed: 2, numRuns: 12 })) {
      const sent = steps.map(({ op, id, note, pick }) => {
        const row = { id, note, ratio: Math.fround(id / 10) };
        const [before] = op === 'c' || model.length === 0 ? [] : model.splice(pick % model.length, 1);
        if (op !== 'd' || !before) model.push(row);
        return !before
          ? source.event('c', row)
          : op === 'd'
            ? source.event('d', before)
            : source.event('u', row, before);
      });
      group.append([...sent, ...source.repeat(sent.slice(steps[0].pick % sent.length))]);
      await sink.drain();
      const rows = (await all('bag', 'id, note')).map(String).sort();
      assert.deepEqual(rows, model.map(({ id, note }) => String([id, note])).sort());
    }
    assert.equal(sink.task.report().rowsNotFound, 0);
    group.append(source.event('u', { id: 7 }, { id: 8 }));
    await sink.drain();
    assert.deepEqual([(await ids('bag')).at(-1), sink.task.report().rowsNotFound], [7, 1]);
    const problems = () => sink.task.report().problems.map(({ code }) => code);
    assert.deepEqual(problems(), ['JDBC_ROW_NOT_FOUND']);
    group.append(source.event('t', null, null));
    await sink.drain();
    assert.deepEqual(problems(), []);
  });

  test("a unique index that refuses a keyless table's row holds up its topic, with the SQL", async (t) => {
    await db.rows('CREATE TABLE unkeyed (id int PRIMARY KEY, note text)');
    const group = newGroup(t, db, { unkeyed: 1 });
    const { event } = changeEventsOf('unkeyed', ITEM, []);
    group.append([event('c', { id: 1 }), event('u', { id: 1 }, { id: 9 })]);
    const sink = await group.join();
    await sink.drain();
    await sink.mend();
    assert.deepEqual(await ids('unkeyed'), [1, 1]);
  });

  test("a delete from a table with no key waits for the row's insert in another partition", async (t) => {
    const group = newGroup(t, db, { spread: 2 }, EVOLVING);
    const { event } = changeEventsOf('spread', ITEM, []);
    group.append(event('c', { id: 1 }), 0);
    group.append(event('c', { id: 2 }), 1);
    group.append(event('d', { id: 2 }), 0);
    const sink = await group.join();
    await sink.read([group.partitions[0]]);
    assert.equal(sink.held.get('spread-0').code, 'JDBC_ROW_WAITING');
    await sink.drain();
    assert.deepEqual(await ids('spread'), [1]);
  });

  test('a unique value that passes between rows arrives in any order of partitions, and through repeats', async (t) => {
    await db.rows('CREATE TABLE handed (id int PRIMARY KEY, note varchar(9) UNIQUE)');
    const group = newGroup(t, db, { handed: 2 });
    const source = changeEventsOf('handed', ITEM);
    const first = [source.event('c', { id: 1, note: 'x' }), source.event('u', { id: 1, note: 'y' })];
    const second = source.event('c', { id: 2, note: 'x' });
    group.append(first, 0);
    group.append(second, 1);
    const sink = await group.join();
    await sink.read([group.partitions[0]], 1);
    await sink.read([group.partitions[1]]);
    assert.equal(sink.held.get('handed-1').code, 'JDBC_ROW_WAITING');
    await sink.drain();
    group.append(source.repeat(first), 0);
    while (await sink.read(group.partitions, 1));
    assert.deepEqual(await all('handed'), [
      ['1', 'y'],
      ['2', 'x'],
    ]);
  });

  test('a table that needs a person, or is locked, holds up only its own topic', async (t) => {
    await db.rows('CREATE TABLE flowing (id int PRIMARY KEY, note text)');
    await db.rows('CREATE TABLE narrow (id int PRIMARY KEY)');
    const topics = ['lacking', 'narrow', 'flowing'];
    const group = newGroup(t, db, Object.fromEntries(topics.map((topic) => [topic, 1])));
    const sources = topics.map((topic) => changeEventsOf(topic, ITEM));
    group.append(sources.map(({ event }) => event('c', { id: 1, note: 'n' })));
    const sink = await group.join();
    await sink.drain();
    assert.deepEqual([[...sink.held.keys()], await ids('flowing')], [['lacking-0', 'narrow-0'], [1]]);
    await sink.mend();
    for (const topic of topics) assert.deepEqual(await all(topic), [['1', 'n']]);

    group.append(sources.map(({ event }) => event('c', { id: 2 })));
    await db.rows(db.isPostgres ? 'BEGIN; LOCK narrow IN SHARE MODE' : 'LOCK TABLES narrow READ');
    await sink.read().finally(() => db.rows(db.isPostgres ? 'ROLLBACK' : 'UNLOCK TABLES'));
    assert.match(sink.held.get('narrow-0').message, /narrow.* in time/);
    // MariaDB shows LOCK TABLES only in its performance schema, which is off.
    if (!db.url().startsWith('jdbc:mariadb'))
      assert.match(sink.held.get('narrow-0').message, /In the way: .* holds .*narrow/);
    assert.deepEqual([await ids('narrow'), await ids('flowing')], [[1], [1, 2]]);
    await sink.drain();
    assert.deepEqual(await ids('narrow'), [1, 2]);

    // On Postgres a row lock takes a transaction id, which new replication slots on the shared server would wait for.
    if (db.isPostgres) return;
    group.append([sources[1].event('u', { id: 2, note: 'new' })]);
    await db.rows('BEGIN');
    await db.rows('SELECT id FROM narrow FOR UPDATE');
    await sink.read().finally(() => db.rows('ROLLBACK'));
    assert.match(sink.held.get('narrow-0').message, /In the way: connection \d+ \(user root/);
  });

  test('two topics never share a table by accident, even in different tasks', async (t) => {
    const group = newGroup(t, db, { 'a.b_c': 1, 'a_b.c': 1 }, EVOLVING);
    group.append(['a.b_c', 'a_b.c'].map((topic, id) => changeEventsOf(topic, ITEM).event('c', { id })));
    await (await group.join([group.partitions[0]])).drain();
    const second = await group.join([group.partitions[1]]);
    await second.drain();
    assert.match(second.held.get('a_b.c-0').message, /Both the topic a\.b_c and the topic a_b\.c lead to/);
    assert.deepEqual(await ids('a_b_c'), [0]);
  });

  test('validation gives the SQL for an offsets table that the role may not create, and one key does without', async () => {
    const user = uniqueName('limited');
    await db.rows(db.isPostgres ? `CREATE ROLE ${user} LOGIN` : `CREATE USER ${user}`);
    await db.rows(
      db.isPostgres ? 'REVOKE CREATE ON SCHEMA public FROM PUBLIC' : `GRANT DELETE ON ${db.database}.* TO ${user}`,
    );
    const connector = await connectorOf(DEBEZIUM);
    const context = { connectorName: 'sink', log: silentLog, signal: new AbortController().signal };
    const validate = (name) =>
      connector.validate(configOf(db, DEBEZIUM, { 'connection.username': user, 'offsets.table.name': name }), context);
    assert.deepEqual(await validate('none'), []);
    const [{ key, message }] = await validate('own_offsets');
    assert.equal(key, 'offsets.table.name');
    const [create, grant] = message.split('\n').slice(1);
    await db.rows(create);
    assert.match((await validate('own_offsets'))[0].message, /may not create or use/);
    await db.rows(grant);
    assert.deepEqual(await validate('own_offsets'), []);
  });
}
