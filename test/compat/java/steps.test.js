// Plugins that others wrote, beside the JVM worker with the same jars and configs.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { debeziumPluginPath, javaEnvironment, startJvmWorker, startPenstock } from '#scripts/stack/index.js';
import { resolveJars } from '#scripts/stack/jars.js';
import { startRegistry } from '#scripts/stack/registry.js';
import { KafkaClient, TopicReader } from '#src/kafka/index.js';
import { transforms } from '../../jvm/workers.js';
import { createDatabase, eventually, kafkaBootstrap, silentLog, uniqueName } from '../../support/servers.js';
import { awaitRecords } from '../../support/topics.js';
import { newCluster, POSTGRES_SOURCE, scratchFiles } from '../../support/workers.js';

const KAFKAS_OWN = /^(kafka-clients|connect-\w+|slf4j-api|jakarta\.ws\.rs-api)-/;
const APICURIO = 'io.apicurio.registry.utils.converter.AvroConverter';
const ICEBERG = 'org.apache.iceberg.connect.transforms';
const JSON_CONVERTER = 'org.apache.kafka.connect.json.JsonConverter';

const TABLE = `
  CREATE TABLE items (
    id bigint PRIMARY KEY, price numeric(30, 4), day date, at timestamp(3), clock time(3), small smallint DEFAULT 7,
    ratio real, exact float8, note text, raw bytea, tags int[], flag boolean NOT NULL DEFAULT true, document json);
  INSERT INTO items VALUES
    (9007199254740993, -12345678901234567890.1200, '1969-12-31', '2001-02-03 04:05:06.789', '23:59:59.999', -1,
      0.1, 1e-7, 'é😀"', '\\x00ff', '{1,NULL}', false, '{"a": [1, 2], "b": {"c": "d"}}'),
    (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, true, '{}')`;

async function pluginPath() {
  const apicurio = ['io.apicurio:apicurio-registry-utils-converter:2.6.13.Final'];
  const iceberg = ['org.apache.iceberg:iceberg-kafka-connect-transforms:1.10.0'];
  return [
    await debeziumPluginPath(),
    await resolveJars('apicurio-converter', apicurio, KAFKAS_OWN),
    await resolveJars('iceberg-transforms', iceberg, KAFKAS_OWN),
  ].join();
}

async function bytesIn(topic, count) {
  await awaitRecords(topic, count);
  const client = new KafkaClient({ 'bootstrap.servers': kafkaBootstrap() }, silentLog);
  const hex = (bytes) => bytes && Buffer.from(bytes).toString('hex');
  const found = [];
  const onRecords = (records) => {
    for (const { key, value, headers } of records)
      found.push([hex(key), hex(value), headers.map((header) => [header.key, hex(header.value)])]);
  };
  const reader = new TopicReader(client, { topic, isolation: 'read_committed', onRecords });
  const signal = AbortSignal.timeout(60_000);
  await reader.start(signal);
  await reader.readToEnd(signal);
  await reader.stop();
  await client.close();
  return found;
}

const both = (role, className, keys) =>
  Object.fromEntries([[role, className], ...Object.entries(keys).map(([key, value]) => [`${role}.${key}`, value])]);

