import assert from 'node:assert/strict';
import { test } from 'node:test';
import { postgresConnector } from '#connectors/postgres/connector.js';
import { setUp } from '../support.js';
import { assertWarned, drain, TABLE } from './helpers.js';

const { settings } = postgresConnector;
const REQUIRED = { 'database.hostname': 'h', 'database.user': 'u', 'database.dbname': 'd', 'topic.prefix': 'p' };
const problemsOf = (config) => settings.check({ ...REQUIRED, ...config });
const words = (text) => text.trim().split(/\s+/);

// Debezium's keys, in three lists. Each value is one that is not the default.
const WORKING = words(`
  database.hostname=db database.port=1 database.user=x database.password=x database.dbname=x topic.prefix=x
  plugin.name=PGOUTPUT slot.name=s publication.name=x publication.autocreate.mode=filtered table.include.list=a.b
  table.exclude.list=a.b schema.include.list=a schema.exclude.list=a snapshot.mode=when_needed
  decimal.handling.mode=string tombstones.on.delete=false heartbeat.interval.ms=1 time.precision.mode=structured
  binary.handling.mode=hex hstore.handling.mode=map interval.handling.mode=string column.include.list=a.b.c
  column.exclude.list=a.b.c message.key.columns=a.b:c skipped.operations=t heartbeat.action.query=SELECT
  topic.heartbeat.prefix=x heartbeat.topics.prefix=x database.sslmode=require database.sslrootcert=f database.sslcert=f
  database.sslkey=f database.sslpassword=x snapshot.max.threads=2 snapshot.include.collection.list=a.b
  signal.data.collection=a.b signal.enabled.channels=file incremental.snapshot.chunk.size=1
  provide.transaction.metadata=true include.unknown.datatypes=true slot.drop.on.stop=true
  unavailable.value.placeholder=hex:00 replica.identity.autoset.values=a.b:FULL publish.via.partition.root=true
  schema.name.adjustment.mode=avro field.name.adjustment.mode=avro_unicode slot.failover=true slot.max.retries=1
  slot.retry.delay.ms=1 slot.stream.params=origin=none lsn.flush.mode=manual flush.lsn.source=false
  offset.mismatch.strategy=trust_slot status.update.interval.ms=1 xmin.fetch.interval.ms=1
  database.initial.statements=SELECT database.tcpKeepAlive=false database.query.timeout.ms=1 errors.max.retries=1
  retriable.restart.connector.wait.ms=1 skip.messages.without.change=true column.truncate.to.3.chars=a.b.c
  column.mask.with.3.chars=a.b.c column.mask.hash.SHA-256.with.salt.x=a.b.c column.mask.hash.v2.MD5.with.salt.x=a.b.c
  column.propagate.source.type=a.b.c datatype.propagate.source.type=a.b.c message.prefix.include.list=x
  message.prefix.exclude.list=x money.fraction.digits=3 snapshot.lock.timeout.ms=1 snapshot.delay.ms=1
  streaming.delay.ms=1 snapshot.mode.configuration.based.snapshot.data=true
  snapshot.mode.configuration.based.start.stream=true snapshot.mode.configuration.based.snapshot.on.data.error=true
  signal.poll.interval.ms=1 signal.kafka.topic=x signal.kafka.bootstrap.servers=k:1 signal.kafka.groupId=x signal.file=f
  notification.enabled.channels=log notification.sink.topic.name=x topic.delimiter=- topic.transaction=x
  topic.heartbeat.name=x extended.headers.enabled=false table.ignore.builtin=false`);

const WITHOUT_EFFECT = words(`
  max.batch.size max.queue.size max.queue.size.in.bytes poll.interval.ms snapshot.fetch.size query.fetch.size read.only
  lsn.flush.timeout.ms lsn.flush.timeout.action snapshot.isolation.mode snapshot.max.threads.multiplier
  legacy.snapshot.max.threads snapshot.mode.configuration.based.snapshot.schema
  snapshot.mode.configuration.based.snapshot.on.schema.error incremental.snapshot.watermarking.strategy
  incremental.snapshot.allow.schema.changes signal.kafka.poll.timeout.ms notification.http.url topic.cache.size
  schema.refresh.mode guardrail.collections.max snapshot.mode.custom.name snapshot.query.mode.custom.name
  snapshot.locking.mode.custom.name memory.management.schemas.class memory.management.tables.class
  connection.validation.timeout.ms executor.shutdown.timeout.ms signal.emit.failure.max.retries
  signal.emit.failure.backoff.ms statistics.metrics.enabled custom.metric.tags custom.sanitize.pattern
  openlineage.integration.enabled`);

