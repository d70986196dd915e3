import { test } from 'node:test';
import { uniqueName } from '../../support/servers.js';
import { createTopic, writeTopic } from '../../support/topics.js';
import { STRING_CONVERTER, scratchFiles } from '../../support/workers.js';
import { compileSink, SINK } from '../sinks/jvm-sink.js';
import { DIFFERENCES } from './differences.js';
import { DATABASE, startPair } from './pair.js';
import { commonKeys, firstErrors, keysWithErrors, meaning } from './views.js';

const VALIDATE = 'PUT /connector-plugins/FileStreamSink/config/validate';
const DEAD_LETTERS = 'errors.deadletterqueue.topic.name';
const CONTEXT_HEADERS = 'errors.deadletterqueue.context.headers.enable';

test('the JVM and Penstock give the same replies about a sink', async (t) => {
  const file = scratchFiles(t);
  const topic = uniqueName('input');
  await createTopic(topic);
  await writeTopic(topic, [
    [null, 'one'],
    [null, 'two'],
  ]);
  const { same, reworded, differs, bodiesDiffer, settle, until } = await startPair(t, {
    'plugin.path': await compileSink(file),
    'offset.flush.interval.ms': 200,
    'topic.tracking.allow.reset': false,
  });
  const config = {
    'connector.class': SINK,
    name: 'out',
    file: file('out.txt'),
    topics: topic,
    'value.converter': STRING_CONVERTER,
    // Each worker needs a group of its own.
    'consumer.override.group.id': DATABASE,
  };

  await same('GET /connector-plugins', 200, { view: (plugins) => plugins.filter((plugin) => plugin.class === SINK) });
  const definitions = 'GET /connector-plugins/FileStreamSink/config';
  const others = (keys) => commonKeys(keys).filter(({ name }) => name !== CONTEXT_HEADERS);
  await same(definitions, 200, { view: (keys) => others(keys).map(meaning) });
  await bodiesDiffer(definitions, DIFFERENCES.lettersExplained, {
    view: (keys) => keys.find(({ name }) => name === CONTEXT_HEADERS).default_value,
    jvm: 'false',
    penstock: 'true',
  });
  for (const [view, overrides] of [
    [firstErrors, {}],
    [firstErrors, { topics: '' }],
    [firstErrors, { 'topics.regex': '.*' }],
    [keysWithErrors, { topics: '', 'topics.regex': '(' }],
  ]) {
    const request = { about: JSON.stringify(overrides), body: { ...config, ...overrides }, view };
    await same(VALIDATE, 200, request);
  }
  const loop = { body: { ...config, [DEAD_LETTERS]: topic }, view: keysWithErrors };
  await bodiesDiffer(VALIDATE, DIFFERENCES.keyAtFault, { ...loop, jvm: ['topics'], penstock: [DEAD_LETTERS] });

  const offsets = '/connectors/out/offsets';
  await same('PUT /connectors/out/config', 201, { body: config });
  await settle('out', 'RUNNING', 'RUNNING');
  await until(`GET ${offsets}`, (body) => body.offsets[0]?.offset.kafka_offset === 2);
  await until('GET /connectors/out/topics', ({ out }) => out.topics.length > 0);
  for (const path of ['', '/status', '/offsets', '/topics']) await same(`GET /connectors/out${path}`, 200);
  await same('PUT /connectors/out/topics/reset', 403);
  await same('PUT /connectors/out/stop', 204);
  await settle('out', 'STOPPED');

  const partition = { kafka_topic: topic, kafka_partition: 0 };
  const alter = (about, entry) => ({ about, body: { offsets: [{ partition, ...entry }] } });
  for (const offset of [{ kafka_offset: 1 }, null, { kafka_offset: '2' }]) {
    const about = JSON.stringify(offset);
    await same(`PATCH ${offsets}`, 200, alter(about, { offset }));
    await same(`GET ${offsets}`, 200, { about });
  }
  await same(`PATCH ${offsets}`, 400, alter('no topic', { partition: { kafka_partition: 0 }, offset: null }));
  await same(`PATCH ${offsets}`, 400, alter('no partition', { partition: null, offset: null }));
  await reworded(`PATCH ${offsets}`, 400, /\bx\b/, alter('not a number', { offset: { kafka_offset: 'x' } }));
  const negative = alter('negative', { offset: { kafka_offset: -1 } });
  await differs(`PATCH ${offsets}`, DIFFERENCES.clientMistake, { ...negative, jvm: 500, penstock: 400 });
  for (const about of ['a group', 'no group']) await same(`DELETE ${offsets}`, 200, { about });
  await same(`GET ${offsets}`, 200, { about: 'after a reset' });
  await same('DELETE /connectors/out', 204);
});
