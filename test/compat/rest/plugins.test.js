import assert from 'node:assert/strict';
import { test } from 'node:test';
import { POSTGRES_SOURCE } from '../../support/workers.js';
import { DIFFERENCES } from './differences.js';
import { startPair } from './pair.js';
import { byName, commonKeys, contract, entryOf, errorCounts, firstErrors, keysWithErrors, meaning } from './views.js';

const TRANSFORMS = 'org.apache.kafka.connect.transforms';
const JSON_CONVERTER = 'org.apache.kafka.connect.json.JsonConverter';
const VALIDATE = 'PUT /connector-plugins/PostgresConnector/config/validate';

const SETTINGS = {
  'config.providers': 'env',
  'config.providers.env.class': 'org.apache.kafka.common.config.provider.EnvVarConfigProvider',
  'connector.client.config.override.policy': 'Allowlist',
  'connector.client.config.override.allowlist': 'acks,linger.ms,compression.type',
};

const transform = (type, keys = {}) => ({
  transforms: 't',
  'transforms.t.type': `${TRANSFORMS}.${type}`,
  ...Object.fromEntries(Object.entries(keys).map(([key, value]) => [`transforms.t.${key}`, value])),
});

const NULL_KEY = 'replace.null.with.default';
const UNIT_KEY = 'unix.precision';

async function listing({ same, send, bodiesDiffer }) {
  const [jvm, penstock] = await send('GET /connector-plugins?connectorsOnly=false');
  const classesOf = ({ body }) => new Set(body.map((plugin) => plugin.class));
  const shared = [...classesOf(penstock)].filter((name) => classesOf(jvm).has(name));
  for (const name of [POSTGRES_SOURCE, JSON_CONVERTER, `${TRANSFORMS}.Cast$Key`]) assert.ok(shared.includes(name));
  const view = (plugins) => plugins.filter((plugin) => shared.includes(plugin.class));
  for (const query of ['', '/', '?connectorsOnly=false', '?connectorsOnly=True']) {
    await same(`GET /connector-plugins${query}`, 200, { view });
  }
  for (const name of shared.filter((plugin) => plugin.startsWith('org.apache.kafka.'))) {
    const others = (keys) =>
      keys
        .filter((key) => key.name !== NULL_KEY && key.name !== UNIT_KEY)
        .map(contract)
        .sort(byName);
    await same(`GET /connector-plugins/${name}/config`, 200, { view: others });
  }
  await bodiesDiffer(`GET /connector-plugins/${JSON_CONVERTER}/config`, DIFFERENCES.nullsKept, {
    view: (keys) => keys.find((key) => key.name === NULL_KEY).default_value,
    jvm: 'true',
    penstock: 'false',
  });
  await bodiesDiffer(`GET /connector-plugins/${TRANSFORMS}.TimestampConverter$Value/config`, DIFFERENCES.ownTimeUnit, {
    view: (keys) => keys.find((key) => key.name === UNIT_KEY).default_value,
    jvm: 'milliseconds',
    penstock: null,
  });
}

async function definitions({ same }) {
  for (const name of [POSTGRES_SOURCE, 'PostgresConnector', 'Postgres']) {
    await same(`GET /connector-plugins/${name}/config`, 200, { view: (keys) => commonKeys(keys).map(meaning) });
  }
  await same('GET /connector-plugins/RegexRouter/config?version=4.4.0', 200, { view: (keys) => keys.map(contract) });
  await same('GET /connector-plugins/RegexRouter/config?version=1.0', 400);
  await same('GET /connector-plugins/Nothing/config', 404);
  await same('GET /connector-plugins/org.apache.kafka.common.config.provider.FileConfigProvider/config', 400);
}

