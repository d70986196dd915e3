import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { createDatabase, eventually } from '../support/servers.js';
import { awaitRecords, describeTopic, readTopic, writeTopic } from '../support/topics.js';
import {
  fileSource,
  newCluster,
  postgresSource,
  propertiesText,
  runPenstock,
  STRING_CONVERTER,
  scratchFiles,
} from '../support/workers.js';

const ORDER = 'snapshot.scan.order.columns';
const KAFKA = 'org.apache.kafka.connect.transforms';
const UNWRAP = 'io.debezium.transforms.ExtractNewRecordState';

const table = (name, rows) => `CREATE TABLE ${name} (id int PRIMARY KEY, n int, price numeric(8,2), body text);
  ALTER TABLE ${name} ALTER body SET STORAGE EXTERNAL;
  INSERT INTO ${name} SELECT g, g * 7919 % 500, g / 7.0, 'row ' || g FROM generate_series(1, ${rows}) g;`;

const counts = ({ rows, missing, extra, different }) => [rows, missing.count, extra.count, different.count];

function transforms(stages) {
  const keys = Object.entries(stages).flatMap(([name, settings]) =>
    Object.entries(settings).map(([key, value]) => [`transforms.${name}.${key}`, value]),
  );
  return { transforms: Object.keys(stages).join(), ...Object.fromEntries(keys) };
}

