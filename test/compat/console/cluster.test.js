import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { hashSync } from 'bcryptjs';
import { startKafka } from '#scripts/stack/index.js';
import { makeCertificates } from '../../security/certificates.js';
import { call, launch } from '../../security/workers.js';
import { eventually } from '../../support/servers.js';
import { fileSource, newCluster, scratchFiles } from '../../support/workers.js';
import { openConsole } from './browser.js';

test('two workers over HTTPS, with an administrator and a read-only user', async (t) => {
  const { file, ca } = makeCertificates();
  const cluster = newCluster(t, {
    listeners: 'https://127.0.0.1:0',
    'rest.advertised.host.name': 'localhost',
    'ssl.keystore.location': file('server.pem'),
    'ssl.truststore.location': file('ca.pem'),
    'penstock.rest.users.file': file('users', `support:${hashSync('pässword', 4)}\n`),
    'penstock.rest.tokens.file': file('tokens', `ops:${createHash('sha256').update('ops-token').digest('hex')}\n`),
    'penstock.rest.readonly.names': 'support',
    'offset.flush.interval.ms': 200,
  });
  const leader = await (await launch(t, await cluster.properties())).started();
  const follower = await (await launch(t, await cluster.properties())).started();
  const admin = { ca: ca.certPem, headers: { authorization: 'Bearer ops-token' } };
  const lines = scratchFiles(t)('lines', 'one\n');
  for (const name of ['..', 'first', 'second']) {
    const body = { name, config: fileSource(lines, { 'api.token': 'hunter-two' }) };
    await eventually(async () =>
      assert.equal((await call(leader, 'POST', '/connectors', { ...admin, body })).status, 201),
    );
  }
  const { page, field, card, press, confirm, follow, sees, checkLooks } = await openConsole(t, follower, {
    ignoreHTTPSErrors: true,
  });
  const signIn = async (user, secret) => {
    await field('User').fill(user);
    await field('Password or token').fill(secret);
    await page.keyboard.press('Enter');
  };

  await signIn('', 'mistyped');
  await sees(/valid password or token/);
  await checkLooks('sign-in');
  await signIn('', 'ops-token');
  await sees('Signed in as ops');
  await follow('Workers');
  await sees('The leader', card(new URL(leader).host));
  await sees('idle', card(new URL(follower).host));
  await checkLooks('workers');

  await follow('Connectors');
  await field('Select all 3 connectors').focus();
  await page.keyboard.press('Space');
  await page.keyboard.press('Shift+Tab');
  for (const _button of ['Stop', 'Restart', 'Resume', 'Pause']) await page.keyboard.press('Shift+Tab');
  await page.keyboard.press('Enter');
  await sees('Paused 3 connectors.');
  await field('Search').fill('SEC');
  await press('Delete');
  await confirm('Delete');
  await sees('Deleted second.');
  assert.deepEqual((await call(leader, 'GET', '/connectors', admin)).body.sort(), ['..', 'first']);

  await press('Sign out');
  await signIn('support', 'pässword');
  await sees('Signed in as support, read-only');
  await field('Search').fill('');
  const offered = () => page.locator('main').locator('button, input[type=checkbox]').allTextContents();
  await sees('first');
  assert.deepEqual(await offered(), []);
  assert.equal(await page.getByRole('link', { name: 'Create' }).count(), 0);
  await follow('first');
  await sees('Task 0');
  assert.deepEqual(await offered(), []);
  await follow('Config');
  await sees('"api.token": "********"');
  await follow('Offsets');
  await sees('"position": 4');
  assert.deepEqual(await offered(), ['Refresh']);
});

test('an outage is shown in place of old figures, and only while it lasts', async (t) => {
  const kafka = await startKafka();
  t.after(() => kafka.stop());
  const cluster = newCluster(t, { 'bootstrap.servers': kafka.bootstrap, 'session.timeout.ms': 60_000 });
  const worker = await cluster.startWorker();
  await worker.create('lines', fileSource(scratchFiles(t)('lines', 'one\n')));
  const { page, press, follow, sees, seesNo, checkLooks } = await openConsole(t, worker.url);
  const badges = page.locator('.badges');
  const timed = async (label, work) => {
    const began = performance.now();
    await work();
    t.diagnostic(`${label} after ${Math.round(performance.now() - began)} ms`);
  };
  await follow('lines');
  await sees(/^healthy/, badges);

  process.kill(worker.pid, 'SIGSTOP');
  await timed('A frozen worker showed', () => sees('The worker does not answer.'));
  assert.equal(await badges.textContent(), 'unknown');
  assert.deepEqual(await page.locator('figcaption b').allTextContents(), ['–', '–']);
  await press('Pause');
  await sees('Pausing lines');
  await checkLooks('outage');
  process.kill(worker.pid, 'SIGCONT');
  await seesNo('The worker does not answer.');
  await sees('Paused lines.');

  const [broker] = kafka.brokers;
  process.kill(broker.pid, 'SIGSTOP');
  await timed('A frozen Kafka showed', () => sees(/No Kafka broker answers/, page.getByRole('alert')));
  await sees('unhealthy', badges);
  process.kill(broker.pid, 'SIGCONT');
  await seesNo(/No Kafka broker answers/);

  const other = await cluster.startWorker();
  await follow('Workers');
  await sees(other.id);
  await other.kill();
  await timed('A killed peer showed', () => sees(`The worker ${other.id} does not answer`));
});

test('among 500 connectors the one with a problem comes first, and any is found', async (t) => {
  const worker = await newCluster(t).startWorker();
  const file = scratchFiles(t);
  const lines = file('lines', 'one\n');
  for (let number = 1; number < 500; number++) {
    await worker.create(`lines-${number}`, fileSource(lines), { initial_state: 'STOPPED' });
  }
  await worker.create('waiting', fileSource(file('missing')));
  const { page, field, press, sees, checkLooks } = await openConsole(t, worker.url);
  const names = () => page.locator('tbody a').allTextContents();
  await eventually(async () => assert.equal((await names())[0], 'waiting'));
  await sees('1 to 50 of 500');
  await checkLooks('many-connectors');
  await press('Next');
  await sees('51 to 100 of 500');
  await field('Health').selectOption('problems');
  await eventually(async () => assert.deepEqual(await names(), ['waiting']));
  await field('Health').selectOption('');
  await field('Search').pressSequentially('lines-499');
  await page.reload();
  await eventually(async () => assert.deepEqual(await names(), ['lines-499']));
  await field('Kind').selectOption('sink');
  await sees('No connector matches.');
});
