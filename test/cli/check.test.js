import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { freePort } from '#scripts/stack/index.js';
import { readTopic, writeTopic } from '../support/topics.js';
import { FILE_SOURCE, fileSource, newCluster, propertiesText, runPenstock, scratchFiles } from '../support/workers.js';

const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
const ORDERS = JSON.parse(readFileSync(fixture('orders.json'), 'utf8')).config;
const WORKER = readFileSync(fixture('worker.properties'), 'utf8');
const COMMITTED = 'consumer.override.isolation.level=read_committed';
const UNCOMMITTED = 'consumer.override.isolation.level=read_uncommitted';

async function check(t, ...args) {
  const { code, stdout, stderr } = await runPenstock(t, ['check', '--json', ...args]).ended;
  assert.equal(stderr, '');
  const report = JSON.parse(stdout);
  assert.equal(report.ok, code === 0);
  const of = (name) => report.results.find((result) => result.name.endsWith(name));
  const at = (name, level) => of(name).findings.filter((finding) => finding.level === level);
  return {
    ...report,
    code,
    stdout,
    verdicts: report.results.map(({ verdict }) => verdict),
    keys: (name, level) => at(name, level).map(({ key }) => key),
    toSet: (name) => at(name, 'default').flatMap(({ key, value }) => (value === null ? [] : [`${key}=${value}`])),
    text: (name, level) =>
      at(name, level)
        .map(({ message }) => message)
        .join('\n'),
  };
}

function connectorFiles(t, configs) {
  const write = scratchFiles(t);
  return Object.entries(configs).map(([name, config]) => write(`${name}.json`, JSON.stringify(config)));
}

/** Stands for a JVM worker behind a proxy. The real one is asked in test/compat/takeover/check.test.js. */
async function serve(t, replies) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    const reply = replies[request.url];
    response.writeHead(reply === undefined ? 404 : 200).end(JSON.stringify(reply));
  }).listen(0, '127.0.0.1');
  t.after(() => server.close());
  await once(server, 'listening');
  return { host: `127.0.0.1:${server.address().port}`, requests };
}

test('files of every kind that Penstock can run give 0', async (t) => {
  const report = await check(
    t,
    ...['worker.properties', 'confluent.env', 'orders.json', 'orders.properties'].map(fixture),
  );
  assert.deepEqual(
    report.results.map(({ kind, verdict }) => `${kind} ${verdict}`),
    ['worker ok', 'worker ok', 'connector ok', 'connector ok'],
  );
  assert.equal(report.code, 0);
});

test('each class and setting in the way is named, and a placeholder is not judged', async (t) => {
  const files = connectorFiles(t, {
    unknown: { 'connector.class': 'example.Source' },
    several: { ...ORDERS, 'transforms.route.type': 'example.Route', converters: 'geo', 'tasks.max': null },
    renamed: { name: 'renamed', config: { ...ORDERS, name: 'other' } },
    provided: { ...ORDERS, 'database.port': '${env:PORT}' },
    boundary: fileSource('lines', { 'transaction.boundary': 'connector' }),
  });
  const { code, keys, verdicts } = await check(t, ...files);
  assert.deepEqual(keys('unknown', 'problem'), ['connector.class']);
  assert.deepEqual(keys('several', 'problem'), ['transforms.route.type', 'converters', 'tasks.max']);
  assert.deepEqual(keys('renamed', 'problem'), ['name']);
  assert.deepEqual(keys('provided', 'note'), ['database.port']);
  assert.deepEqual(keys('boundary', 'problem'), ['transaction.boundary']);
  assert.deepEqual([code, verdicts], [1, ['blocked', 'blocked', 'blocked', 'ok', 'blocked']]);
});

