import assert from 'node:assert/strict';
import { appendFileSync, readFileSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { javaEnvironment } from '#scripts/stack/index.js';
import { countsOf, create, verify } from '../repair/support.js';
import { createDatabase, eventually, uniqueName } from '../support/servers.js';
import { awaitRecords, createTopic, writeTopic } from '../support/topics.js';
import { fileSource, postgresSource, runPenstock, STRING_CONVERTER, scratchFiles } from '../support/workers.js';
import { append, hostsOf, startJavaWorker, stepPlugins, transforms } from './workers.js';

const REVERSING = 'example.ReversingConverter';
const JSON_CONVERTER = 'org.apache.kafka.connect.json.JsonConverter';
const HOIST = { type: 'HoistField$Value', field: 'line' };
const EXTRACT = { type: 'ExtractField$Value', field: 'line' };
const HEADER = { type: 'InsertHeader', header: 'h', 'value.literal': 'abc' };

let worker;
before(async () => {
  worker = await startJavaWorker({
    'offset.flush.interval.ms': 300,
    'config.providers': 'vault',
    'config.providers.vault.class': 'example.Issuer',
    'config.providers.vault.param.prefix': 'secret-',
    'penstock.java.options': '-XX:TieredStopAtLevel=1 -Dtrust.password=hunter2',
  });
});
after(() => worker.kill());

async function runSource(t, lines, overrides) {
  const config = fileSource(scratchFiles(t)('lines', lines.map((line) => `${line}\n`).join('')), overrides);
  await worker.create(config.topic, config);
  return config;
}

const valuesOf = async (topic, count) => (await awaitRecords(topic, count)).map(({ value }) => value);

async function errorsOf(config) {
  const body = { name: 'checked', ...fileSource('/dev/null'), ...config };
  const { configs } = await worker.expect(200, 'PUT', '/connector-plugins/FileStreamSource/config/validate', body);
  return Object.fromEntries(configs.flatMap(({ value }) => value.errors.map((error) => [value.name, error])));
}

describe('Java steps', { concurrency: true }, () => {
  test('plugins are listed with and without a manifest, and a broken one is skipped', async () => {
    const listed = await worker.expect(200, 'GET', '/connector-plugins?connectorsOnly=false');
    assert.deepEqual(
      listed.filter((plugin) => plugin.class.startsWith('example.')),
      [
        { class: 'example.Append', type: 'transformation', version: '1.2.3' },
        { class: 'example.Contains', type: 'predicate' },
        { class: REVERSING, type: 'converter', version: '2' },
        { class: REVERSING, type: 'header_converter', version: '2' },
      ],
    );
    assert.equal(listed.filter((plugin) => plugin.class === JSON_CONVERTER).length, 2);
    assert.match(worker.output(), /Skipping the plugin example\.Broken in .*It cannot be made/);
  });

  test("a plugin's own ConfigDef describes and validates its keys", async () => {
    const keys = await worker.expect(200, 'GET', '/connector-plugins/Append/config');
    assert.deepEqual(
      keys.map((key) => [key.name, key.type, key.required, key.default_value]),
      [
        ['text', 'STRING', true, null],
        ['times', 'INT', false, '1'],
      ],
    );
    assert.deepEqual(await errorsOf(transforms({ type: 'Append', times: '0', 'plugin.version': '[2,)' })), {
      'transforms.t0.plugin.version':
        'Plugin example.Append not found that matches the version range [2,), available versions: [1.2.3]',
      'transforms.t0.text': 'Missing required configuration "text" which has no default value.',
      'transforms.t0.times': 'Invalid value 0 for configuration times: Value must be at least 1',
    });
    assert.deepEqual(await errorsOf(transforms(append('x', { texts: 'undeclared' }))), {});
    assert.match(
      (await errorsOf({ 'penstock.java.prefer': 'Nothing' }))['penstock.java.prefer'],
      /No jar .* has Nothing/,
    );
  });

  test('Java and built-in transforms and predicates mix in one chain, in order', async (t) => {
    const lines = ['drop', ...Array.from({ length: 700 }, (_, index) => `${index % 2 ? 'odd' : 'even'}${index}`)];
    const { topic } = await runSource(t, lines, {
      ...transforms(
        append('1'),
        append('2', { predicate: 'odd' }),
        HOIST,
        EXTRACT,
        append('never', { predicate: 'tombstone' }),
        { ...HEADER, predicate: 'odd', negate: 'true' },
        append('3'),
      ),
      predicates: 'odd,tombstone',
      'predicates.odd.type': 'example.Contains',
      'predicates.odd.text': 'odd',
      'predicates.tombstone.type': 'RecordIsTombstone',
      'header.converter': REVERSING,
    });
    assert.deepEqual(
      (await awaitRecords(topic, 700)).map(({ value, headers }) => [value, headers]),
      lines.slice(1).map((line) => (line.startsWith('odd') ? [`${line}123`, []] : [`${line}13`, [['h', 'cba']]])),
    );
  });

  test('a bad record fails its task with the Java trace, unless it is tolerated, and an outage is waited out', async (t) => {
    const config = { ...transforms(append('!')), 'errors.retry.delay.max.ms': '10' };
    const strict = await runSource(t, ['bad'], config);
    const tolerant = await runSource(t, ['a', 'bad', 'flaky', 'b'], { ...config, 'errors.tolerance': 'all' });
    assert.deepEqual(await valuesOf(tolerant.topic, 3), ['a!', 'flaky!', 'b!']);
    const { tasks } = await worker.awaitStates(strict.topic, 'RUNNING', 'FAILED');
    assert.match(
      tasks[0].trace,
      /transform t0 \(example\.Append\) failed.*errors\.DataException: This value is bad\s+at example\.Append/s,
    );
  });

  test('a sink reads with a Java converter, which sees headers, and its failures are dead letters', async (t) => {
    const { topic } = await runSource(t, ['one', 'bad', 'where'], {
      ...transforms(HEADER),
      'value.converter': REVERSING,
    });
    const [first] = await awaitRecords(topic, 3);
    assert.deepEqual([first.value, Object.fromEntries(first.headers)], ['eno', { h: 'abc', reversed: 'yes' }]);
    await writeTopic(topic, [[null, 'unmarked']]);
    const [file, deadLetters] = [scratchFiles(t)('out', ''), uniqueName('dead')];
    await worker.create(uniqueName('sink'), {
      'connector.class': 'FileStreamSink',
      topics: topic,
      file,
      'key.converter': STRING_CONVERTER,
      'value.converter': REVERSING,
      ...transforms({ type: 'RegexRouter', regex: '.*', replacement: 'other' }, append('!'), HOIST),
      'errors.tolerance': 'all',
      'errors.deadletterqueue.topic.name': deadLetters,
      'errors.deadletterqueue.topic.replication.factor': '1',
      'errors.deadletterqueue.context.headers.enable': 'true',
    });
    await eventually(() =>
      assert.equal(readFileSync(file, 'utf8'), `Struct{line=one!}\nStruct{line=where@${topic}:2}\n`),
    );
    const context = ({ headers }, name) => Object.fromEntries(headers)[`__connect.errors.${name}`];
    assert.deepEqual(
      (await awaitRecords(deadLetters, 2)).map((letter) => [
        letter.value,
        context(letter, 'stage'),
        context(letter, 'class.name'),
      ]),
      [
        ['dab', 'TRANSFORMATION', 'example.Append'],
        ['unmarked', 'VALUE_CONVERTER', REVERSING],
      ],
    );
  });

  test("a Postgres row, a tombstone and a truncate are the same bytes through Kafka's jars as through the built-ins", async (t) => {
    const database = await createDatabase(t);
    await database.query(`
      CREATE TABLE t (id bigint PRIMARY KEY, price numeric(30, 4), day date, at timestamp(3), ratio real, note text DEFAULT 'none', tags int[]);
      INSERT INTO t VALUES (9007199254740993, -12345678901234567890.1200, '1969-12-31', '2001-02-03 04:05:06.789', 0.1, NULL, '{1,NULL}')`);
    const start = async (name, prefer) => {
      const topic = uniqueName(name);
      await createTopic(topic, { configs: { 'cleanup.policy': 'compact' } });
      const config = postgresSource(database, {
        'slot.name': `${database.name}_${name}`,
        'publication.name': name,
        'topic.prefix': 'same',
        'time.precision.mode': 'connect',
        'penstock.java.prefer': prefer,
        'value.converter.schemas.enable': 'true',
        'value.converter.replace.null.with.default': 'false',
        ...transforms(
          { type: 'ReplaceField$Value', include: 'op,after' },
          { type: 'RegexRouter', regex: '.*', replacement: topic },
        ),
      });
      await worker.create(topic, config);
      t.after(() => worker.call('DELETE', `/connectors/${topic}`));
      await awaitRecords(topic, 1);
      return topic;
    };
    const topics = [await start('builtin', ''), await start('jars', 'ReplaceField$Value,JsonConverter')];
    await database.query('DELETE FROM t');
    await database.query('TRUNCATE t');
    const [builtIn, jars] = await Promise.all(topics.map((topic) => awaitRecords(topic, 4)));
    const bytes = (records) => records.map(({ key, value }) => [key, value]);
    assert.deepEqual(bytes(jars), bytes(builtIn));
    assert.match(jars[0].value, /"id":9007199254740993,.*"day":-1,"at":981173106789,"ratio":0\.1,"note":null/);
    assert.match(jars[3].key, /__broadcast/);
  });

  test("a provider's keys are fetched together, and what a plugin prints or logs is redacted and heeds levels", async (t) => {
    const { topic, file } = await runSource(
      t,
      ['print'],
      transforms(append('${vault:db:user}'), append('${vault:db:word}')),
    );
    assert.deepEqual(await valuesOf(topic, 1), ['printsecret-user-of-2secret-word-of-2']);
    await eventually(() => assert.match(worker.output(), /printed \$\{vault:db:user\}/));
    await eventually(() =>
      assert.ok(worker.output().includes(`"example.Append","msg":"[${topic}-0] logged \${vault:db:user}`)),
    );
    assert.doesNotMatch(worker.output(), /whispered/);
    await worker.expect(200, 'PUT', '/admin/loggers/example', { level: 'DEBUG' });
    appendFileSync(file, 'print\n');
    await eventually(() => assert.match(worker.output(), /whispered/));
    assert.doesNotMatch(worker.output(), /secret-user/);
    assert.doesNotMatch(readFileSync(`/proc/${hostsOf(worker)[0]}/cmdline`, 'utf8'), /hunter2/);
  });

  test('verify takes rows through Java transforms', async (t) => {
    const database = await createDatabase(t);
    await database.query("CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (1, 'a'), (2, 'b')");
    const config = postgresSource(database, {
      'penstock.java.prefer': 'RegexRouter,ReplaceField$Value',
      ...transforms(
        { type: 'RegexRouter', regex: '(.*)', replacement: '$1.routed' },
        { type: 'ExtractNewRecordState', 'delete.tombstone.handling.mode': 'tombstone' },
        { type: 'ReplaceField$Value', renames: 'note:text' },
      ),
    });
    await create(t, worker, database.name, config);
    const topic = `${database.name}.public.t.routed`;
    await awaitRecords(topic, 2);
    assert.deepEqual(countsOf(await verify(worker, database.name)), { t: [0, 0, 0] });
    await writeTopic(topic, [['{"id":2}', '{"id":2,"text":"wrong"}']]);
    assert.deepEqual(countsOf(await verify(worker, database.name)), { t: [0, 0, 1] });
  });

  test('tail shows what a built-in or a Java converter reads in bytes that are not text', async (t) => {
    for (const prefer of ['', 'IntegerConverter']) {
      const { topic } = await runSource(t, ['7'], {
        ...transforms({ type: 'Cast$Value', spec: 'int32' }),
        'value.converter': 'IntegerConverter',
        'penstock.java.prefer': prefer,
      });
      await awaitRecords(topic, 1);
      await writeTopic(topic, [[null, '\0']]);
      await eventually(async () => {
        const { records } = await worker.expect(200, 'POST', `/penstock/connectors/${topic}/tail`, {});
        assert.deepEqual(
          records.map(({ value }) => [value.content, value.decoded]),
          [
            ['AAAABw==', '7'],
            ['AA==', undefined],
          ],
        );
      });
    }
  });

  test('a preview runs Java transforms, but no converter that may register a schema', async (t) => {
    const config = fileSource(scratchFiles(t)('lines', 'a\n'), {
      name: 'p',
      ...transforms(append('!')),
      'value.converter': REVERSING,
    });
    const { records, notes } = await worker.expect(200, 'POST', '/penstock/preview', config);
    assert.equal(records[0].value.content, '"a!"');
    assert.match(notes[0], /A Java converter may register a schema/);
  });

  test('check calls a config with Java plugins runnable, and says what to install where there is no Java', async (t) => {
    const file = scratchFiles(t)(
      'c.json',
      JSON.stringify({ name: 'c', ...fileSource('/dev/null', transforms(append('!'))) }),
    );
    const args = ['check', '--plugin-path', await stepPlugins(), file];
    const [withJava, without] = await Promise.all(
      [await javaEnvironment(), { PATH: '' }].map((env) => runPenstock(t, args, env).ended),
    );
    assert.match(withJava.stdout, /^ok +connector c/);
    assert.match(without.stdout, /^cannot run .*example\.Append could not be found.*Install a JRE.*set KAFKA_HOME/s);
  });
});
