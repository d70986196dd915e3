import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { readConfigFile } from '#src/cli/files/checked-files.js';
import * as files from '#src/cli/files/config-files.js';
import { workerProblems, workerWarnings } from '#src/worker/worker-config.js';
import { scratchFiles } from '../support/workers.js';

const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));

const readWorkerFile = (path) => files.readWorkerFile(path, () => {});
const readConnectorFile = async (path) => (await files.readConnectorFile(path, assert.fail))[0];

async function warningsOf(read, path) {
  const warnings = [];
  return { content: await read(path, (warning) => warnings.push(warning)), warnings };
}

const AS_SAVED = {
  'as it is': (text) => text,
  'with CRLF': (text) => text.replaceAll('\n', '\r\n'),
  'with CR': (text) => text.replaceAll('\n', '\r'),
  'with a byte order mark': (text) => `\ufeff${text}`,
  'with no last line break': (text) => text.trimEnd(),
  'with a line of blanks': (text) => text.replace('\n', '\n   \n'),
  'as UTF-16': (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le'),
  'as big-endian UTF-16': (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
};
const latin1 = (text) => Buffer.from(text, 'latin1');
const withLatin1Comment = (text) => Buffer.concat([latin1('# für\n'), Buffer.from(text)]);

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
  assertReads(t, 'worker.properties', AS_SAVED, readWorkerFile, {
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
  const typos = { 'offset.flush.intervall.ms': '1', 'group.id': '"billing"' };
  const config = { ...(await readWorkerFile(fixture('worker.properties'))), ...typos };
  assert.deepEqual(workerProblems(config, 'distributed'), []);
  assert.deepEqual(workerWarnings(config, 'distributed'), [
    'The quotes around the value of group.id are part of it, as on the JVM.',
    'rest.port has no effect: as since Kafka 3.0. Use listeners.',
    'offset.flush.intervall.ms is not a setting, and is ignored. Did you mean offset.flush.interval.ms?',
  ]);
});

test("a container's variables are read from Docker's and Compose's files, by check and by the worker", async (t) => {
  const forms = {
    ...AS_SAVED,
    'with a comment in Latin-1': withLatin1Comment,
    'with blanks': (text) => text.replace(/^(\w+)=(.*)/gm, '\u00a0 $1 = $2 \t'),
    'with quotes': (text) => text.replace(/=(.*)/g, '="$1"'),
    'with quotes and comments': (text) => text.replace(/=(.*)/g, "='$1' # a note"),
    'with a continued line': (text) => text.replace(/=(one.test:9092,)(.*)/, '="$1\\\n  $2"'),
    'with a comment after a variable of another program': (text) => `${text}TZ=UTC # a note\n`,
    'for a shell': (text) => text.replace(/^CONNECT/gm, 'export CONNECT'),
  };
  for (const read of [readWorkerFile, async (path) => (await readConfigFile(path)).config]) {
    await assertReads(t, 'confluent.env', forms, read, {
      ...BILLING,
      'bootstrap.servers': 'one.test:9092,two.test:9092',
      'rest.advertised.host.name': 'worker.test',
      'ssl.key.password': 'Zürich#1',
    });
  }
});

test("a worker's key in another letter case, or with an invisible character, is pointed out", async () => {
  const { 'group.id': group, ...others } = await readWorkerFile(fixture('confluent.env'));
  assert.match(
    workerProblems({ ...others, 'group.id\u00a0': group }, 'distributed')[0].message,
    /There is a key "group.id\\u00a0": correct its spelling/,
  );
  const typos = { 'Offset.Flush.Interval.Ms': '1', 'Producer.Acks': '1', 'value.converter.Schemas.Enable': 'false' };
  assert.deepEqual(
    workerWarnings({ ...others, 'group.id': group, ...typos }, 'distributed'),
    Object.keys(typos).map((key) => `${key} is not a setting, and is ignored. Did you mean ${key.toLowerCase()}?`),
  );
});

test('properties that may not say what was meant are read as in Java, with a warning', async (t) => {
  const lines = [
    '# C:\\notes # and more \\ ',
    'tables=a, \\ ',
    '  b',
    'regex=a\\.b',
    'file=C:\\temp',
    'topic=t # the topic',
    'password="secret"',
    'fine=C\\:\\\\temp\\\\#1\\t\\u00e9 \\"x\\" \\\\ ',
  ];
  const { content, warnings } = await warningsOf(files.readConnectorFile, scratchFiles(t)('a', lines.join('\r\n')));
  assert.deepEqual(content[0].config, {
    tables: 'a,  ',
    b: '',
    regex: 'a.b',
    file: 'C:\temp',
    topic: 't # the topic',
    password: '"secret"',
    fine: 'C:\\temp\\#1\té "x" \\ ',
  });
  assert.deepEqual(
    warnings.map((warning) => warning.split(/[,.]/)[0]),
    [
      'Line 2 has blanks after its last backslash',
      'Line 4 has a single backslash',
      'Line 5 has a single backslash',
      'Line 6 has a # that is part of the value',
      'The quotes around the value of password are part of it',
    ],
  );
  assert.match(
    (await warningsOf(files.readWorkerFile, fixture('worker.properties'))).warnings.join(),
    /^Line 19 has a #/,
  );
});

test('a connector reads the same from YAML, however it was saved', (t) => {
  const forms = {
    ...AS_SAVED,
    'with blanks and comments': (text) => text.replaceAll('\n', '  # a note \n'),
    'with its kind in lower case': (text) => text.replace('KafkaConnector', 'kafkaconnector'),
  };
  return assertReads(t, 'orders.yaml', forms, readConnectorFile, {
    name: 'orders',
    config: ORDERS,
    initialState: 'PAUSED',
  });
});

test('YAML may merge maps, and hold resources of other kinds', async (t) => {
  const yaml = 'apiVersion: v1\nkind: Secret\n---\nname: a\nconfig:\n  <<: {topic: t, file: f}\n  file: g\n';
  assert.deepEqual(await warningsOf(files.readConnectorFile, scratchFiles(t)('a.YML', yaml)), {
    content: [{ name: 'a', config: { topic: 't', file: 'g' }, initialState: null }],
    warnings: ['A resource of kind Secret is passed over, since it is not a KafkaConnector.'],
  });
});

test('a connector reads the same from JSON and from properties', async (t) => {
  const request = { name: 'orders', config: ORDERS, initialState: null };
  await assertReads(t, 'orders.json', AS_SAVED, readConnectorFile, request);
  const forms = { ...AS_SAVED, 'with a comment in Latin-1': withLatin1Comment };
  const named = { ...request, config: { ...ORDERS, name: 'orders' } };
  await assertReads(t, 'orders.properties', forms, readConnectorFile, named);
});

test('a flat map takes the name of its file, and numbers keep their spelling', async (t) => {
  const path = scratchFiles(t)('flat.json', '{"a":1.0,"b":1e3,"c":9007199254740993,"d":"x","d":true}');
  const config = { a: '1.0', b: '1e3', c: '9007199254740993', d: 'true' };
  assert.deepEqual(await readConnectorFile(path), { name: 'flat', config, initialState: null });
});

test("a blank name gives way to the file's", async (t) => {
  const { name, config } = await readConnectorFile(scratchFiles(t)('blank.properties', 'name= \n'));
  assert.deepEqual([name, config], ['blank', { name: 'blank' }]);
});

test('a connector that was saved from GET /connectors/NAME is read', async (t) => {
  const saved = { name: 'a', config: { name: 'a' }, tasks: [{ connector: 'a', task: 0 }], type: 'source' };
  const { name, config } = await readConnectorFile(scratchFiles(t)('saved.json', JSON.stringify(saved)));
  assert.deepEqual({ name, config }, { name: 'a', config: { name: 'a' } });
});

test('a file that cannot be understood is refused with its place and cause', async (t) => {
  const write = scratchFiles(t);
  const refusals = [
    [
      readConnectorFile,
      'a.json',
      '{\n"a": 1,\n}',
      /a\.json: The JSON is malformed at line 3, column 1\. Remove the comma/,
    ],
    [readConnectorFile, 'b.json', '// note\n{}', /b\.json: The JSON is malformed at line 1.*no comments/],
    [readConnectorFile, 'a.json', '```json\n{}\n```', /code fence/],
    [readConnectorFile, 'a.json', '{“a”: 1}', /column 2\. Use straight double quotes/],
    [readConnectorFile, 'a.json', '{"a": "b\\.c"}', /column 9\. Write \\\\ for a backslash/],
    [readConnectorFile, 'a.json', '{"a": "b\n}', /Close the quotes/],
    [readConnectorFile, 'a.json', '{\r"a":\u00a01}', /line 2, column 5\. There is a no-break space/],
    [readConnectorFile, 'a.json', '{"a": 1\n "b": 2}', /line 2, column 2\. A comma or a colon is missing/],
    [readConnectorFile, 'a.json', '{"Name": "a", "Config": {}}', /Unrecognized field "Name".*name, config/],
    [readConnectorFile, 'a.json', latin1('{"a": "é"}'), /not valid UTF-8\. Save it as UTF-8/],
    [readConnectorFile, 'a.yaml', latin1('a: é'), /not valid UTF-8\. Save it as UTF-8/],
    [readConnectorFile, 'a.yaml', 'config:\n\ta: b', /line 2, column 1 \(tab as indent\)/],
    [readConnectorFile, 'a.yaml', '```yaml\na: b\n```', /line 1, column 1 \(a code fence\)/],
    [readConnectorFile, 'a.yaml', 'a:\u00a0b\nc: d', /line 1, column 1 \(a no-break space\)/],
    [
      (path) => files.readConnectorFile(path, () => {}),
      'a.yaml',
      'apiVersion: v1\nkind: Connector\n',
      /nor a resource of kind KafkaConnector/,
    ],
    [readWorkerFile, 'a.properties', Buffer.from('\xff\xfea\0\n\0b=c', 'latin1'), /Line 2 is not valid/],
    [readWorkerFile, 'a.properties', latin1('a=1\nb=é'), /Line 2 is not valid UTF-8\. Save it as UTF-8/],
    [readConnectorFile, 'a.yaml', 'password: *hunter2', /^(?!.*hunter2).*starts with \* in quotes/],
    [readConnectorFile, 'a.json', Buffer.from('{}', 'utf16le'), /UTF-16 without a byte order mark/],
    [readWorkerFile, 'a.properties', Buffer.from('a=b', 'utf16le'), /UTF-16 without a byte order mark/],
    [readWorkerFile, 'a.env', 'CONNECT_GROUP_ID=a # b', /group\.id has a #, which starts a comment for Compose/],
    [readConnectorFile, 'c.json', '{"topics":["a"]}', /topics must be a string.*comma-separated/],
    [readWorkerFile, 'd.properties', 'a=1\nb=C:\\users', /d\.properties: Line 2 has a \\u/],
    [readWorkerFile, 'e.json', '{}', /it is JSON, but a worker's settings are a properties file/],
    [readWorkerFile, 'missing', undefined, /missing: there is no such file/],
  ];
  for (const [read, name, content, message] of refusals) await assert.rejects(read(write(name, content)), message);
});
