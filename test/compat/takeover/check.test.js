import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startJvmWorker } from '#scripts/stack/index.js';
import { catalog } from '#src/worker/catalog.js';
import { createDatabase } from '../../support/servers.js';
import { newCluster, postgresSource, propertiesText, runPenstock, scratchFiles } from '../../support/workers.js';
import { createAll } from './site.js';

const KEYS = {
  source: 'connector.class',
  sink: 'connector.class',
  transformation: 'transforms.t.type',
  predicate: 'predicates.p.type',
  converter: 'value.converter',
  header_converter: 'header.converter',
};
const LISTS = { transformation: { transforms: 't' }, predicate: { predicates: 'p' } };

async function check(t, ...args) {
  const { code, stdout } = await runPenstock(t, ['check', '--json', ...args]).ended;
  return { code, ...JSON.parse(stdout) };
}

const hasRiskAt = ({ findings }, key) => findings.some((found) => found.level === 'risk' && found.key === key);

/** Each plugin under each name that Penstock takes for it. */
function namings() {
  return catalog.all.flatMap(({ kind, className }) => {
    const simple = className.split('.').at(-1);
    const names = new Set([className, `${className} `, simple, simple.replace(/(Header)?Converter$|Connector$/, '')]);
    return [...names].filter((name) => KEYS[kind] && catalog.find(kind, name)).map((name) => ({ kind, name }));
  });
}

test('check against Kafka Connect on the JVM', async (t) => {
  const source = postgresSource(await createDatabase(t));
  const write = scratchFiles(t);
  const cluster = newCluster(t, {
    'key.converter': 'JsonConverter ',
    'config.providers': 'file',
    'config.providers.file.class': 'FileConfigProvider',
  });
  const jvm = await cluster.startWorker({}, startJvmWorker);

  await t.test('--jvm finds a risk in just those names of plugins that the JVM refuses', async () => {
    const cases = namings().map(({ kind, name }, index) => {
      const config = { ...source, name: `c${index}`, ...LISTS[kind], [KEYS[kind]]: name };
      return {
        title: `${kind} "${name}"`,
        key: KEYS[kind],
        config,
        path: write(`${index}.json`, JSON.stringify(config)),
      };
    });
    const { results } = await check(t, '--jvm', jvm.url, ...cases.map(({ path }) => path));
    const refused = [];
    for (const { title, key, config } of cases) {
      const plugin = encodeURIComponent(config['connector.class'].trim());
      const { status, body } = await jvm.call('PUT', `/connector-plugins/${plugin}/config/validate`, config);
      const errors =
        status === 200 ? body.configs.find(({ value }) => value?.name === key).value.errors : [body.message];
      if (errors.length > 0) refused.push(title);
    }
    const flagged = cases.filter(({ key }, index) => hasRiskAt(results[index], key)).map(({ title }) => title);
    assert.deepEqual(flagged, refused);
    assert.ok(refused.includes('transformation "Cast$Key"') && !refused.includes('transformation "RegexRouter"'));
    t.diagnostic(`The JVM refuses ${refused.length} of ${cases.length} names`);
  });

  await t.test('a worker with short names and an ordinary connector may move either way', async () => {
    const file = write('worker.properties', propertiesText(await cluster.properties()));
    const secrets = write('secrets', `database=${source['database.dbname']}`);
    await createAll(jvm, { orders: { ...source, 'database.dbname': `\${file:${secrets}:database}` } });
    await jvm.awaitStates('orders', 'RUNNING', 'RUNNING');
    for (const [direction, args] of Object.entries({ takeover: [], 'hand-back': ['--jvm', jvm.url] })) {
      const report = await check(t, jvm.url, file, ...args);
      assert.deepEqual(
        [
          report.code,
          report.direction,
          report.results.map(({ findings }) => findings.filter(({ level }) => level !== 'default')),
        ],
        [0, direction, [[], []]],
      );
    }
  });

  await t.test('the JVM runs a connector with the keys that check lists, and then none is left to set', async (t) => {
    const toSet = async (...args) => {
      const { code, results } = await check(t, jvm.url, ...args);
      const { findings } = results.find(({ name }) => name === 'defaults');
      assert.equal(code, 0);
      return Object.fromEntries(findings.filter(({ value }) => value).map(({ key, value }) => [key, value]));
    };
    const config = postgresSource(await createDatabase(t), {
      transforms: 'unwrap',
      'transforms.unwrap.type': 'io.debezium.transforms.ExtractNewRecordState',
    });
    const put = (keys) => jvm.call('PUT', '/connectors/defaults/config', { ...config, ...keys });
    await createAll(jvm, { defaults: config });
    await jvm.awaitStates('defaults', 'RUNNING', 'RUNNING');
    const [keep, goBack] = [await toSet(), await toSet('--hand-back')];
    assert.equal(keep['transforms.unwrap.replace.null.with.default'], 'true');
    assert.equal(keep['value.converter.replace.null.with.default'], 'true');
    assert.equal(goBack['skipped.operations'], 'none');

    // What keeps the JVM's behaviour is the JVM's own default, for each key that it describes.
    const path = `/connector-plugins/${config['connector.class']}/config/validate`;
    const described = (await jvm.call('PUT', path, { ...config, name: 'defaults' })).body.configs
      .map(({ definition }) => definition)
      .filter((definition) => definition && definition.name in keep);
    assert.ok(described.length >= 5, described.map(({ name }) => name).join());
    for (const { name, default_value: value } of described) assert.equal(keep[name], value, name);

    for (const [keys, args] of [
      [goBack, ['--hand-back']],
      [keep, []],
    ]) {
      const { status, text } = await put(keys);
      assert.equal(status, 200, text);
      await jvm.awaitStates('defaults', 'RUNNING', 'RUNNING');
      assert.deepEqual(await toSet(...args), {});
    }
    await jvm.call('DELETE', '/connectors/defaults');
  });
});
