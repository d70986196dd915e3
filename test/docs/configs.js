// Finds the configs in the code blocks of pages, and gives them to "penstock check".
import assert from 'node:assert/strict';
import { parseAllDocuments } from 'yaml';
import { parseProperties } from '#src/java/properties.js';
import { POSTGRES_SOURCE, propertiesText, runPenstock, scratchFiles } from '../support/workers.js';
import { settings } from '../surface/sources.js';
import { blockWith } from './pages.js';

export const propertiesOf = (text) => ({ ...parseProperties(Buffer.from(text)) });

/** A page may show only some keys, which are then checked as a part of one of these. */
const WORKER = propertiesOf(blockWith('docs/first-hour.md', '# worker.properties'));
const CONNECTOR = {
  'connector.class': POSTGRES_SOURCE,
  'plugin.name': 'pgoutput',
  'database.hostname': 'localhost',
  'database.user': 'capture',
  'database.dbname': 'shop',
  'topic.prefix': 'shop',
};

/** The configs in a block. */
export function configsOf({ language, code }) {
  const fromJson = (text) => JSON.parse(text).config ?? JSON.parse(text);
  const readers = {
    json: () => [fromJson(code.startsWith('"') ? `{${code}}` : code)],
    sh: () => [...code.matchAll(/-d '(\{.*?)'/gs)].map(([, text]) => fromJson(text)),
    properties: () => [propertiesOf(code)],
    yaml: () => parseAllDocuments(code, { schema: 'failsafe' }).map((document) => document.toJS()),
  };
  return (readers[language]?.() ?? []).filter((config) => Object.keys(config).some((key) => key.includes('.')));
}

export const examplesIn = (pages) =>
  pages.flatMap(({ blocks }) =>
    blocks.flatMap((block) => configsOf(block).map((config) => ({ place: block.place, config }))),
  );

/** Each setting as its owner and its name. */
export const DECLARED = (await settings()).map((line) => line.split(' '));

const isWorkers = (key) => DECLARED.some(([owner, name]) => /^(worker|client)$/.test(owner) && name === key);

export async function assertPassCheck(t, examples, ...flags) {
  const file = scratchFiles(t);
  const paths = examples.map(({ place, config }, index) => {
    const name = `${place.replace(/\W/g, '-')}-${index}`;
    if (!config['connector.class'] && !config['topic.prefix'] && Object.keys(config).some(isWorkers)) {
      return file(`${name}.properties`, propertiesText({ ...WORKER, ...config }));
    }
    return file(`${name}.json`, JSON.stringify({ ...(config['connector.class'] ? {} : CONNECTOR), ...config, name }));
  });
  const { code, stdout, stderr } = await runPenstock(t, ['check', ...flags, ...paths]).ended;
  assert.equal(code, 0, stdout + stderr);
  assert.match(stdout, new RegExp(`\\b${paths.length} ok`));
}
