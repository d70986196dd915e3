import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DEBEZIUM, PENSTOCK } from '../../dist/bench/contenders.js';
import { parseOptions } from '../../dist/bench/options.js';
import { report } from '../../dist/bench/report.js';

const { scenarios } = parseOptions(['--scenario', 'tuned-stream']);

function result(contender, speeds, megabytes) {
  const rounds = speeds.map((rowsPerSecond) => ({ rowsPerSecond, totalSeconds: 1, cpuMicrosPerRow: 1 }));
  return { contender, rounds: new Map([['tuned-stream', rounds]]), peakBytes: megabytes * 1e6 };
}

const against1000 = (speeds, megabytes) =>
  report(scenarios, [result(PENSTOCK, speeds, megabytes), result(DEBEZIUM, [900, 1100], 2000)]);

test('the targets are judged on medians', () => {
  const { markdown, targetMissed } = against1000([10_000, 500, 2000], 299);
  assert.match(markdown, /\| Penstock \| 2,000 \(500–10,000\) \| 299 MB \|/);
  assert.match(markdown, /\| 2\.00x \|/);
  assert.equal(targetMissed, false);
});

test('a narrow miss of either target shows as a miss', () => {
  const slow = against1000([1999], 100);
  assert.match(slow.markdown, /1\.99x.*rows a second \| MISSED/s);
  assert.equal(slow.targetMissed, true);
  assert.equal(against1000([5000], 300).targetMissed, true);
});

test('a bad option is refused with the choices', () => {
  assert.throws(() => parseOptions(['--rows', '1e3']), /--rows takes a whole number/);
  assert.throws(() => parseOptions(['--worker', 'jvm']), /one of penstock, debezium, not "jvm"/);
});
