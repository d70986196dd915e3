import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { compilePlugins } from '#scripts/stack/index.js';
import { JavaSession } from '#src/jvm/host/session.js';
import { startHosts } from '../../jvm/hosts.js';
import { eventually } from '../../support/servers.js';

const STOP_TIMEOUT_MS = 100;

test('a plugin that will not stop ends its JVM, unless it was only asked a question', async (t) => {
  const jar = join(await compilePlugins(fileURLToPath(new URL('deaf', import.meta.url))), 'deaf.jar');
  const { hosts, lines, open } = await startHosts({ stopTimeoutMs: STOP_TIMEOUT_MS });
  t.after(() => hosts.stop());
  const naming = (out) => out.string('converter').string(jar).string('example.Deaf');
  const awaitWaiting = (count) =>
    eventually(() => assert.equal(lines.filter(({ message }) => message === 'Deaf is waiting').length, count));
  const neighbour = await open('neighbour');

  const giveUp = new AbortController();
  const question = JavaSession.callOnce(hosts, 'asked', 'plugins.describe', naming, giveUp.signal);
  await awaitWaiting(1);
  giveUp.abort();
  await assert.rejects(question, { name: 'AbortError' });
  await delay(10 * STOP_TIMEOUT_MS);
  assert.equal(neighbour.closed.aborted, false);

  const task = await open('guilty');
  const call = task.call('plugins.describe', naming);
  await awaitWaiting(2);
  task.close();
  await assert.rejects(call, { code: 'JAVA_SESSION_CLOSED' });
  await eventually(() => assert.match(neighbour.closed.reason.message, /the connector guilty would not stop/));
  assert.notEqual(await hosts.socketFor('guilty'), await hosts.socketFor('neighbour'));
});
