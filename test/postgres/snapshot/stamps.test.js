import assert from 'node:assert/strict';
import { test } from 'node:test';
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
    source.records.slice(0, -1).map(({ timestamp }) => timestamp),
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
  assert.match(await refusals({ 'message.timestamp.type': 'LogAppendTime' }), /would replace the times/);
  assert.match(await refusals({}, { [ORDER]: 'id' }), /Invalid order column "id" .* needs a date or a timestamp/);
  await db.query("UPDATE t SET at = now() - interval '6 days' WHERE at < now() AND isfinite(at)");
  assert.equal(await refusals({}), '');
});
