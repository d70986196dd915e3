import { parse } from 'yaml';
import { blockWith } from '../../docs/pages.js';
import { kafkaBootstrap } from '../../support/servers.js';

const block = (text) => blockWith('docs/tasks/feed-flink.md', text);
const [tables, window, ttlJoin, intervalJoin] = ['WATERMARK FOR created_at', 'TUMBLE', 'state.ttl', 'order_events'].map(
  block,
);
const config = parse(block('# shop.yaml'), { schema: 'failsafe' });

/** What the page says to run in Postgres, and to give the connector apart from its names and its login. */
export const POSTGRES_SETUP = block('REPLICA IDENTITY FULL');
export const CONNECTOR_SETTINGS = Object.fromEntries(
  Object.entries(config).filter(([key]) => !/^(name$|slot\.name$|database\.)/.test(key)),
);
export const TTL_MS = 1000 * Number(/'table\.exec\.state\.ttl' = '(\d+) s'/.exec(ttlJoin)[1]);

/** The page's jobs, with nothing changed but the broker and the topic prefix. */
export function jobsFor(prefix) {
  const aim = (sql) => sql.replaceAll('kafka.example.com:9092', kafkaBootstrap()).replaceAll("'shop.", `'${prefix}.`);
  return { window: aim(tables + window), ttlJoin: aim(tables + ttlJoin), intervalJoin: aim(intervalJoin) };
}
