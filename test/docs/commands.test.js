import assert from 'node:assert/strict';
import { test } from 'node:test';
import { VERSION } from '#src/support/versions.js';
import { awaitRecords, createTopic } from '../support/topics.js';
import { fileSource, propertiesText } from '../support/workers.js';
import { commands, scripts } from '../surface/sources.js';
import { blockWith, PAGES } from './pages.js';
import { openPage } from './reader.js';
import { newSite } from './site.js';

const lineWith = (page, text) =>
  blockWith(page, text)
    .split('\n')
    .find((line) => line.includes(text));

test('every command, flag and npm script that a page names exists', async (t) => {
  const known = new Set([...(await commands(t)), ...scripts().map((name) => `npm run ${name}`)]);
  const unknown = PAGES.flatMap(({ path, prose, blocks }) => {
    const lines = blocks
      .filter(({ language }) => language === 'sh' || language === 'console')
      .flatMap(({ language, code }) => code.match(language === 'sh' ? /.+/g : /(?<=^\$ ).+/gm) ?? []);
    const mentions = [...lines, ...[...prose.matchAll(/`([^`]+)`/g)].map(([, code]) => code)].flatMap((code) => {
      const [, command, rest] = /^(?:bin\/)?penstock(?:\.js)? ([a-z-]+)([^#|]*)/.exec(code) ?? [];
      const flags = rest?.match(/--[a-z-]+/g)?.filter((flag) => flag !== '--help') ?? [];
      return [command, ...flags.map((flag) => `${command} ${flag}`), /npm run [\w:]+/.exec(code)?.[0]];
    });
    return mentions.filter((name) => name && !known.has(name)).map((name) => `${path}: ${name}`);
  });
  assert.deepEqual(unknown, []);
});

test('every tarball that a page names is of this version', () => {
  const named = PAGES.flatMap(({ blocks }) => blocks.flatMap(({ code }) => code.match(/penstock-[\d.]+tgz/g) ?? []));
  assert.deepEqual([...new Set(named)], [`penstock-${VERSION}.tgz`]);
});

// The task pages have tests of their own, in tasks/.
test("the reference's commands and SQL run", async (t) => {
  const site = await newSite(t);
  const { shell, rest, shop } = site;
  site.replace(/(?<="(kafka_)?topic": ?")/g, 'shop.');
  site.replace('/tmp/lines.txt', './lines.txt');
  const sql = (await site.postgres()).session('shop');
  const payloads = async (count) =>
    (await awaitRecords(`${shop}.public.orders`, count)).map(({ value }) => JSON.parse(value));

  const firstHour = openPage(site, 'docs/first-hour.md');
  firstHour.save('worker.properties', 'shop.yaml');
  site.append('worker.properties', `penstock.file.allowed.paths=${shell.file('')}\n`);
  const worker = await site.startWorker(lineWith('docs/reference/cli.md', 'penstock worker'));
  await firstHour.run('CREATE DATABASE');

  await t.test('postgres-signals.md', async () => {
    const [create, signal] = blockWith('docs/reference/postgres-signals.md', 'CREATE TABLE').split(/^--.*$/m);
    await sql(create);
    site.append('shop.yaml', 'signal.data.collection: public.signals\n');
    await shell.run('penstock apply --wait 0 shop.yaml');
    await payloads(3);
    await sql(signal);
    assert.deepEqual(
      (await payloads(6)).slice(3).map(({ source }) => source.snapshot),
      Array(3).fill('incremental'),
    );
  });

  await t.test('cli.md: status and snapshot', async () => {
    assert.match(await shell.run(blockWith('docs/reference/cli.md', 'penstock status')), /healthy/);
    const command = lineWith('docs/reference/cli.md', '$ penstock snapshot').slice(2);
    assert.match(await shell.run(command), /public\.orders: finished, 0 rows/);
  });

  await t.test('rest-api.md', async () => {
    shell.file('lines.txt', 'one\n');
    await shell.run(blockWith('docs/reference/rest-api.md', 'curl '));
    await awaitRecords(`${shop}.lines`, 1);
  });

  await t.test('sinks.md', async () => {
    const sink = { 'connector.class': 'FileStreamSink', file: 'copy.txt', topics: `${shop}.orders` };
    await createTopic(sink.topics);
    await rest.create('orders-copy', { ...sink, 'consumer.override.group.id': `${shop}-copy` });
    await rest.awaitStates('orders-copy', 'RUNNING', 'RUNNING');
    await shell.run(blockWith('docs/reference/sinks.md', '/offsets'));
    await rest.awaitStates('orders-copy', 'RUNNING', 'RUNNING');
  });

  await t.test('cli.md: a standalone worker', async () => {
    await worker.stop();
    site.append('worker.properties', 'offset.storage.file.filename=offsets\n');
    const [one, other] = [fileSource('lines.txt'), fileSource('lines.txt')];
    shell.file('orders.json', JSON.stringify({ name: 'orders', config: one }));
    shell.file('lines.properties', propertiesText({ name: 'lines', ...other }));
    shell.start(lineWith('docs/reference/cli.md', 'penstock standalone'));
    await Promise.all([awaitRecords(one.topic, 1), awaitRecords(other.topic, 1)]);
  });
});
