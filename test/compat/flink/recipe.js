import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { kafkaBootstrap } from '../../support/servers.js';

const page = readFileSync(new URL('../../../docs/ordered-snapshots.md', import.meta.url), 'utf8');
const recipe = page.slice(page.indexOf('\n## Flink jobs'));
const blocks = (language) =>
  [...recipe.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 'gs'))].map(([, text]) => text);

assert.equal(blocks('sql').length, 5, 'the page has the SQL that this file expects');
const [postgres, tables, window, ttlJoin, intervalJoin] = blocks('sql');

/** What the page says to run in Postgres, and to give the connector. */
export const POSTGRES_SETUP = postgres;
export const CONNECTOR_SETTINGS = JSON.parse(`{${blocks('json')[0]}}`);
export const TTL_MS = 1000 * Number(/'table\.exec\.state\.ttl' = '(\d+) s'/.exec(ttlJoin)[1]);

/** The page's jobs, with nothing changed but the broker and the topic prefix. */
export function jobsFor(prefix) {
  const aim = (sql) => sql.replaceAll('127.0.0.1:9092', kafkaBootstrap()).replaceAll("'shop.", `'${prefix}.`);
  return { window: aim(tables + window), ttlJoin: aim(tables + ttlJoin), intervalJoin: aim(intervalJoin) };
}