test('a secret that a config provider gives is not judged, in a worker or a connector', async (t) => {
  const login = (prefix) => ({
    [`${prefix}security.protocol`]: 'SASL_SSL',
    [`${prefix}sasl.mechanism`]: 'PLAIN',
    [`${prefix}sasl.jaas.config`]: '${env:JAAS}',
  });
  const logins = propertiesText({ ...login(''), ...login('producer.'), ...login('consumer.') });
  const worker = scratchFiles(t)('worker.properties', WORKER + logins);
  const sink = { 'connector.class': 'io.confluent.connect.jdbc.JdbcSinkConnector', topics: 'orders' };
  const files = connectorFiles(t, {
    inherits: ORDERS,
    overrides: { ...ORDERS, ...login('producer.override.') },
    provided: { ...sink, 'connection.url': '${env:URL}' },
    oracle: { ...sink, 'connection.url': 'jdbc:oracle:thin:@${env:HOST}' },
  });
  const { keys, verdicts, stdout } = await check(t, worker, ...files);
  assert.deepEqual(verdicts, ['ok', 'ok', 'ok', 'ok', 'blocked'], stdout);
  assert.ok(keys('worker.properties', 'note').includes('sasl.jaas.config'));
  assert.ok(keys('provided', 'note').includes('connection.url'));
});

test("connectors are held to the worker's file, whose own problems are reported once", async (t) => {
  const changes = propertiesText({
    'connector.client.config.override.policy': 'None',
    'producer.interceptor.classes': 'example.Interceptor',
    'config.providers': 'vault',
    'config.providers.vault.class': 'example.Vault',
  });
  const worker = scratchFiles(t)('worker.properties', WORKER + changes);
  const strict = { 'producer.override.linger.ms': 5 };
  const files = connectorFiles(t, {
    plain: ORDERS,
    override: { ...ORDERS, ...strict },
    exact: fileSource('lines', { 'exactly.once.support': 'required' }),
  });
  const { keys } = await check(t, ...files, worker);
  assert.deepEqual(keys('worker.properties', 'problem'), [
    'config.providers.vault.class',
    'producer.interceptor.classes',
  ]);
  assert.deepEqual(keys('plain', 'problem'), []);
  assert.deepEqual(keys('override', 'problem'), Object.keys(strict));
  assert.deepEqual(keys('exact', 'problem'), ['exactly.once.support', 'file']);
});

test('--hand-back makes risks of what the JVM would ignore or misread', async (t) => {
  const files = [
    scratchFiles(t)('worker.properties', `${WORKER}penstock.task.threads=2\nclient.id=café\n`),
    ...connectorFiles(t, {
      old: {
        ...ORDERS,
        'snapshot.mode': 'never',
        transforms: 'drop',
        'transforms.drop.type': 'org.apache.kafka.connect.transforms.ReplaceField$Value',
        'transforms.drop.blacklist': 'before',
      },
    }),
  ];
  const plain = await check(t, ...files);
  assert.deepEqual([plain.verdicts, plain.keys('old', 'risk')], [['ok', 'differs'], ['transforms.drop']]);
  const { code, keys, text } = await check(t, '--hand-back', ...files);
  assert.deepEqual(keys('worker.properties', 'risk'), ['penstock.task.threads', 'client.id']);
  assert.match(text('old', 'risk'), /snapshot\.mode=never.*\n.*blacklist/);
  assert.equal(code, 1);
});

test("users' text stays text, and secrets are not printed", async (t) => {
  const name = 'a\u001b[2J\nok\u009b\u202e';
  const files = connectorFiles(t, {
    loud: {
      name,
      config: {
        ...ORDERS,
        'database.port': 'postgres://user:marlin@fish@db.test/shop?password=swordfish',
        'database.sslfactory': 'example.Factory',
        'column.mask.hash.NONE.with.salt.swordfish': '(',
        'producer.override.key.serializer': 'Login required password="marlin fish";',
      },
    },
  });
  const { stdout, code } = await runPenstock(t, ['check', ...files]).ended;
  const json = await check(t, ...files);
  assert.ok(stdout.startsWith(String.raw`cannot run    connector a\u001b[2J\u000aok\u009b\u202e (`), stdout);
  assert.match(stdout, /postgres:\/\/user:\[hidden\]@db\.test/);
  assert.equal(json.results[0].name, name);
  for (const text of [stdout, json.stdout]) assert.doesNotMatch(text, /marlin|fish|[^\n -~]/);
  assert.equal(code, 1);
});

