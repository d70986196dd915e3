import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { eventually, uniqueName } from '../support/servers.js';
import { createTopic, writeTopic } from '../support/topics.js';
import { STRING_CONVERTER, scratchFiles } from '../support/workers.js';

export const linesOf = (file) => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : []);

export const awaitLines = (file, expected, arrange = (lines) => lines) =>
  eventually(() => assert.deepEqual(arrange(linesOf(file)), arrange([...expected])));

export const sorted = (lines) => lines.sort();

/** Each value is its own key. */
export const write = (topic, values) =>
  writeTopic(
    topic,
    values.map((value) => [value, value]),
  );

/** Returns a maker of a topic, and of the config of a file sink that reads it. The sink is deleted after its test. */
export function fileSinks(suite, worker) {
  const path = scratchFiles(suite);
  return async (t, settings = {}, partitions = 1) => {
    const name = uniqueName('sink');
    await createTopic(name, { partitions });
    const config = {
      'connector.class': 'FileStreamSink',
      topics: name,
      file: path(name),
      'key.converter': STRING_CONVERTER,
      'value.converter': STRING_CONVERTER,
      ...(typeof settings === 'function' ? settings(name) : settings),
    };
    t.after(() => worker.call('DELETE', `/connectors/${name}`));
    const offsets = async () => (await worker.expect(200, 'GET', `/connectors/${name}/offsets`)).offsets;
    const at = (offset) => [{ partition: { kafka_partition: 0, kafka_topic: name }, offset: { kafka_offset: offset } }];
    const awaitOffset = (offset) => eventually(async () => assert.deepEqual(await offsets(), at(offset)));
    const awaitReport = (check) =>
      eventually(async () => check((await worker.expect(200, 'GET', `/penstock/connectors/${name}`)).tasks[0].report));
    return { name, file: config.file, config, route: `/connectors/${name}`, offsets, at, awaitOffset, awaitReport };
  };
}