test('penstock verify', async (suite) => {
  const file = scratchFiles(suite);
  const cluster = newCluster(suite, {
    'offset.flush.interval.ms': 200,
    'config.providers': 'file',
    'config.providers.file.class': 'org.apache.kafka.common.config.provider.FileConfigProvider',
  });
  const worker = await cluster.startWorker();
  const properties = file('worker.properties', propertiesText(await cluster.properties({ listeners: worker.url })));
  const run = (...args) => runPenstock(suite, ['verify', ...args]).ended;

  /** A connector on a new database. `verify` gives the JSON report, with its topics by their last word. */
  async function connect(t, sql, config, extra) {
    const db = await createDatabase(t);
    await db.query(sql);
    await worker.create(db.name, postgresSource(db, config), extra);
    t.after(() => worker.call('DELETE', `/connectors/${db.name}`));
    const verify = async (...args) => {
      const { code, stdout, stderr } = await run('--json', db.name, properties, ...args);
      assert.notEqual(stdout, '', stderr);
      const report = JSON.parse(stdout);
      return { code, ...report, ...Object.fromEntries(report.topics.map((one) => [one.topic.split('.').at(-1), one])) };
    };
    return { db, verify, topic: (name) => `${db.name}.public.${name}` };
  }

  await suite.test('finds nothing amiss while rows are written, and then each kind of difference', async (t) => {
    const secrets = file('secrets.properties', 'user=postgres\n');
    const { db, verify, topic } = await connect(t, `${table('t', 2000)} ${table('empty', 0)}`, {
      [ORDER]: 'n',
      'database.user': `\${file:${secrets}:user}`,
      'topic.creation.default.partitions': '3',
      'topic.creation.default.replication.factor': '1',
    });
    await awaitRecords(topic('t'), 2000);
    // The second update sends a placeholder for the body.
    await db.query("UPDATE t SET body = repeat('large', 2000) WHERE id = 1; UPDATE t SET n = 7 WHERE id = 1");
    let isWriting = true;
    const writing = (async () => {
      for (let turn = 0; isWriting; turn++) {
        await db.query(`UPDATE t SET n = n + 1 WHERE id IN (2, ${100 + (turn % 100)});
          DELETE FROM t WHERE id > 2000; INSERT INTO t VALUES (${2001 + turn})`);
        await delay(5);
      }
    })();
    const busy = await verify().finally(() => {
      isWriting = false;
    });
    await writing;
    assert.deepEqual([busy.code, counts(busy.t), counts(busy.empty)], [0, [2001, 0, 0, 0], [0, 0, 0, 0]]);
    assert.ok(busy.t.order[0].checked >= 1898);
    assert.equal(busy.t.order[0].outOfOrder, 0);
    assert.equal((await describeTopic(topic('empty'))).partitions, null);

    const event = JSON.parse((await readTopic(topic('t'))).find(({ key }) => key === '{"id":500}').value);
    await writeTopic(topic('t'), [
      ['{"id":500}', JSON.stringify({ ...event, op: 'u', after: { ...event.after, n: -1, body: null } })],
      ['{"id":501}', null],
      ['{"id":-5}', JSON.stringify({ ...event, op: 'c' })],
    ]);
    const { code, stdout } = await run(db.name, properties, worker.url, '--topic', topic('t'));
    assert.equal(code, 1);
    assert.deepEqual(stdout.split('\n').slice(0, 4), [
      `${topic('t')}: 2,001 rows, 1 missing, 1 extra, 1 different`,
      '  missing {"id":501}',
      '  extra {"id":-5}',
      '  different {"id":500} in body, n',
    ]);
    assert.match(stdout, /The snapshot of public\.t was in order .*The topics differ from the tables\.\n$/s);
  });

  await suite.test('tells NULL from the default of its column', async (t) => {
    const sql = "CREATE TABLE t (id int PRIMARY KEY, v text DEFAULT 'new'); INSERT INTO t VALUES (1, NULL)";
    const { verify, topic } = await connect(t, sql, { 'value.converter.schemas.enable': 'true' });
    const [{ key, value }] = await awaitRecords(topic('t'), 1);
    assert.deepEqual(counts((await verify()).t), [1, 0, 0, 0]);
    await writeTopic(topic('t'), [[key, value.replace('"v":null', '"v":"new"')]]);
    assert.deepEqual(counts((await verify()).t), [1, 0, 0, 1]);
  });

  await suite.test('tells a lag from a difference, waits for it to end, and creates nothing', async (t) => {
    const { db, verify, topic } = await connect(t, table('t', 30), {}, { initial_state: 'STOPPED' });
    const stopped = await verify('--wait', '0');
    assert.deepEqual([stopped.code, stopped.isBehind, counts(stopped.t)], [3, true, [30, 30, 0, 0]]);
    assert.deepEqual([stopped.t.missing.examples.length, stopped.t.notes[0]], [10, 'The topic does not exist.']);
    const made =
      'SELECT FROM pg_publication UNION ALL SELECT FROM pg_replication_slots WHERE database = current_database()';
    assert.deepEqual([(await db.query(made)).rowCount, (await describeTopic(topic('t'))).partitions], [0, null]);

    await worker.expect(202, 'PUT', `/connectors/${db.name}/resume`);
    await awaitRecords(topic('t'), 30);
    await worker.expect(202, 'PUT', `/connectors/${db.name}/pause`);
    await worker.awaitStates(db.name, 'PAUSED', 'PAUSED');
    await db.query('DELETE FROM t WHERE id = 1; UPDATE t SET n = -1 WHERE id = 2; INSERT INTO t VALUES (31)');
    const waiting = runPenstock(t, ['verify', db.name, properties]);
    await eventually(() => assert.match(waiting.output.stderr, /Waiting for the connector/));
    await db.query('UPDATE t SET n = -2');
    await worker.expect(202, 'PUT', `/connectors/${db.name}/resume`);
    const { code, stdout } = await waiting.ended;
    assert.deepEqual([code, stdout.split('\n')[0]], [0, `${topic('t')}: 30 rows, 0 missing, 0 extra, 0 different`]);
  });

  await suite.test('replays truncates and schemas, and reports a snapshot that was out of order', async (t) => {
    const generated = 'ALTER TABLE t ADD twice int GENERATED ALWAYS AS (2 * n) STORED;';
    const config = {
      'skipped.operations': 'none',
      'key.converter.schemas.enable': 'true',
      'value.converter.schemas.enable': 'true',
    };
    const { db, verify, topic } = await connect(t, table('t', 50) + generated + table('cut', 5), config);
    await awaitRecords(topic('t'), 50);
    await db.query(
      `TRUNCATE cut; INSERT INTO cut VALUES (2); UPDATE t SET n = 0 WHERE id = 1; ALTER TABLE t ADD later int`,
    );
    await awaitRecords(topic('t'), 51);
    await worker.expect(
      200,
      'PUT',
      `/connectors/${db.name}/config`,
      postgresSource(db, { ...config, [`${ORDER}.public.t`]: 'n' }),
    );
    const found = await verify();
    assert.deepEqual([found.code, counts(found.t), counts(found.cut)], [1, [50, 0, 0, 0], [1, 0, 0, 0]]);
    const descents =
      'SELECT id FROM (SELECT id, n < lag(n) OVER (ORDER BY id) AS low FROM t WHERE id > 1) s WHERE low ORDER BY id';
    const { rows } = await db.query(descents);
    const firstOutOfOrder = { partition: 0, offset: rows[0].id - 1 };
    assert.deepEqual(found.t.order, [
      { table: 'public.t', checked: 49, outOfOrder: rows.length, firstOutOfOrder, repeated: 0 },
    ]);
    assert.deepEqual(found.t.notes, []);
  });

  await suite.test('compares through transforms, and names one that makes it impossible', async (t) => {
    const names = ['plain', 'scattered', 'undeleted', 'hoisted'];
    const only = (name) => ({ predicate: name });
    const predicates = names.flatMap((name) => [
      [`predicates.${name}.type`, `${KAFKA}.predicates.TopicNameMatches`],
      [`predicates.${name}.pattern`, `.*\\.${name}`],
    ]);
    const sql = `${names.map((name) => table(name, 20)).join('')} CREATE TABLE keyless AS SELECT 1 AS n;
      ALTER TABLE scattered REPLICA IDENTITY FULL;`;
    const { db, verify, topic } = await connect(t, sql, {
      [ORDER]: 'n',
      predicates: names.join(),
      ...Object.fromEntries(predicates),
      ...transforms({
        unwrap: {
          type: UNWRAP,
          'add.fields': 'op,ts_ms,table',
          'delete.tombstone.handling.mode': 'rewrite',
          ...only('plain'),
        },
        route: { type: `${KAFKA}.RegexRouter`, regex: '(.*)plain', replacement: '$1routed' },
        pick: { type: UNWRAP, 'route.by.field': 'body', ...only('scattered') },
        drop: { type: UNWRAP, 'delete.tombstone.handling.mode': 'drop', ...only('undeleted') },
        hoist: { type: `${KAFKA}.HoistField$Value`, field: 'event', ...only('hoisted') },
      }),
      'snapshot.include.collection.list': 'public.plain',
    });
    await awaitRecords(topic('routed'), 20);
    await db.query('DELETE FROM plain WHERE id = 1; UPDATE plain SET n = 0 WHERE id = 2');
    const found = await verify();
    assert.deepEqual([found.code, counts(found.routed), found.routed.order[0].checked], [3, [19, 0, 0, 0], 18]);
    const reasons = Object.fromEntries(found.topics.map(({ tables, notCompared }) => [tables[0], notCompared]));
    assert.match(reasons['public.scattered'], /^The transform pick .* impossible: the topic depends on the row/);
    assert.match(reasons['public.undeleted'], /^The transform drop .* impossible: a delete does not reach/);
    assert.match(reasons['public.hoisted'], /^The transform hoist .* impossible/);
    assert.equal(reasons['public.keyless'], 'public.keyless has no key to compare it by.');
  });

  await suite.test('ignores a column in the named table only, also where tables share a topic', async (t) => {
    const sql = `${table('a', 2)} ${table('b', 2)} UPDATE b SET id = id + 10`;
    const route = { type: `${KAFKA}.RegexRouter`, regex: '(.*)\\.[ab]', replacement: '$1.both' };
    const { verify, topic } = await connect(t, sql, transforms({ route }));
    const records = await awaitRecords(topic('both'), 4);
    const changed = (id, fields) => {
      const { key, value } = records.find(({ key }) => key === `{"id":${id}}`);
      const event = JSON.parse(value);
      return [key, JSON.stringify({ ...event, op: 'u', after: { ...event.after, ...fields } })];
    };
    await writeTopic(topic('both'), [changed(1, { n: -1 }), changed(2, { n: -1, body: '' }), changed(11, { n: -1 })]);
    const { examples } = (await verify('--ignore', 'a.n')).both.different;
    assert.deepEqual(examples.map(({ key, fields }) => `${key} ${fields}`).sort(), ['{"id":11} n', '{"id":2} body']);
  });

  await suite.test('exits with neither 0 nor 1 when it cannot compare', async (t) => {
    const stopped = { initial_state: 'STOPPED' };
    const { db, verify } = await connect(t, table('t', 1), { 'value.converter': STRING_CONVERTER }, stopped);
    await worker.create('lines', fileSource(file('lines.txt', '')), stopped);
    const failure = async (expected, pattern, ...args) => {
      const { code, stderr } = await run(...args);
      assert.equal(code, expected, stderr);
      assert.match(stderr, pattern);
    };
    const [text] = await Promise.all([
      verify(),
      failure(3, /FileStreamSourceConnector cannot list its rows/, 'lines', properties),
      failure(3, /connectors\/nobody\/config: the status is 404/, 'nobody', properties),
      failure(3, /No table goes to typo\. They go to .*public\.t/, db.name, properties, '--topic', 'typo'),
      failure(3, /FileStreamSourceConnector cannot list its rows/, 'lines', worker.url),
      failure(2, /Name a connector/),
    ]);
    assert.equal(text.code, 3);
    assert.match(text.t.notCompared, /^The key or value converter makes comparison impossible/);
  });
});
