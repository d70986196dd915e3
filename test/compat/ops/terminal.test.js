import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { createDatabase, eventually } from '../../support/servers.js';
import { fileSource, newCluster, postgresSource, propertiesText, scratchFiles } from '../../support/workers.js';

const BIN = fileURLToPath(new URL('../../../bin/penstock.js', import.meta.url));
const CTRL_C = '\x03';

/** Runs `penstock` on a pseudo-terminal, which util-linux's `script` provides. */
function onTerminal(t, ...args) {
  const command = [process.execPath, BIN, ...args].map((word) => `'${word}'`).join(' ');
  const child = spawn('script', ['--quiet', '--return', '--command', `exec ${command}`, '/dev/null']);
  t.after(() => child.kill('SIGKILL'));
  let screen = '';
  child.stdout.setEncoding('utf8').on('data', (text) => (screen += text));
  return {
    ended: once(child, 'close').then(([code]) => code),
    type: (text) => child.stdin.write(text),
    shows: (pattern) => eventually(() => assert.match(screen, pattern)),
  };
}

test('logs are plain lines on a terminal', async (t) => {
  const properties = scratchFiles(t)('worker.properties', propertiesText(await newCluster(t).properties()));
  const terminal = onTerminal(t, 'worker', properties);
  await terminal.shows(/^\d{4}-\S+Z INFO {2}Penstock \S+ is running at http/m);
  terminal.type(CTRL_C);
  assert.equal(await terminal.ended, 0);
});

test('logs are JSON elsewhere, and a deletion on a terminal offers to drop the slot', async (t) => {
  const [worker, db] = await Promise.all([newCluster(t).startWorker(), createDatabase(t)]);
  await db.query('CREATE TABLE t (id int PRIMARY KEY)');
  const slots = async () =>
    (await db.query('SELECT FROM pg_replication_slots WHERE database = $1', [db.name])).rowCount;
  for (const [answer, code, connectors, slotsLeft] of [
    [CTRL_C, 1, ['shop'], 1],
    ['\n', 0, [], 1],
    ['y\n', 0, [], 0],
  ]) {
    await worker.call('PUT', '/connectors/shop/config', postgresSource(db));
    await worker.awaitStates('shop', 'RUNNING', 'RUNNING');
    const terminal = onTerminal(t, 'delete', 'shop', '--url', worker.url);
    await terminal.shows(/keep all new WAL.*Drop it too\?/s);
    terminal.type(answer);
    assert.equal(await terminal.ended, code);
    assert.deepEqual([await worker.expect(200, 'GET', '/connectors'), await slots()], [connectors, slotsLeft]);
  }
  const entries = worker
    .output()
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  assert.deepEqual(Object.keys(entries.find(({ msg }) => /is running at/.test(msg))), [
    'level',
    'time',
    'logger',
    'msg',
  ]);
});

test('pruning on a terminal asks before anything is changed', async (t) => {
  const worker = await newCluster(t).startWorker();
  const file = scratchFiles(t);
  const config = fileSource(file('lines.txt', ''));
  file('new.json', JSON.stringify(config));
  await worker.create('old', config);
  for (const [answer, code, connectors] of [
    ['\n', 1, ['old']],
    ['y\n', 0, ['new']],
  ]) {
    const terminal = onTerminal(t, 'apply', '--prune', file(''), '--url', worker.url);
    await terminal.shows(/old: has no file, and will be deleted.*Go on\?/s);
    terminal.type(answer);
    assert.equal(await terminal.ended, code);
    assert.deepEqual(await worker.expect(200, 'GET', '/connectors'), connectors);
  }
});
