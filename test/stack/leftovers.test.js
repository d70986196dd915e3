import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { eventually } from '../support/servers.js';

async function startParent(t) {
  const script = fileURLToPath(new URL('parent.js', import.meta.url));
  const parent = spawn(process.execPath, [script], { stdio: ['pipe', 'pipe', 'ignore'] });
  t.after(() => parent.kill('SIGKILL'));
  const { value: line } = await createInterface({ input: parent.stdout })[Symbol.asyncIterator]().next();
  const { port, directory } = JSON.parse(line);
  const state = async () => ({ listening: await isListening(port), directory: existsSync(directory) });
  assert.deepEqual(await state(), { listening: true, directory: true });
  return { parent, state };
}

function isListening(port) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

const GONE = { listening: false, directory: false };

for (const [signal, code] of [
  ['SIGINT', 130],
  ['SIGTERM', 143],
]) {
  test(`on ${signal} a command removes its children and directories before it exits`, async (t) => {
    const { parent, state } = await startParent(t);
    parent.kill(signal);
    assert.deepEqual(await once(parent, 'exit'), [code, null]);
    assert.deepEqual(await state(), GONE);
  });
}

test('children and directories do not survive a parent that is killed', async (t) => {
  const { parent, state } = await startParent(t);
  parent.kill('SIGKILL');
  await eventually(async () => assert.deepEqual(await state(), GONE));
});

test('children and directories do not survive a parent that crashes', async (t) => {
  const { parent, state } = await startParent(t);
  parent.stdin.write('crash');
  await eventually(async () => assert.deepEqual(await state(), GONE));
});
