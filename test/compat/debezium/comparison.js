import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';

/**
 * A deliberate difference, as the edit that turns Debezium's masked records into Penstock's.
 *
 * @typedef {object} Difference
 * @property {string} why
 * @property {string} [topic] Without it, every topic.
 * @property {string | RegExp} [debezium] Text in keys, values and headers. A RegExp needs the g flag.
 * @property {string} [penstock] What stands in its place, as for `replaceAll`.
 * @property {(records: object[]) => object[]} [rewrite] Instead of those two, for records that come or go.
 */

const CLOCKS = [
  /"op":"\w","ts_ms":\d+(,"ts_us":\d+,"ts_ns":\d+)?/g,
  // When a table was read.
  /"ts_ms":\d+(?=,"snapshot":"(?!false))/g,
  /(?<="snapshot":"(?!false)\w+","db":"\w+","sequence":(null|"[^\]]+\]"),)"ts_us":\d+,"ts_ns":\d+/g,
  // A heartbeat.
  /(?<=^|"payload":)\{"ts_ms":\d+\}/g,
];

/** Each connector takes its snapshot in a transaction of its own, at a position of its own. */
const SNAPSHOT_RUN = /"snapshot":"(?:true|first|last)\w*",.*?"lsn":\d+/g;
const SNAPSHOT_RUN_IDS = /(?<="txId":|"lsn":|\\")\d+/g;
const RUN_ID_HEADER = '__debezium.context.runId';
const EXCERPT = 110;
const MAX_REPORTED = 25;

function editTexts({ partition, key, value, headers }, edit) {
  const edited = (text) => text && edit(text);
  return { partition, key: edited(key), value: edited(value), headers: headers.map(([n, v]) => [n, edited(v)]) };
}

/** A clock keeps its number of digits, and so its unit. */
function mask(record, clocks) {
  const masked = editTexts(record, (text) =>
    clocks
      .reduce((rest, clock) => rest.replaceAll(clock, (found) => found.replace(/\d/g, '0')), text)
      .replace(SNAPSHOT_RUN, (source) => source.replace(SNAPSHOT_RUN_IDS, '0')),
  );
  for (const header of masked.headers) if (header[0] === RUN_ID_HEADER) header[1] = header[1].replace(/[\da-f]/g, '0');
  return masked;
}

function maskTopics(topics, clocks) {
  const entries = Object.entries(topics).map(([topic, records]) => {
    const masked = records.map((record) => mask(record, clocks));
    // How many heartbeats there are is up to the clock as well.
    const isRepeat = (record, at) => topic.includes('heartbeat') && isDeepStrictEqual(record, masked[at - 1]);
    return [topic, masked.filter((record, at) => !record.key?.includes('"serverName"') || !isRepeat(record, at))];
  });
  return Object.fromEntries(entries);
}

/** Returns whether it changed anything. */
function applyDifference(topics, { topic, debezium, penstock, rewrite }) {
  const replace = (records) =>
    records.map((record) => editTexts(record, (text) => text.replaceAll(debezium, penstock)));
  const changes = (topic ? [topic] : Object.keys(topics)).map((name) => {
    const records = topics[name] ?? [];
    topics[name] = (rewrite ?? replace)(structuredClone(records));
    return !isDeepStrictEqual(topics[name], records);
  });
  return changes.includes(true);
}

function contrast(expected, actual) {
  let at = 0;
  while (at < expected.length && expected[at] === actual[at]) at++;
  const excerpt = (text) => text.slice(Math.max(0, at - EXCERPT), at + EXCERPT);
  return `\n  Debezium: ${excerpt(expected)}\n  Penstock: ${excerpt(actual)}`;
}

function* mismatches(topic, expected = [], actual = []) {
  if (expected.length !== actual.length) {
    yield `${topic} has ${expected.length} records from Debezium and ${actual.length} from Penstock`;
  }
  for (const [index, record] of expected.slice(0, actual.length).entries()) {
    for (const part of ['partition', 'key', 'value', 'headers']) {
      if (isDeepStrictEqual(record[part], actual[index][part])) continue;
      const shown = (one) => (typeof one[part] === 'string' ? one[part] : JSON.stringify(one[part]));
      yield `${topic}, record ${index}, ${part}:${contrast(shown(record), shown(actual[index]))}`;
    }
  }
}

export function assertSameRecords({ debezium, penstock }, { differences = [], clocks = [] } = {}) {
  assert.notDeepEqual(debezium, {}, 'Debezium sent nothing, so there is nothing to compare');
  const [expected, actual] = [debezium, penstock].map((topics) => maskTopics(topics, [...CLOCKS, ...clocks]));
  const problems = [];
  for (const difference of differences) {
    assert.ok(difference.why, 'A difference needs its reason');
    if (!applyDifference(expected, difference)) problems.push(`A declared difference did not occur: ${difference.why}`);
  }
  for (const topic of new Set([...Object.keys(expected), ...Object.keys(actual)])) {
    problems.push(...mismatches(topic, expected[topic], actual[topic]));
  }
  if (problems.length > 0) assert.fail(`${problems.length} mismatches\n${problems.slice(0, MAX_REPORTED).join('\n')}`);
}