const REFUSED = words(`
  plugin.name=decoderbufs plugin.name=wal2json snapshot.mode=custom snapshot.locking.mode=custom snapshot.query.mode=custom
  snapshot.tables.order.by.row.count=ascending database.sslfactory=a.B database.connection.factory.class=a.B
  event.processing.failure.handling.mode=warn event.processing.failure.handling.mode=skip
  event.converting.failure.handling.mode=skip topic.naming.strategy=a.B include.schema.comments=true
  guardrail.collections.limit.action=fail converters=x sourceinfo.struct.maker=a.B transaction.metadata.factory=a.B
  signal.enabled.channels=jmx notification.enabled.channels=http notification.enabled.channels=jmx
  slot.stream.params=binary=true database.ssl=true`);

const configOf = (pair) => ({ [pair.slice(0, pair.indexOf('='))]: pair.slice(pair.indexOf('=') + 1) });
const readOut = (config) =>
  JSON.stringify(settings.read({ ...REQUIRED, ...config }), (_, value) =>
    value instanceof RegExp ? value.source : value instanceof Set || value instanceof Map ? [...value] : value,
  );

test("each of Debezium's working keys is accepted and read", () => {
  for (const pair of WORKING) {
    assert.notEqual(readOut(configOf(pair)), readOut({}), pair);
    const [key] = Object.keys(configOf(pair));
    assert.doesNotMatch(settings.declarations[key]?.traits.group ?? '', /Without effect|Not implemented/, pair);
  }
});

test('the keys without effect are declared as such', () => {
  for (const key of WITHOUT_EFFECT) {
    assert.equal(settings.declarations[key]?.traits.group, 'Without effect', key);
    assert.deepEqual(problemsOf({ [key]: '1' }), []);
  }
});

test('what is not implemented is refused by name', () => {
  for (const pair of REFUSED) {
    const [key] = Object.keys(configOf(pair));
    const problems = problemsOf(configOf(pair));
    assert.deepEqual(
      problems.map((problem) => problem.key),
      [key],
      pair,
    );
    assert.ok(problems[0].message.includes(key), pair);
  }
});

test('a wrong or incomplete setting names its key and the remedy', () => {
  for (const [config, expected] of [
    [{ 'slot.name': 'Has-Caps' }, /slot\.name: Use 1 to 63 lower-case/],
    [{ 'table.include.list': 'a', 'table.exclude.list': 'b' }, /table\.exclude\.list: .*Keep one/],
    [{ 'table.include.list': '(' }, /table\.include\.list/],
    [{ 'message.key.columns': 'a.b' }, /message\.key\.columns: Write it as/],
    [{ 'skipped.operations': 'r' }, /skipped\.operations: List any of/],
    [{ 'replica.identity.autoset.values': 'a.b:ALL' }, /autoset\.values: Write each entry as/],
    [{ 'signal.data.collection': 'signals' }, /signal\.data\.collection: Write the table as schema\.table/],
    [{ 'signal.enabled.channels': 'kafka' }, /needs signal\.kafka\.bootstrap\.servers/],
    [{ 'notification.enabled.channels': 'sink' }, /needs notification\.sink\.topic\.name/],
    [{ 'post.processors': 'x' }, /Missing required configuration "post\.processors\.x\.type"/],
    [{ 'post.processors': 'x', 'x.type': 'a.B' }, /x\.type: The built-in connector loads no Java classes/],
  ]) {
    assert.match(
      problemsOf(config)
        .map(({ message }) => message)
        .join(),
      expected,
    );
  }
});

test('the spellings of Debezium 1 and 2 keep their meaning, each with a warning', async (t) => {
  const { db, source } = await setUp(t, `${TABLE} CREATE TABLE u (id int PRIMARY KEY); INSERT INTO t VALUES (1)`, {
    'database.server.name': 'old',
    'table.whitelist': 'public.t',
    'column.blacklist': 'public.t.v',
    'snapshot.mode': 'never',
    'schema.history.internal.kafka.topic': 'unused',
  });
  delete source.config['topic.prefix'];
  delete source.config['plugin.name'];
  assert.deepEqual(await source.validate(), []);
  await source.start();
  await db.query(`INSERT INTO t VALUES (2, 'v'); INSERT INTO u VALUES (1)`);
  assert.deepEqual(
    (await drain(db, source)).map(({ topic, value }) => [topic, value.after]),
    [['old.public.t', { id: 2 }]],
  );
  for (const old of [
    'database.server.name',
    'table.whitelist',
    'column.blacklist',
    'snapshot.mode=never',
    'plugin.name',
  ]) {
    assertWarned(source, new RegExp(`^${old} .*is read as`, 'm'));
  }
});