test("Apicurio's converter and Iceberg's transforms", async (t) => {
  const settings = { 'plugin.path': await pluginPath(), 'plugin.discovery': 'hybrid_warn' };
  const env = await javaEnvironment();
  const registry = await startRegistry();
  t.after(() => registry.stop());
  const starts = [startJvmWorker, (properties) => startPenstock(properties, { env })];
  const [jvm, penstock] = await Promise.all(starts.map((start) => newCluster(t, settings).startWorker({}, start)));
  const ask = (method, path, body) => Promise.all([jvm, penstock].map((side) => side.expect(200, method, path, body)));
  const database = await createDatabase(t);
  await database.query(TABLE);

  /** The topic is named last, so that all that a transform or converter sees before is the same on both sides. */
  async function snapshot(worker, steps, converters) {
    const topic = uniqueName('items');
    await worker.create(topic, {
      'connector.class': POSTGRES_SOURCE,
      ...database.config,
      'plugin.name': 'pgoutput',
      'topic.prefix': 'shop',
      'slot.name': topic,
      'publication.name': topic,
      'snapshot.mode': 'initial_only',
      'snapshot.select.statement.overrides': 'public.items',
      'snapshot.select.statement.overrides.public.items': 'SELECT * FROM items ORDER BY id',
      'time.precision.mode': 'connect',
      ...transforms(...steps, {
        type: 'org.apache.kafka.connect.transforms.RegexRouter',
        regex: '.*',
        replacement: topic,
      }),
      ...converters,
      // Debezium adds a header that differs for each run.
      'extended.headers.enabled': 'false',
    });
    const records = await bytesIn(topic, 2);
    await worker.expect(204, 'DELETE', `/connectors/${topic}`);
    return { topic, records };
  }
  const field = (type, keys) => ({
    type: `org.apache.kafka.connect.transforms.${type}$Value`,
    'replace.null.with.default': 'false',
    ...keys,
  });
  const json = (role) => both(role, JSON_CONVERTER, { 'replace.null.with.default': 'false' });
  const avro = (role, keys) =>
    both(role, APICURIO, {
      'apicurio.registry.url': new URL('/apis/registry/v2', registry.url).href,
      'apicurio.registry.auto-register': 'true',
      // With the record's name for a subject, both sides get the same ids.
      'apicurio.registry.artifact-resolver-strategy': 'io.apicurio.registry.serde.avro.strategy.RecordIdStrategy',
      ...keys,
    });

  await t.test('they are listed and described alike', async () => {
    const isTheirs = (plugin) => /^(io\.apicurio|org\.apache\.iceberg)/.test(plugin.class);
    const [expected, actual] = (await ask('GET', '/connector-plugins?connectorsOnly=false')).map((all) =>
      all.filter(isTheirs),
    );
    assert.deepEqual(actual, expected);
    assert.ok(expected.length >= 8);
    for (const name of [...expected.map((plugin) => plugin.class), 'CopyValue']) {
      const [theirs, ours] = await ask('GET', `/connector-plugins/${name}/config`);
      assert.deepEqual(ours, theirs, name);
    }
  });

  await t.test('their keys are validated alike', async () => {
    const config = {
      name: 'checked',
      'connector.class': POSTGRES_SOURCE,
      ...transforms(
        { type: `${ICEBERG}.CopyValue`, 'source.field': 'id' },
        { type: 'JsonToMapTransform', 'json.root': 'maybe' },
      ),
    };
    const [expected, actual] = (await ask('PUT', '/connector-plugins/PostgresConnector/config/validate', config)).map(
      ({ configs }) =>
        configs
          .filter(({ value }) => /^transforms\.t\d\.(source|target|json)\./.test(value.name))
          .map(({ definition, value }) => ({ definition, value: { ...value, errors: value.errors.length > 0 } })),
    );
    assert.deepEqual(actual, expected);
    assert.deepEqual(
      expected.map(({ value }) => value.errors),
      [false, true, true],
    );
  });

  await t.test("a jar's connector is validated by its own validate()", async () => {
    const config = { name: 'checked', 'connector.class': POSTGRES_SOURCE, 'penstock.java.prefer': 'PostgresConnector' };
    Object.assign(config, database.config, { 'snapshot.mode': 'sometimes', 'database.password': 'hunter2' });
    const [expected, actual] = (await ask('PUT', '/connector-plugins/PostgresConnector/config/validate', config)).map(
      ({ configs }) =>
        Object.fromEntries(
          configs
            .filter(({ definition }) => /^(database|snapshot|slot|topic\.prefix)/.test(definition?.name))
            .map((key) => [key.definition.name, key]),
        ),
    );
    assert.deepEqual(actual, expected);
    assert.equal(expected['snapshot.mode'].value.errors.length, 1);
  });

  await t.test("Iceberg's transforms between built-in ones give the same bytes", async () => {
    const steps = [
      { type: `${ICEBERG}.DebeziumTransform` },
      { type: `${ICEBERG}.CopyValue`, 'source.field': 'price', 'target.field': 'copy' },
      field('ReplaceField', { exclude: '_cdc' }),
      { type: `${ICEBERG}.CopyValue`, 'source.field': 'at', 'target.field': 'again' },
    ];
    const converters = { ...json('key.converter'), ...json('value.converter') };
    const [expected, actual] = await Promise.all([jvm, penstock].map((side) => snapshot(side, steps, converters)));
    assert.deepEqual(actual.records, expected.records);
    assert.match(Buffer.from(actual.records[1][1], 'hex').toString(), /"id":9007199254740993,.*"again":981173106789/);
  });

  await t.test("Iceberg's JsonToMapTransform gives the same bytes", async () => {
    const steps = [
      field('ExtractField', { field: 'after' }),
      field('ExtractField', { field: 'document' }),
      { type: `${ICEBERG}.JsonToMapTransform` },
    ];
    const [expected, actual] = await Promise.all(
      [jvm, penstock].map((side) => snapshot(side, steps, json('value.converter'))),
    );
    assert.deepEqual(actual.records, expected.records);
  });

  for (const [where, keys] of Object.entries({
    headers: {},
    'the value': { 'apicurio.registry.headers.enabled': 'false', 'apicurio.registry.as-confluent': 'true' },
  })) {
    await t.test(
      `Apicurio's converter, with the schema's id in ${where}, writes the same bytes and reads them`,
      async (t) => {
        const converters = { ...avro('key.converter', keys), ...avro('value.converter', keys) };
        const steps = [field('ExtractField', { field: 'after' })];
        const expected = await snapshot(jvm, steps, converters);
        assert.deepEqual((await snapshot(penstock, steps, converters)).records, expected.records);

        const file = scratchFiles(t)('rows', '');
        await penstock.create(uniqueName('sink'), {
          'connector.class': 'FileStreamSink',
          topics: expected.topic,
          file,
          ...converters,
          ...transforms(
            { type: `${ICEBERG}.KafkaMetadataTransform` },
            field('ReplaceField', { include: 'id,price,note,_kafka_metadata_offset' }),
          ),
        });
        const rows = [
          'id=2,_kafka_metadata_offset=0',
          'id=9007199254740993,price=-12345678901234567890.1200,note=é😀",_kafka_metadata_offset=1',
        ];
        await eventually(() =>
          assert.equal(readFileSync(file, 'utf8'), rows.map((row) => `Struct{${row}}\n`).join('')),
        );
      },
    );
  }
});
