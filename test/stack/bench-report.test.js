import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chart } from '../../dist/bench/chart.js';
import { DEBEZIUM, PENSTOCK } from '../../dist/bench/contenders.js';
import { parseOptions } from '../../dist/bench/options.js';
import { steadyPace, wholePace } from '../../dist/bench/pace.js';
import { report } from '../../dist/bench/report.js';
import { Results } from '../../dist/bench/results.js';

const [{ scenarios, targets }] = parseOptions(['--scenario', 'tuned-stream']).suites;

function entry(contender, { speeds, cpu, megabytes, failed = false }) {
  const cost = { totalSeconds: 1, cpuMicrosPerRow: cpu, peakBytes: megabytes * 1e6 };
  return {
    contender,
    scenario: scenarios[0],
    runs: speeds.map((rowsPerSecond) => ({ rowsPerSecond, ...cost })),
    failed,
  };
}

function justMeeting(changes) {
  const ours = entry(PENSTOCK, { speeds: [10_000, 500, 4500], cpu: 5, megabytes: 170, ...changes });
  return new Results([ours, entry(DEBEZIUM, { speeds: [900, 1100], cpu: 50, megabytes: 2000 })], new Map());
}

test('the targets are judged on medians', () => {
  const { markdown, targetMissed } = report(justMeeting(), targets);
  assert.match(markdown, /\| Tuned stream \| 4,500 \(500–10,000\) \| 1,000 \(900–1,100\) \| 4\.50x \|/);
  assert.match(markdown, /\| Penstock \| 170 MB \|/);
  assert.equal(targetMissed, false);
});

test('a narrow miss of any target shows as a miss', () => {
  for (const [changes, line] of [
    [{ speeds: [4499] }, /rows a second \| 4\.5x \| 4\.49x \| MISSED/],
    [{ cpu: 5.001 }, /CPU a row \| 10x \| 9\.99x \| MISSED/],
    [{ megabytes: 170.1 }, /memory \| 170 MB \| 171 MB \| MISSED/],
  ]) {
    const { markdown, targetMissed } = report(justMeeting(changes), targets);
    assert.match(markdown, line);
    assert.equal(targetMissed, true);
  }
});

test("a failed run meets no target, and keeps the others' figures", () => {
  const results = justMeeting({ failed: true });
  const { markdown, targetMissed } = report(results, targets);
  assert.match(markdown, /\| Tuned stream \| FAILED \| 1,000 /);
  assert.equal(targetMissed, true);
  assert.doesNotMatch(chart([results]), /NaN|4,500/);
});

test("the chart's bars are to scale", () => {
  assert.match(chart([justMeeting()]), /width="380".*>4,500 \(4\.5x\)<.*width="84".*>1,000</);
});

test('the steady pace leaves out a slow start and a late last batch, and the whole pace does not', () => {
  const sightings = (...points) => points.map(([atMs, rows]) => ({ atMs, rows, cpuMicros: atMs * 500 }));
  const steady = sightings([0, 0], [5000, 0], [5100, 100], [5500, 500], [5900, 900], [9000, 1000]);
  assert.deepEqual(steadyPace(steady, 1000), { rowsPerSecond: 1000, cpuMicrosPerRow: 500 });
  assert.deepEqual(wholePace(steady), { rowsPerSecond: 1000 / 9, cpuMicrosPerRow: 4500 });
  assert.equal(steadyPace(sightings([0, 0], [80, 0], [100, 10]), 10).rowsPerSecond, 500);
});

test('options choose the suites', () => {
  const chosen = (...args) => {
    const { suites, separateSuites } = parseOptions(args);
    return [...suites, ...separateSuites.map(({ suite }) => suite)].map(({ name }) => name);
  };
  assert.deepEqual(chosen(), [
    'source',
    'variants',
    'java',
    'java-transform',
    'sink',
    'end-to-end',
    'response',
    'verify',
  ]);
  assert.deepEqual(chosen('--suite', 'sink', '--suite', 'source'), ['source', 'sink']);
  assert.deepEqual(chosen('--worker', 'penstock'), ['source', 'variants', 'java', 'java-transform']);
  assert.deepEqual(chosen('--scenario', 'avro-stream'), ['variants']);
  assert.deepEqual(parseOptions(['--suite', 'sink', '--rounds', '1']).separateSuites[0].args, ['--rounds', '1']);
});

test('a bad option is refused with the choices', () => {
  assert.throws(() => parseOptions(['--rows', '1e3']), /--rows takes a whole number/);
  assert.throws(() => parseOptions(['--worker', 'jvm']), /one of penstock, debezium, .* not "jvm"/);
  assert.throws(() => parseOptions(['--suite', 'source', '--scenario', 'avro-stream']), /No run matches/);
});
