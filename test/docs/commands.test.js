import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import pg from 'pg';
import { freePort, startPostgres } from '#scripts/stack/index.js';
import { eventually, kafkaBootstrap, uniqueName } from '../support/servers.js';
import { awaitRecords, createTopic } from '../support/topics.js';
import { fileSource, propertiesText, restClient } from '../support/workers.js';
import { commands, scripts } from '../surface/sources.js';
import { blockWith, PAGES } from './pages.js';
import { newShell } from './shell.js';

const lineWith = (page, text) =>
  blockWith(page, text)
    .split('\n')
    .find((line) => line.includes(text));

test('every command, flag and npm script that a page names exists', async (t) => {
  const known = new Set([...(await commands(t)), ...scripts().map((name) => `npm run ${name}`)]);
  const unknown = PAGES.flatMap(({ path, prose, blocks }) => {
    const lines = blocks.filter(({ language }) => language === 'sh').flatMap(({ code }) => code.split('\n'));
    const mentions = [...lines, ...[...prose.matchAll(/`([^`]+)`/g)].map(([, code]) => code)].flatMap((code) => {
      const [, command, rest] = /^(?:bin\/)?penstock(?:\.js)? ([a-z-]+)([^#|]*)/.exec(code) ?? [];
      const flags = rest?.match(/--[a-z-]+/g)?.filter((flag) => flag !== '--help') ?? [];
      return [command, ...flags.map((flag) => `${command} ${flag}`), /npm run [\w:]+/.exec(code)?.[0]];
    });
    return mentions.filter((name) => name && !known.has(name)).map((name) => `${path}: ${name}`);
  });
  assert.deepEqual(unknown, []);
});

test("the manual's commands and SQL run", async (t) => {
  // The pages make a role and change a server setting.
  const postgres = await startPostgres();
  t.after(() => postgres.stop());
  const [address, prefix] = [`127.0.0.1:${await freePort()}`, uniqueName('shop')];
  const shell = newShell(t, [
    [/(localhost|127\.0\.0\.1|connect(\.example\.com)?):8083/g, address],
    ['localhost:9092', kafkaBootstrap()],
    [
      /"database\.hostname": "localhost"/g,
      `"database.hostname": "${postgres.host}", "database.port": "${postgres.port}"`,
    ],
    ['"topic.prefix": "shop"', `"topic.prefix": "${prefix}"`],
    [/(?<=(group\.id|\.topic)=)penstock/g, prefix],
    [/(?<="(kafka_)?topic": ?")/g, `${prefix}.`],
    ['/tmp/', './'],
    ['/etc/penstock/', './'],
  ]);
  const rest = restClient(`http://${address}`);
  const topic = `${prefix}.public.orders`;

  async function sql(script, database = 'shop') {
    const client = new pg.Client({ host: postgres.host, port: postgres.port, user: 'postgres', database });
    await client.connect();
    try {
      for (const statement of script.split(/;(?=\s)/)) await client.query(statement);
    } finally {
      await client.end();
    }
  }
  await sql('CREATE DATABASE shop', 'postgres');
  await sql(
    `CREATE TABLE orders (id int PRIMARY KEY, placed_at date); INSERT INTO orders VALUES (1, '2025-02-01'), (2, '2025-01-01')`,
  );
  const properties = `${shell.aim(blockWith('docs/install.md', '# worker.properties'))}listeners=http://${address}\n`;
  shell.file('worker.properties', `${properties}penstock.file.allowed.paths=/\n`);
  const payloads = async (count) => (await awaitRecords(topic, count)).map(({ value }) => JSON.parse(value).payload);

  const worker = shell.start(lineWith('README.md', ' worker worker.properties'));
  t.after(() => t.passed || t.diagnostic(worker.output));
  await eventually(() => rest.expect(200, 'GET', '/health'));

  await t.test('README.md', async () => {
    await shell.run(blockWith('README.md', 'curl '));
    assert.deepEqual(
      (await payloads(2)).map(({ after }) => after.id),
      [2, 1],
    );
    // This cluster is Penstock's, so the answer is what the JVM would do otherwise.
    assert.match(await shell.run(lineWith('README.md', ' check http'), 1), /would change +connector orders/);
  });

  await t.test('verify.md', async () => {
    await shell.run(lineWith('docs/verify.md', '$ penstock').slice(2).replace(' shop ', ' orders '));
  });

  await t.test('snapshots.md', async () => {
    const command = lineWith('docs/snapshots.md', '$ penstock').slice(2).replace(' shop ', ' orders ');
    assert.match(await shell.run(`${command} --url http://localhost:8083`), /public\.orders: finished, 0 rows/);
  });

  await t.test('postgres.md', async () => {
    await shell.run(`penstock delete --drop-slot orders --url http://localhost:8083`);
    await sql('DROP PUBLICATION dbz_publication');
    await sql(blockWith('docs/postgres.md', 'CREATE ROLE'));
    // The first connector's offsets outlive it, so this one takes another name.
    await shell.run(blockWith('docs/postgres.md', 'curl ').replace('connectors/orders', 'connectors/captured'));
    assert.equal((await payloads(4)).length, 4);
  });

  await t.test('postgres-signals.md', async () => {
    const [create, signal] = blockWith('docs/postgres-signals.md', 'CREATE TABLE').split(/^--.*$/m);
    await sql(`${create} GRANT SELECT ON signals TO capture; ALTER PUBLICATION dbz_publication ADD TABLE signals`);
    await rest.expect(200, 'PATCH', '/connectors/captured/config', { 'signal.data.collection': 'public.signals' });
    await eventually(async () => {
      const [{ config }] = await rest.expect(200, 'GET', '/connectors/captured/tasks');
      assert.ok(config['signal.data.collection']);
    });
    await sql(signal);
    assert.deepEqual(
      (await payloads(6)).slice(4).map(({ source }) => source.snapshot),
      ['incremental', 'incremental'],
    );
  });

  await t.test('rest-api.md', async () => {
    shell.file('lines.txt', 'one\n');
    await shell.run(blockWith('docs/rest-api.md', 'curl '));
    await awaitRecords(`${prefix}.lines`, 1);
  });

  await t.test('sinks.md', async () => {
    const sink = { 'connector.class': 'FileStreamSink', file: 'copy.txt', topics: `${prefix}.orders` };
    await createTopic(sink.topics);
    await rest.create('orders-copy', { ...sink, 'consumer.override.group.id': `${prefix}-copy` });
    await rest.awaitStates('orders-copy', 'RUNNING', 'RUNNING');
    await shell.run(blockWith('docs/sinks.md', '/offsets'));
    await rest.awaitStates('orders-copy', 'RUNNING', 'RUNNING');
  });

  await t.test('operations.md', async () => {
    const config = fileSource('lines.txt');
    shell.file(
      'orders.yaml',
      Object.entries(config)
        .map(([key, value]) => `${key}: ${value}\n`)
        .join(''),
    );
    const watching = shell.start(blockWith('docs/operations.md', 'penstock apply'));
    // Only the last command lists the other connectors.
    await eventually(() => assert.match(watching.output, /orders-copy/));
    await watching.stop();
    await awaitRecords(config.topic, 1);
  });

  await t.test('migrating.md', async () => {
    shell.file('connect-distributed.properties', properties);
    assert.match(await shell.run(lineWith('docs/migrating.md', 'penstock check http')), /ok +worker/);
    await worker.stop();
    shell.file('worker.properties', `${properties}offset.storage.file.filename=offsets\n`);
    const [one, other] = [fileSource('lines.txt'), fileSource('lines.txt')];
    shell.file('orders.json', JSON.stringify({ name: 'orders', config: one }));
    shell.file('lines.properties', propertiesText({ name: 'lines', ...other }));
    shell.start(lineWith('docs/migrating.md', 'penstock standalone'));
    await Promise.all([awaitRecords(one.topic, 1), awaitRecords(other.topic, 1)]);
  });

  await t.test('security.md', async () => {
    // htpasswd asks a terminal for the password.
    const script = blockWith('docs/security.md', 'openssl rand').replace(/^htpasswd.*$/m, '');
    const token = await shell.run(`${script}printf %s "$token"`);
    const digest = createHash('sha256').update(token).digest('hex');
    assert.equal(readFileSync(shell.file('tokens'), 'utf8'), `prometheus:${digest}\n`);
  });
});
