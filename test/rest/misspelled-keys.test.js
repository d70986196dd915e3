import assert from 'node:assert/strict';
import { test } from 'node:test';
import { writeTopic } from '../support/topics.js';
import { fileSource, newCluster, POSTGRES_SOURCE, runPenstock, scratchFiles } from '../support/workers.js';
import { describedWorker } from './described-worker.js';

const POSTGRES = {
  'connector.class': POSTGRES_SOURCE,
  'database.hostname': '127.0.0.1',
  'database.user': 'capture',
  'database.dbname': 'shop',
  'topic.prefix': 'shop',
};
const SALTED = { 'colum.mask.hash.v2.SHA-256.with.salt.pepper': 'public.people.email' };

test('misspelled keys', async (t) => {
  const cluster = newCluster(t);
  const worker = await cluster.startWorker();
  const { expect } = await describedWorker(worker);
  const penstock = (...args) => runPenstock(t, args, { PENSTOCK_URL: worker.url }).ended;
  const write = scratchFiles(t);

  await t.test('a request is refused with all of them, and without a salt', async () => {
    const config = { ...POSTGRES, ...SALTED, 'column.exlude.list': 'public.people.email' };
    const { message } = await expect(400, 'PUT', '/connectors/people/config', config);
    assert.match(
      message,
      /2 error.*\n"colum\.mask\.hash\.v2\.SHA-256\.with\.salt\.\[hidden\]".*\n"column\.exlude\.list".*column\.exclude\.list/,
    );
    const validation = await expect(200, 'PUT', `/connector-plugins/${POSTGRES_SOURCE}/config/validate`, config);
    const { code, stderr } = await penstock('apply', '--dry-run', write('people.json', JSON.stringify(config)));
    assert.equal(code, 1);
    assert.match(stderr, /Correct it to column\.exclude\.list/);
    assert.doesNotMatch(message + JSON.stringify(validation) + stderr, /pepper/);
  });

  await t.test('a stored config runs on, and its status shows the key until it is corrected', async () => {
    const config = fileSource(write('lines', 'one\n'), { name: 'stored', batch_size: '1' });
    await writeTopic(`${cluster.group}-configs`, [['connector-stored', JSON.stringify({ properties: config })]]);
    await worker.awaitStates('stored', 'RUNNING', 'RUNNING');
    const report = () => expect(200, 'GET', '/penstock/connectors/stored');
    assert.deepEqual((await report()).misspelled_keys, [{ key: 'batch_size', suggestion: 'batch.size' }]);
    const plain = await expect(200, 'GET', '/connectors/stored/status');
    assert.deepEqual(Object.keys(plain), ['name', 'connector', 'tasks', 'type']);
    for (const command of ['pause', 'resume', 'restart']) assert.equal((await penstock(command, 'stored')).code, 0);
    const { code, stdout } = await penstock('status');
    assert.equal(code, 1);
    assert.match(stdout, /task 0 {2}RUNNING.*\n {2}! MISSPELLED_KEY.*\n {4}"batch_size" is not a setting.*batch\.size/);

    await expect(400, 'PATCH', '/connectors/stored/config', { 'tasks.max': '1' });
    await expect(200, 'PATCH', '/connectors/stored/config', { batch_size: null, 'batch.size': '1' });
    assert.deepEqual(Object.keys(await report()), Object.keys(plain));
  });

  await t.test('a dry run names a changed key without its salt', async () => {
    const config = { ...(await expect(200, 'GET', '/connectors/stored/config')), ...SALTED };
    const { stdout } = await penstock('apply', '--dry-run', '--records=0', write('s.json', JSON.stringify(config)));
    assert.match(stdout, /would be updated\n {2}\+ colum\.mask\.hash\.v2\.SHA-256\.with\.salt\.\*+ = /);
  });
});
