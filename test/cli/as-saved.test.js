import assert from 'node:assert/strict';
import { test } from 'node:test';
import { uniqueName } from '../support/servers.js';
import { awaitRecords, writeTopic } from '../support/topics.js';
import { FILE_SOURCE, fileSource, newCluster, propertiesText, runPenstock, scratchFiles } from '../support/workers.js';

const onWindows = (text) => Buffer.from(`\ufeff${text.replaceAll('\n', ' \r\n')}`, 'utf16le');
const asYaml = (config) => propertiesText(config).replaceAll('=', ': ');
const values = async ({ topic }) => (await awaitRecords(topic, 1)).map(({ value }) => value);

const PROVIDER = {
  'config.providers': 'file',
  'config.providers.file.class': 'org.apache.kafka.common.config.provider.FileConfigProvider',
};

test('a worker takes configs as people save them', async (t) => {
  const write = scratchFiles(t);
  const lines = write('Zürich', 'one\n');
  const cluster = newCluster(t, PROVIDER);
  const worker = await cluster.startWorker();
  const refusal = async (config) =>
    (await worker.expect(400, 'POST', '/connectors', { name: 'refused', config })).message;

  await t.test('a body and a file of secrets in UTF-16, with stray blanks', async () => {
    const secrets = write('secrets', onWindows(`lines = ${lines}\n`));
    const config = fileSource(`\${file:${secrets}:lines}`, { 'connector.class': ` ${FILE_SOURCE} ` });
    const body = onWindows(JSON.stringify(config, null, 2));
    const headers = { 'content-type': 'application/json' };
    assert.equal((await fetch(`${worker.url}/connectors/put/config`, { method: 'PUT', headers, body })).status, 201);
    assert.deepEqual(await values(config), ['one']);
    assert.match(await refusal(fileSource(`\${file:${secrets}:LINES}`)), /has no key "LINES", but has "lines"/);
  });

  await t.test('apply reads YAML in UTF-16 and properties in UTF-8, and prints its warnings', async () => {
    const [yaml, properties] = [fileSource(lines), fileSource(lines, { note: 'a # b' })];
    const paths = [write('a.yaml', onWindows(asYaml(yaml))), write('b.properties', propertiesText(properties))];
    const { code, stderr } = await runPenstock(t, ['apply', ...paths], { PENSTOCK_URL: worker.url }).ended;
    assert.match(stderr, /^penstock warns of .*b\.properties: Line 5 has a #[^\n]*\n$/);
    assert.deepEqual([code, await values(yaml), await values(properties)], [0, ['one'], ['one']]);
  });

  await t.test('a mistake of case, blanks, quotes or comments is refused with its cause', async () => {
    const mistakes = [
      [{ 'Batch.Size': '1' }, /"Batch.Size" is not a setting.*Correct it to batch.size/],
      [{ 'batch.size\u00a0': '1' }, /"batch.size\\u00a0" is not a setting/],
      [{ 'value.converter.converter.Encoding ': 'UTF-16' }, /Correct it to value.converter.converter.encoding/],
      [{ 'batch.size': '"1"' }, /The quotes are part of the value/],
      [{ 'batch.size': '1 # few' }, /What follows the # is part of the value/],
      [{ 'connector.class': `"${FILE_SOURCE}"` }, /Did you mean [\w.]+FileStreamSourceConnector\?/],
      [{ 'key.converter': 'jsonconverter' }, /Did you mean [\w.]+JsonConverter\?/],
    ];
    for (const [mistake, cause] of mistakes) assert.match(await refusal(fileSource(lines, mistake)), cause);
  });

  await t.test('a config that was stored with such a key runs on', async () => {
    const config = fileSource(lines, { name: 'stored', 'Batch.Size': '1' });
    await writeTopic(`${cluster.group}-configs`, [['connector-stored', JSON.stringify({ properties: config })]]);
    assert.deepEqual(await values(config), ['one']);
  });
});

test("a standalone worker starts from a container's variables, with a connector in YAML", async (t) => {
  const write = scratchFiles(t);
  const properties = await newCluster(t).properties({ 'offset.storage.file.filename': write('offsets') });
  const variables = propertiesText(properties).replace(
    /^[^=]+/gm,
    (key) => `CONNECT_${key.toUpperCase().replaceAll('.', '_')}`,
  );
  const config = fileSource(write('lines', 'one\n'), { name: uniqueName('lines') });
  runPenstock(t, ['standalone', write('.env', onWindows(variables)), write('lines.yml', onWindows(asYaml(config)))]);
  assert.deepEqual(await values(config), ['one']);
});
