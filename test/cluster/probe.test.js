import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Probe } from '#src/cluster/health/probe.js';
import { eventually } from '../support/servers.js';

const LONG_MS = 600_000;

test('a prompt reading falls back on the last value, which is then kept recent', async () => {
  const probe = new Probe();
  const answers = [];
  const ask = () => new Promise((resolve) => answers.push(resolve));
  const read = async (promptMs) => (await probe.readPromptly(ask, promptMs, LONG_MS)).value;

  const first = read(LONG_MS);
  answers[0]('first');
  assert.equal(await first, 'first');
  assert.equal(await read(0), 'first');
  answers[1]('late');
  await eventually(() => assert.ok(answers.length > 2));
  assert.equal(await read(LONG_MS), 'late');
  answers[2]('recent');
  await eventually(async () => assert.equal(await read(LONG_MS), 'recent'));
});