async function validation({ same, differs, bodiesDiffer, source }) {
  const config = (overrides) => source({ name: 'shop', ...overrides });
  const agree = (about, view, overrides) => same(VALIDATE, 200, { about, view, body: config(overrides) });

  const chain = {
    ...transform('RegexRouter', { regex: '(.*)', replacement: '$1', predicate: 'p', negate: 'TRUE' }),
    predicates: 'p',
    'predicates.p.type': 'TopicNameMatches',
    'predicates.p.pattern': 'a.*',
    'tasks.max': ' 2 ',
  };
  const frame = (body) => {
    const end = body.configs.findIndex(({ definition }) => definition.name === 'predicates.p.pattern') + 1;
    const configs = body.configs.slice(0, end).map(({ definition, value }) => ({
      definition: /^\w+\.[tp]\./.test(definition.name) ? [contract(definition), definition.group] : meaning(definition),
      // We also offer the values of a key that has only a few, and the installed plugins differ.
      value: { ...value, recommended_values: value.name.endsWith('.version') && value.recommended_values },
    }));
    return { ...body, groups: body.groups.slice(0, body.groups.indexOf('Predicates: p') + 1), configs };
  };
  await agree('the common keys and a chain', frame, chain);
  const casts = transform('Cast$Key', { spec: 'a:int8 , b:string' });
  await agree('a list', (body) => entryOf(body, 'transforms.t.spec').value, casts);
  await same(VALIDATE, 200, {
    about: 'a class alone',
    body: { 'connector.class': POSTGRES_SOURCE },
    view: keysWithErrors,
  });

  for (const overrides of [
    { unknown: 'key' },
    { 'tasks.max': 0 },
    { 'tasks.max': 'many' },
    { 'errors.log.enable': 'yes' },
    { 'errors.retry.timeout': '1.5' },
    { 'connector.plugin.version': '[3,4)' },
    { transforms: 't' },
    transform('RegexRouter', { regex: 'a' }),
    transform('Filter', { negate: 'maybe' }),
    transform('Filter', { negate: false }),
    { 'exactly.once.support': 'required' },
    { 'producer.override.acks': '1' },
    { 'topic.creation.default.partitions': 1, 'topic.creation.default.replication.factor': -1 },
  ]) {
    await agree(`the errors of ${JSON.stringify(overrides)}`, firstErrors, overrides);
  }
  for (const overrides of [
    { 'errors.tolerance': 'some' },
    { 'transaction.boundary': 'never' },
    { ...transform('Filter'), transforms: 't,t' },
    { 'value.converter.schemas.enable': 'maybe' },
    { 'value.converter': 'Nothing' },
    { 'producer.override.batch.size': '1' },
    { 'database.port': 'none' },
    { 'snapshot.mode': 'sometimes' },
    { 'slot.name': 'Not A Slot' },
    { 'table.include.list': '(' },
    { nothing: null },
    transform('Nothing'),
    transform('Cast'),
    transform('Cast$Value', { spec: 'a:colour' }),
    transform('RegexRouter', { regex: '(', replacement: '' }),
    transform('predicates.RecordIsTombstone'),
    { predicates: 'p', 'predicates.p.type': 'TopicNameMatches' },
  ]) {
    await agree(`the keys at fault in ${JSON.stringify(overrides)}`, keysWithErrors, overrides);
  }

  const disagree = (reason, view, overrides, jvm, penstock) =>
    bodiesDiffer(VALIDATE, reason, { about: JSON.stringify(overrides), body: config(overrides), view, jvm, penstock });
  for (const [key, overrides] of [
    ['transforms.t.predicate', transform('Filter', { predicate: 'nobody' })],
    ['topic.creation.default.replication.factor', { 'topic.creation.default.partitions': 1 }],
  ]) {
    await disagree(DIFFERENCES.refusedEarlier, keysWithErrors, overrides, [], [key]);
  }
  const notANumber = [{ 'tasks.max': 'many' }, { 'tasks.max': 2 }, { 'tasks.max': 1 }];
  await disagree(DIFFERENCES.oneErrorEach, errorCounts, ...notANumber);
  for (const [key, versionKey] of [
    ['connector.class', 'connector.plugin.version'],
    ['value.converter', 'value.converter.plugin.version'],
    ['transforms.t.type', 'transforms.t.plugin.version'],
  ]) {
    const overrides = { ...transform('Filter'), [versionKey]: '1.0' };
    await disagree(DIFFERENCES.oneErrorEach, keysWithErrors, overrides, [key, versionKey].sort(), [versionKey]);
  }
  const noDatabase = [{ 'database.dbname': 'missing' }, ['database.hostname'], ['database.dbname']];
  await disagree(DIFFERENCES.keyAtFault, keysWithErrors, ...noDatabase);
  const adminKey = 'admin.override.client.id';
  await disagree(DIFFERENCES.policyAlwaysHolds, keysWithErrors, { [adminKey]: 'me' }, [], [adminKey]);
  const shortName = { transforms: 't', 'transforms.t.type': 'Cast$Key', 'transforms.t.spec': 'string' };
  await disagree(DIFFERENCES.shortNestedNames, keysWithErrors, shortName, ['transforms.t.type'], []);
  const isDefined = (body) => entryOf(body, 'nothing').definition !== null;
  await disagree(DIFFERENCES.alwaysDefined, isDefined, { nothing: null }, false, true);
  const echo = (key) => (body) => entryOf(body, key).value.value;
  const placeholder = transform('RegexRouter', { regex: '.*', replacement: '${env:HOME}' });
  await agree('a placeholder', echo('transforms.t.replacement'), placeholder);
  const quotesValue = (body) => firstErrors(body)[0].includes(process.env.HOME);
  await agree('an error about a placeholder', quotesValue, { 'tasks.max': '${env:HOME}' });
  await disagree(DIFFERENCES.valuesEchoed, echo('database.password'), { 'database.password': 'a' }, null, '[hidden]');

  await same('PUT /connector-plugins/Other/config/validate', 400, { body: config() });
  const mistake = (about, body, penstock = 400) =>
    differs(VALIDATE, DIFFERENCES.clientMistake, { about, body, jvm: 500, penstock });
  await mistake('no class', {});
  await mistake('an override of the wrong type', config({ 'producer.override.linger.ms': 'soon' }), 200);
  await differs(VALIDATE, DIFFERENCES.clientMistake, { about: 'a string', body: '"{}"', jvm: 500, penstock: 400 });
}

test('the JVM and Penstock describe and validate plugins alike', async (t) => {
  const pair = await startPair(t, SETTINGS);
  for (const part of [listing, definitions, validation]) await part(pair);
});