test('what cannot be read gives 3, and the rest is still checked', async (t) => {
  const write = scratchFiles(t);
  const closed = `127.0.0.1:${await freePort()}`;
  const files = [write('absent'), write('notes.txt', 'Some notes.\n'), fixture('orders.json')];
  const { code, verdicts, text, stdout } = await check(t, `http://me:swordfish@${closed}`, ...files);
  assert.match(text(closed, 'unread'), /ECONNREFUSED/);
  assert.match(text('notes.txt', 'unread'), /neither a connector's config/);
  assert.doesNotMatch(stdout, /swordfish/);
  assert.deepEqual([code, verdicts], [3, ['unread', 'unread', 'unread', 'ok']]);
  assert.equal((await runPenstock(t, ['check', '--jsno', files[2]]).ended).code, 2);
});

test('a cluster is read with GETs alone, under its path and login', async (t) => {
  const { host, requests } = await serve(t, {
    '/connect/': { version: '4.4.0', commit: 'abc' },
    '/connect/connectors': ['a/b', 'gone', 'decoded'],
    '/connect/connectors/a%2Fb/config': { ...ORDERS, old: null },
    '/connect/connectors/decoded/config': { ...ORDERS, 'plugin.name': undefined },
  });
  const { direction, code, verdicts, text } = await check(t, `http://me:p%40ss@${host}/connect`);
  assert.deepEqual([direction, code, verdicts], ['takeover', 3, ['unread', 'ok', 'differs']]);
  assert.match(text('decoded', 'risk'), /decoderbufs/);
  const kinds = new Set(requests.map(({ method, headers }) => `${method} ${headers.authorization}`));
  assert.deepEqual([...kinds], [`GET Basic ${btoa('me:p@ss')}`]);
});

test('a risk counts only in its own direction', async (t) => {
  const polling = {
    'connector.class': 'io.confluent.connect.jdbc.JdbcSourceConnector',
    'connection.url': 'jdbc:postgresql://db.test/shop',
    mode: 'timestamp',
    'timestamp.column.name': 'changed',
  };
  const old = { ...ORDERS, 'table.include.list': undefined, 'table.whitelist': 'public.orders' };
  const ordinary = {
    debezium1: { ...old, 'topic.prefix': undefined, 'database.server.name': 'shop', 'snapshot.mode': 'never' },
    polling,
    typo: { ...polling, 'Table.Whitelist': 'orders' },
  };
  const changing = { ignored: old, narrowed: { ...polling, 'table.where': 'id > 5' } };
  const clusterOf = async (configs) => {
    const replies = Object.entries(configs).flatMap(([name, config]) => [
      [`/connectors/${name}/config`, config],
      [`/connectors/${name}/offsets`, { offsets: [] }],
    ]);
    const root = { '/': { version: '4.4.0', commit: 'abc' }, '/connectors': Object.keys(configs) };
    return `http://${(await serve(t, { ...root, ...Object.fromEntries(replies) })).host}`;
  };
  const url = await clusterOf(ordinary);
  const [takeover, handBack] = [await check(t, url), await check(t, '--hand-back', url)];
  assert.deepEqual([takeover.code, takeover.verdicts], [0, ['ok', 'ok', 'ok']]);
  assert.deepEqual(takeover.keys('polling', 'default'), ['timestamp.granularity', 'date.calendar.system']);
  assert.deepEqual(takeover.keys('typo', 'note'), ['Table.Whitelist']);
  assert.deepEqual([handBack.code, handBack.verdicts], [1, ['differs', 'differs', 'differs']]);
  assert.match(handBack.text('polling', 'risk'), /would lose rows/);

  const { code, text } = await check(t, await clusterOf(changing));
  assert.equal(text('ignored', 'risk'), 'Debezium ignores table.whitelist, which would begin to take effect.');
  assert.equal(text('narrowed', 'risk'), 'The JVM connector ignores table.where, which would begin to take effect.');
  assert.equal(code, 1);

  const file = scratchFiles(t);
  const files = await check(
    t,
    file('ignored.json', JSON.stringify(old)),
    file('debezium1.json', JSON.stringify(ordinary.debezium1)),
  );
  assert.deepEqual([files.code, files.verdicts], [1, ['differs', 'ok']]);
  assert.match(files.text('ignored', 'risk'), /ignores table\.whitelist, and Penstock applies it/);
});

const JSON_VALUES = { 'value.converter': 'org.apache.kafka.connect.json.JsonConverter' };
const jdbcSink = (vendor) => ({
  'connector.class': `${vendor}.jdbc.JdbcSinkConnector`,
  'connection.url': 'jdbc:postgresql://db.test/shop',
  'insert.mode': 'insert',
  'offsets.table.name': 'offsets',
  topics: 'orders',
});
const AT_DEFAULTS = {
  shop: {
    ...ORDERS,
    ...JSON_VALUES,
    name: 'shop',
    'column.blacklist': 'public.orders.card',
    'topic.prefix': undefined,
    'database.server.name': 'shop',
    transforms: 'route,unwrap',
    'transforms.unwrap.type': 'io.debezium.transforms.ExtractNewRecordState',
  },
  confluent: {
    ...jdbcSink('io.confluent.connect'),
    'value.converter': 'io.confluent.connect.avro.AvroConverter',
    'value.converter.schema.registry.url': 'http://registry.test',
  },
  aiven: jdbcSink('io.aiven.connect'),
  debezium: jdbcSink('io.debezium.connector'),
};

test('each default that changes on the way in is listed with the line that keeps it, and fails nothing', async (t) => {
  const files = connectorFiles(t, AT_DEFAULTS);
  const { code, toSet, text, limits } = await check(t, ...files);
  const lines = [
    'skipped.operations=t',
    'include.unknown.datatypes=false',
    'event.converting.failure.handling.mode=warn',
    'publication.autocreate.mode=all_tables',
    'publish.via.partition.root=false',
    'unavailable.value.placeholder=__debezium_unavailable_value',
    'transforms.unwrap.replace.null.with.default=true',
    'transforms.unwrap.truncate.handling.mode=drop',
    'value.converter.replace.null.with.default=true',
  ];
  assert.deepEqual([code, toSet('shop')], [0, lines]);
  assert.match(text('shop', 'default'), /added to the filters gets a snapshot.*\n.*stay out of record keys/);
  assert.deepEqual(toSet('confluent'), [
    'replace.null.with.default=true',
    'value.converter.ignore.default.for.nullables=false',
    UNCOMMITTED,
  ]);
  assert.deepEqual(
    [toSet('aiven'), toSet('debezium')],
    [['replace.null.with.default=true', UNCOMMITTED], [UNCOMMITTED]],
  );
  assert.match(limits.at(-1), /set replace\.null\.with\.default=true \(JSON\)/);

  const { stdout } = await runPenstock(t, ['check', files[0]]).ended;
  assert.ok(stdout.replace(/^ +/gm, '').includes(`set before the move:\n${lines.join('\n')}\n\n`), stdout);

  const kept = { ...AT_DEFAULTS.shop, ...Object.fromEntries(lines.map((line) => line.split('='))) };
  const provided = { ...kept, name: 'provided', 'column.blacklist': '', 'include.unknown.datatypes': '${env:UNKNOWN}' };
  const after = await check(t, ...connectorFiles(t, { kept, provided }));
  assert.deepEqual([after.code, after.keys('shop', 'default')], [0, [null, null]]);
  assert.deepEqual(after.keys('provided', 'default'), [null]);
});

test('on the way back the lines are those that keep what Penstock does', async (t) => {
  const { toSet, text } = await check(t, '--hand-back', ...connectorFiles(t, AT_DEFAULTS));
  assert.deepEqual(toSet('shop'), [
    'skipped.operations=none',
    'include.unknown.datatypes=true',
    'event.converting.failure.handling.mode=fail',
    'publish.via.partition.root=true',
    'transforms.unwrap.replace.null.with.default=false',
    'value.converter.replace.null.with.default=false',
  ]);
  assert.match(text('shop', 'default'), /masked or excluded column in clear/);
  assert.deepEqual(toSet('confluent'), [
    'replace.null.with.default=false',
    'value.converter.ignore.default.for.nullables=true',
    COMMITTED,
  ]);
  assert.deepEqual(toSet('aiven'), [COMMITTED]);
  assert.match(text('aiven', 'default'), /has no key/);
});

test("a JDBC sink's defaults are listed where they would make it keep a copy", async (t) => {
  const bare = { ...AT_DEFAULTS.debezium, 'insert.mode': undefined, 'offsets.table.name': undefined };
  const keyed = { ...bare, name: 'keyed', 'insert.mode': 'upsert', 'primary.key.mode': 'record_key' };
  const files = connectorFiles(t, { bare, keyed });
  const { toSet } = await check(t, ...files);
  const lines = ['delete.enabled=false', 'truncate.enabled=false', 'triggers.enabled=true', 'offsets.table.name=none'];
  assert.deepEqual(toSet('bare'), ['insert.mode=insert', ...lines, UNCOMMITTED]);
  assert.deepEqual(toSet('keyed'), [...lines, UNCOMMITTED]);
  const back = await check(t, '--hand-back', ...files);
  assert.deepEqual([back.toSet('bare'), back.toSet('keyed')], [[COMMITTED], ['delete.enabled=true', COMMITTED]]);
});

test("TimestampConverter's unit is listed both ways, unless it is set", async (t) => {
  const unset = {
    ...AT_DEFAULTS.debezium,
    transforms: 'time',
    'transforms.time.type': 'org.apache.kafka.connect.transforms.TimestampConverter$Value',
    'transforms.time.target.type': 'Timestamp',
    'transforms.time.replace.null.with.default': 'true',
  };
  const set = { ...unset, name: 'set', 'transforms.time.unix.precision': 'microseconds' };
  const files = connectorFiles(t, { debezium: unset, set });
  const { toSet } = await check(t, ...files);
  assert.deepEqual(
    [toSet('debezium'), toSet('set')],
    [['transforms.time.unix.precision=milliseconds', UNCOMMITTED], [UNCOMMITTED]],
  );
  const { text } = await check(t, '--hand-back', ...files);
  assert.match(text('debezium', 'default'), /as milliseconds\. Set the field's unit/);
});

test("a sink's isolation level is listed both ways, and client keys are noted or refused", async (t) => {
  const sink = (keys) => ({
    'connector.class': 'FileStreamSink',
    topics: 'lines',
    ...Object.fromEntries(Object.entries(keys).map(([key, value]) => [`consumer.override.${key}`, value])),
  });
  const wrong = {
    'partition.assignment.strategy': 'nonsense',
    'group.protocol': 'nonsense',
    'fetch.min.bytes': '-1',
    'exclude.internal.topics': 'false',
  };
  const files = connectorFiles(t, {
    unset: sink({}),
    given: sink({ 'isolation.level': 'read_committed', 'check.crcs': 'false', 'client.rack': 'east' }),
    wrong: { ...sink(wrong), 'producer.override.max.block.ms': 'nonsense' },
    slow: sink({ 'heartbeat.interval.ms': '45000' }),
  });
  const [onward, back] = await Promise.all([check(t, ...files), check(t, '--hand-back', files[0])]);
  const levels = (report, name) => report.toSet(name).filter((line) => line.includes('isolation'));
  const overrides = (name, level) => onward.keys(name, level).flatMap((key) => key?.split('.override.')[1] ?? []);
  assert.deepEqual(levels(onward, 'unset'), [UNCOMMITTED]);
  assert.deepEqual(levels(back, 'unset'), [COMMITTED]);
  assert.deepEqual([levels(onward, 'given'), overrides('given', 'note')], [[], ['check.crcs']]);
  assert.deepEqual(overrides('wrong', 'problem').sort(), [...Object.keys(wrong), 'max.block.ms'].sort());
  assert.deepEqual(overrides('slow', 'problem'), ['heartbeat.interval.ms']);
});

test("an inherited converter's key belongs in the worker's file", async (t) => {
  const key = 'value.converter.replace.null.with.default';
  const worker = scratchFiles(t)('worker.properties', `${WORKER}key.converter.replace.null.with.default=true\n`);
  const files = connectorFiles(t, {
    inherits: fileSource('lines', { 'key.converter': undefined, 'value.converter': undefined, [key]: 'true' }),
    own: fileSource('lines', { 'key.converter': undefined, ...JSON_VALUES, [key]: 'true' }),
  });
  const { toSet, keys, text } = await check(t, worker, ...files);
  assert.deepEqual(toSet('worker.properties'), [`${key}=true`, 'listeners=http://:8083']);
  assert.deepEqual([keys('inherits', 'default'), toSet('inherits')], [['file.charset', key], []]);
  assert.match(text('inherits', 'default'), /takes true in the worker's file/);
  assert.deepEqual(keys('own', 'default'), ['file.charset']);
});

test('a name under which the JVM would not find a plugin is a risk on the way back', async (t) => {
  const cast = { transforms: 'cast', 'transforms.cast.type': 'Cast$Key', 'transforms.cast.spec': 'string' };
  const sinks = ['io.confluent.connect.jdbc.JdbcSinkConnector', 'io.debezium.connector.jdbc.JdbcSinkConnector'];
  const files = connectorFiles(t, {
    blank: { ...ORDERS, 'key.converter': 'JsonConverter ' },
    nested: { ...ORDERS, ...cast },
    short: { ...ORDERS, 'connector.class': 'Postgres', 'transforms.route.type': 'RegexRouter' },
    twin: { 'connector.class': 'JdbcSink', 'connection.url': 'jdbc:postgresql://db.test/shop', topics: 'orders' },
  });
  const plugins = [ORDERS['connector.class'], ...sinks].map((name) => ({ class: name }));
  const jvm = await serve(t, { '/connector-plugins?connectorsOnly=false': plugins });
  const { verdicts, text } = await check(t, '--jvm', `http://${jvm.host}`, ...files);
  assert.deepEqual(verdicts, ['differs', 'differs', 'ok', 'differs']);
  assert.match(
    text('nested', 'risk'),
    /Set transforms\.cast\.type to org\.apache\.kafka\.connect\.transforms\.Cast\$Key/,
  );
  assert.ok(text('twin', 'risk').includes(sinks.join(' and ')));
});

test('YAML is checked, a doubt is a note, and a key in another letter case is a problem', async (t) => {
  const properties = `${readFileSync(fixture('orders.properties'), 'utf8')}Column.Exclude.List=card # secret\n`;
  const { verdicts, results, text } = await check(
    t,
    fixture('orders.yaml'),
    scratchFiles(t)('typo', properties.replace('orders', 'typo')),
  );
  assert.deepEqual([results[0].name, verdicts], ['orders', ['ok', 'blocked']]);
  assert.match(text('typo', 'problem'), /Correct it to column\.exclude\.list/);
  assert.match(text('typo', 'note'), /Line 19 has a #/);
});

test('pointed at Penstock it names what going back would change, and stores nothing', async (t) => {
  const cluster = newCluster(t);
  const worker = await cluster.startWorker();
  await worker.create('lines', fileSource(scratchFiles(t)('lines')), { initial_state: 'STOPPED' });
  const sorted = { ...ORDERS, name: 'sorted', 'snapshot.scan.order.columns': 'created_at' };
  await writeTopic(`${cluster.group}-configs`, [
    ['target-state-sorted', '{"state":"PAUSED","state.v2":"STOPPED"}'],
    ['connector-sorted', JSON.stringify({ properties: sorted })],
  ]);
  const unfinished = '{"lsn":9007199254740991,"snapshot":"INITIAL","snapshot_completed":false}';
  await writeTopic(`${cluster.group}-offsets`, [['["sorted",{"server":"shop"}]', unfinished]]);
  await worker.awaitStates('sorted', 'STOPPED');
  const stored = () => Promise.all(['configs', 'offsets'].map((name) => readTopic(`${cluster.group}-${name}`)));
  const before = await stored();

  const report = await check(t, worker.url);
  assert.deepEqual([report.direction, report.code, report.verdicts], ['hand-back', 1, ['ok', 'differs']]);
  assert.match(report.text('sorted', 'risk'), /ignores snapshot\.scan\.order\.columns.*\n.*snapshot is unfinished/);
  assert.deepEqual(report.keys('lines', 'note'), ['connector.class']);

  const plugins = [{ class: ORDERS['connector.class'] }];
  const jvm = await serve(t, { '/connector-plugins?connectorsOnly=false': plugins });
  const compared = await check(t, worker.url, '--jvm', `http://${jvm.host}`);
  assert.ok(compared.text('lines', 'risk').includes(`lacks ${FILE_SOURCE}`));
  assert.deepEqual(compared.keys('sorted', 'note'), []);
  assert.deepEqual(await stored(), before);
});
