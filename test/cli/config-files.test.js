import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { readConfigFile } from '#src/cli/check/files.js';
import { readConnectorFile, readWorkerFile } from '#src/cli/config-files.js';
import { workerProblems, workerWarnings } from '#src/cli/worker-config.js';
import { scratchFiles } from '../support/workers.js';

const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));

const AS_SAVED = {
  'as it is': (text) => text,
  'with CRLF': (text) => text.replaceAll('\n', '\r\n'),
  'with a byte order mark': (text) => `\ufeff${text}`,
  'with no last line break': (text) => text.trimEnd(),
  'with a line of blanks': (text) => text.replace('\n', '\n   \n'),
};
const AS_SAVED_ON_WINDOWS = { ...AS_SAVED, 'as UTF-16': (text) => Buffer.from(`\ufeff${text}`, 'utf16le') };

async function assertReads(t, name, forms, read, expected) {
  const write = scratchFiles(t);
  for (const [form, save] of Object.entries(forms)) {
    assert.deepEqual(await read(write(name, save(readFileSync(fixture(name), 'utf8')))), expected, `${name} ${form}`);
  }
}

const BILLING = {
  'group.id': 'billing',
  'config.storage.topic': 'billing-configs',
  'offset.storage.topic': 'billing-offsets',
  'status.storage.topic': 'billing-status',
  'key.converter': 'org.apache.kafka.connect.storage.StringConverter',
  'value.converter': 'org.apache.kafka.connect.json.JsonConverter',
};

const ORDERS = {
  _comment: 'Zürich',
  'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
  'tasks.max': '1',
  'database.hostname': 'db.test',
  'database.port': '5432',
  'database.user': 'capture',
  'database.password': '${directory:/run/secrets:db}',
  'database.dbname': 'shop',
  'plugin.name': 'pgoutput',
  'topic.prefix': 'shop',
  'table.include.list': String.raw`public\.orders_\d+, public.items`,
  'tombstones.on.delete': 'false',
  transforms: 'route',
  'transforms.route.type': 'org.apache.kafka.connect.transforms.RegexRouter',
  'transforms.route.regex': String.raw`shop\.(?<rest>\p{Lower}++\..*)`,
  'transforms.route.replacement': '${rest}',
};

test("a worker's properties are read as Java reads them, however the file was saved", (t) =>
  assertReads(t, 'worker.properties', AS_SAVED_ON_WINDOWS, readWorkerFile, {
    ...BILLING,
    'bootstrap.servers': 'one.test:9092, two.test:9092',
    'value.converter.schemas.enable': 'FALSE',
    'internal.key.converter': 'org.apache.kafka.connect.json.JsonConverter',
    'rest.port': '8083',
    'client.id': 'café',
    'producer.sasl.jaas.config':
      'org.apache.kafka.common.security.plain.PlainLoginModule required username="$login" password="a=b;c#d";',
    'plugin.path': '/opt/plugins # not a comment',
  }));

test('unknown and obsolete worker keys are no problem, and those that mislead get a warning', async () => {
  const slips = { 'offset.flush.intervall.ms': '1', 'group.id': '"billing"' };
  const config = { ...(await readWorkerFile(fixture('worker.properties'))), ...slips };
  assert.deepEqual(workerProblems(config, 'distributed'), []);
  assert.deepEqual(workerWarnings(config, 'distributed'), [
    'The quotes around the value of group.id are part of it, as on the JVM.',
    'rest.port has no effect: as since Kafka 3.0. Use listeners.',
    'offset.flush.intervall.ms is not a setting, and is ignored. Did you mean offset.flush.interval.ms?',
  ]);
});

test("a container's variables are read from Docker's and Compose's files", (t) => {
  const forms = {
    ...AS_SAVED,
    'with quotes': (text) => text.replace(/=(.*)/g, '="$1"'),
    'for a shell': (text) => text.replace(/^CONNECT/gm, 'export CONNECT'),
  };
  return assertReads(t, 'confluent.env', forms, async (path) => (await readConfigFile(path)).config, {
    ...BILLING,
    'bootstrap.servers': 'one.test:9092,two.test:9092',
    'rest.advertised.host.name': 'worker.test',
  });
});

test('a connector reads the same from JSON and from properties', async (t) => {
  const request = { name: 'orders', config: ORDERS, initialState: null };
  await assertReads(t, 'orders.json', AS_SAVED_ON_WINDOWS, readConnectorFile, request);
  const forms = { ...AS_SAVED_ON_WINDOWS, 'as Latin-1': (text) => Buffer.from(text, 'latin1') };
  const named = { ...request, config: { ...ORDERS, name: 'orders' } };
  await assertReads(t, 'orders.properties', forms, readConnectorFile, named);
});

test('a flat map takes the name of its file, and numbers keep their spelling', async (t) => {
  const path = scratchFiles(t)('flat.json', '{"a":1.0,"b":1e3,"c":9007199254740993,"d":"x","d":true}');
  const config = { a: '1.0', b: '1e3', c: '9007199254740993', d: 'true' };
  assert.deepEqual(await readConnectorFile(path), { name: 'flat', config, initialState: null });
});

test('a connector that was saved from GET /connectors/NAME is read', async (t) => {
  const saved = { name: 'a', config: { name: 'a' }, tasks: [{ connector: 'a', task: 0 }], type: 'source' };
  const { name, config } = await readConnectorFile(scratchFiles(t)('saved.json', JSON.stringify(saved)));
  assert.deepEqual({ name, config }, { name: 'a', config: { name: 'a' } });
});

test('a file that cannot be understood is refused with its place and cause', async (t) => {
  const write = scratchFiles(t);
  const refusals = [
    [readConnectorFile, 'a.json', '{\n"a": 1,\n}', /a\.json: The JSON is malformed at line 3, column 1/],
    [readConnectorFile, 'b.json', '// note\n{}', /b\.json: The JSON is malformed at line 1/],
    [readConnectorFile, 'c.json', '{"topics":["a"]}', /topics must be a string.*comma-separated/],
    [readWorkerFile, 'd.properties', 'a=1\nb=C:\\users', /d\.properties: Line 2 has a \\u/],
    [readWorkerFile, 'e.json', '{}', /it is JSON, but a worker's settings are a properties file/],
    [readWorkerFile, 'missing', undefined, /missing: there is no such file/],
  ];
  for (const [read, name, content, message] of refusals) await assert.rejects(read(write(name, content)), message);
});
