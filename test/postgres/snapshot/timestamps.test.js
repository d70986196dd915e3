import assert from 'node:assert/strict';
import { test } from 'node:test';
import pg from 'pg';
import { eventually } from '../../support/servers.js';
import { setUp, slotOf } from '../support.js';
import { catchUp, ORDER, snapshot } from './support.js';

const STAMPED = { [ORDER]: 'at', 'snapshot.scan.order.timestamp': 'true', [`${ORDER}.public.plain`]: '' };
const TABLES = `CREATE TABLE plain AS SELECT 1 AS id; CREATE TABLE t (id serial PRIMARY KEY, at timestamptz);
  INSERT INTO t (at) VALUES ('2020-02-03 04:05:06.789999+02'), ('1950-01-01'), ('-infinity'), ('9000-01-01'), (NULL)`;
const DEFAULTS = {
  'cleanup.policy': 'delete',
  'retention.ms': '604800000',
  'message.timestamp.type': 'CreateTime',
  'message.timestamp.before.max.ms': '9223372036854775807',
  'message.timestamp.after.max.ms': '3600000',
};

function giveTopics(source, config) {
  source.contextExtras = { topicConfig: async (topic) => ({ ...DEFAULTS, ...(topic === 'test.public.t' && config) }) };
}

test("a sorted table's snapshot records bear their row's time, where Kafka can take it", async (t) => {
  const { db, source } = await setUp(t, TABLES, STAMPED);
  giveTopics(source, { 'retention.ms': '-1' });
  await snapshot(source);
  await db.query("INSERT INTO t (at) VALUES ('2021-01-01')");
  await catchUp(db, source);
  assert.deepEqual(
    source.records.filter(({ value }) => value.after).map(({ timestamp }) => timestamp),
    [null, null, 0, Date.parse('2020-02-03T02:05:06.789Z'), null, null, null],
  );
  giveTopics(source, {});
  assert.deepEqual(await source.validate(), []);
});

test('stamping is refused where the topic would lose the records or their times', async (t) => {
  const { db, source } = await setUp(t, TABLES, STAMPED);
  const refusals = async (topic, changes) => {
    giveTopics(source, topic);
    return (await source.validate(changes)).map(({ message }) => message).join('\n');
  };
  const deleted =
    /public\.t has rows whose "at" is older than the retention\.ms of the topic test\.public\.t \(604800000\)/;
  assert.match(await refusals({}), deleted);
  await assert.rejects(source.start(), deleted);
  assert.equal(await slotOf(db, source), undefined);
  assert.match(await refusals({ 'cleanup.policy': 'compact,delete' }), deleted);
  assert.equal(await refusals({ 'cleanup.policy': 'compact' }), '');
  assert.match(
    await refusals({ 'retention.ms': '-1', 'message.timestamp.before.max.ms': '1000' }),
    /would refuse them/,
  );
  assert.match(await refusals({ 'retention.ms': undefined }), /may not see the retention\.ms of the topic/);
  assert.match(await refusals({ 'message.timestamp.type': 'LogAppendTime' }), /would replace the times/);
  assert.match(await refusals({}, { [ORDER]: 'id' }), /Invalid order column "id" .* needs a date or a timestamp/);
  await db.query("UPDATE t SET at = now() - interval '6 days' WHERE at < now() AND isfinite(at)");
  assert.equal(await refusals({}), '');
});

test('a check that is too slow for a validation is waited for at the start', async (t) => {
  const { db, source } = await setUp(t, TABLES, STAMPED);
  giveTopics(source, {});
  const holder = new pg.Client(db.connection).on('error', () => {});
  await holder.connect();
  t.after(() => holder.end());
  // Unlike a lock on the table, this takes no transaction id, which would hold up other tests' slots.
  await holder.query('SELECT pg_advisory_lock(1)');
  await db.query(`CREATE FUNCTION public.to_timestamp(float8) RETURNS timestamptz LANGUAGE sql
      AS 'SELECT pg_advisory_xact_lock_shared(1); SELECT pg_catalog.to_timestamp($1)'`);
  const slow = { 'database.initial.statements': 'SET search_path = public, pg_catalog' };
  assert.deepEqual(await source.validate(slow), []);
  const refused = assert.rejects(source.start(slow), /older than the retention\.ms/);
  await eventually(async () => {
    const waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
    assert.equal((await db.query(waiting)).rowCount, 1);
  });
  await holder.query('SELECT pg_advisory_unlock(1)');
  await refused;
});

test('a transform that may rename the topic brings a warning, in the log and the report', async (t) => {
  const types = {
    route: 'org.apache.kafka.connect.transforms.RegexRouter',
    unwrap: 'io.debezium.transforms.ExtractNewRecordState',
    own: 'com.example.Anything',
  };
  const transforms = Object.entries(types).map(([name, type]) => [`transforms.${name}.type`, type]);
  const config = { ...STAMPED, transforms: 'route, unwrap, own', ...Object.fromEntries(transforms) };
  const { source } = await setUp(t, TABLES, config);
  giveTopics(source, { 'retention.ms': '-1' });
  await snapshot(source);
  const [warning] = source.task.report().snapshot.advice;
  assert.match(warning, /^The transform route or own may send records to topics whose retention has not been checked/);
  assert.ok(source.log.messages('warn').includes(warning));
});
