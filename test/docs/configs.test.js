import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseProperties } from '#src/java/properties.js';
import { POSTGRES_SOURCE, propertiesText, runPenstock, scratchFiles } from '../support/workers.js';
import { settings } from '../surface/sources.js';
import { blocksIn, blockWith } from './pages.js';

const propertiesOf = (text) => ({ ...parseProperties(Buffer.from(text)) });

/** A page may show only some keys, which are then checked as a part of one of these. */
const WORKER = propertiesOf(blockWith('docs/install.md', '# worker.properties'));
const CONNECTOR = {
  'connector.class': POSTGRES_SOURCE,
  'plugin.name': 'pgoutput',
  'database.hostname': 'localhost',
  'database.user': 'capture',
  'database.dbname': 'shop',
  'topic.prefix': 'shop',
};

const bodies = [
  ...blocksIn('json').map(({ place, code }) => ({ place, text: code.startsWith('"') ? `{${code}}` : code })),
  ...blocksIn('sh').flatMap(({ place, code }) =>
    [...code.matchAll(/-d '(\{.*?)'/gs)].map(([, text]) => ({ place, text })),
  ),
];
const examples = [
  ...bodies.map(({ place, text }) => ({ place, config: JSON.parse(text).config ?? JSON.parse(text) })),
  ...blocksIn('properties').map(({ place, code }) => ({ place, config: propertiesOf(code) })),
].filter(({ config }) => Object.keys(config).some((key) => key.includes('.')));

// Its plugin is built, and this config is run, by test/compat/install.
const builtIn = examples.filter(({ place }) => !place.startsWith('docs/plugins.md'));

const declared = (await settings()).map((line) => line.split(' '));
const isWorkers = (key) => declared.some(([owner, name]) => /^(worker|client)$/.test(owner) && name === key);

test('every config in the manual passes "penstock check"', async (t) => {
  const file = scratchFiles(t);
  const paths = builtIn.map(({ place, config }, index) => {
    const name = `${place.replace(/\W/g, '-')}-${index}`;
    if (!config['connector.class'] && !config['topic.prefix'] && Object.keys(config).some(isWorkers)) {
      return file(`${name}.properties`, propertiesText({ ...WORKER, ...config }));
    }
    return file(`${name}.json`, JSON.stringify({ name, ...(config['connector.class'] ? {} : CONNECTOR), ...config }));
  });
  const { code, stdout, stderr } = await runPenstock(t, ['check', ...paths]).ended;
  assert.equal(code, 0, stdout + stderr);
  assert.match(stdout, new RegExp(`\\b${paths.length} ok`));
});

test('every key in those configs is a setting', () => {
  const withAName = /^(snapshot\.scan\.order\.columns\.|config\.providers\.\w+\.class$|post\.processors\.\w+\.)/;
  const isKnown = (key) => withAName.test(key) || declared.some(([, name]) => `.${key}`.endsWith(`.${name}`));
  const unknown = builtIn.flatMap(({ place, config }) =>
    Object.keys(config)
      .filter((key) => !isKnown(key))
      .map((key) => `${place}: ${key}`),
  );
  assert.deepEqual(unknown, []);
});
