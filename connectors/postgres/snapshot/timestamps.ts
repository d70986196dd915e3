import type { Config, ConfigProblem, ConnectorContext } from 'penstock/api';
import pg from 'pg';
import { SqlState, sqlState } from '../../postgres-client/failures.js';
import { type CapturedTable, fromSql } from '../capture/captured-table.js';
import { qualifiedName } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import type { PostgresSettings } from '../config/settings.js';
import { ORDER_TIMESTAMP } from '../config/snapshot-settings.js';
import type { Tuple } from '../protocol/tuple.js';
import type { PgColumn } from '../server/catalog.js';
import type { Queryable } from '../server/connection.js';
import type { OrderedTable } from './plan.js';
import { readTime } from './sort-value.js';

type TopicConfigs = Pick<ConnectorContext, 'topicConfig'>;

/** Allows for a difference between the worker's clock and the broker's. */
const CLOCK_MARGIN_MS = 60_000;

function limitMs(config: Config, key: string): number {
  const ms = Number(config[key] ?? -1);
  return ms < 0 ? Number.POSITIVE_INFINITY : ms;
}

const deletesByAge = (config: Config): boolean => (config['cleanup.policy'] ?? 'delete').includes('delete');

/** How old a record may be, and what happens to an older one. */
function ageLimit(config: Config): { ms: number; key: string; fate: string; remedy: string } {
  const keptMs = deletesByAge(config) ? limitMs(config, 'retention.ms') : Number.POSITIVE_INFINITY;
  const acceptedMs = limitMs(config, 'message.timestamp.before.max.ms');
  if (keptMs > acceptedMs) {
    return { ms: acceptedMs, key: 'message.timestamp.before.max.ms', fate: 'refuse them', remedy: 'a higher limit' };
  }
  const remedy = 'retention.ms=-1 or cleanup.policy=compact';
  return { ms: keptMs, key: 'retention.ms', fate: 'delete them at once', remedy };
}

/** Null if the server cannot tell in time. */
async function hasOlderRows(
  db: Queryable,
  table: CapturedTable,
  column: PgColumn,
  ageMs: number,
  timeoutMs: number,
): Promise<boolean | null> {
  // No record gets a timestamp before the epoch.
  if (ageMs > Date.now()) return false;
  const name = pg.escapeIdentifier(column.name);
  const doing = `look for old rows in ${qualifiedName(table)}`;
  const statementMs = Number.isFinite(timeoutMs) ? Math.max(1, Math.round(timeoutMs)) : 0;
  const before = `to_timestamp(${(Date.now() - ageMs) / 1000})`;
  try {
    // The statements of one query share a transaction.
    const sql = `SET LOCAL statement_timeout = ${statementMs};
      SELECT FROM ${fromSql(table)} WHERE ${name} < ${before} AND isfinite(${name}) LIMIT 1`;
    return (await db.query(doing, sql)).length > 0;
  } catch (error) {
    if (sqlState(error) === SqlState.queryCanceled && Number.isFinite(timeoutMs)) return null;
    throw error;
  }
}

/**
 * Finds the tables whose topics would lose records that have their rows' times as timestamps. `db` must not be in a
 * transaction. Only a validation may give a `timeoutMs`, after which a table passes unchecked.
 */
export async function timestampProblems(
  db: Queryable,
  { settings, log }: Scope,
  topics: TopicConfigs,
  tables: readonly OrderedTable[],
  timeoutMs = Number.POSITIVE_INFINITY,
): Promise<ConfigProblem[]> {
  if (!settings[ORDER_TIMESTAMP]) return [];
  const deadline = performance.now() + timeoutMs;
  const problems: ConfigProblem[] = [];
  for (const { table, order } of tables) {
    const [column] = order;
    if (!column) continue;
    const { topic } = table;
    const refuse = (reason: string, remedy: string): number =>
      problems.push({
        key: ORDER_TIMESTAMP,
        message:
          `Invalid value true for configuration ${ORDER_TIMESTAMP}: ${reason}. Give the topic ${remedy} ` +
          `(for a new topic, through topic.creation.*), or remove ${ORDER_TIMESTAMP}.`,
      });
    const config = await topics.topicConfig(topic);
    if (config['message.timestamp.type'] === 'LogAppendTime') {
      refuse(
        `The topic ${topic} has message.timestamp.type=LogAppendTime, so Kafka would replace the times`,
        'CreateTime',
      );
      continue;
    }
    if (deletesByAge(config) && config['retention.ms'] === undefined) {
      refuse(
        `The worker may not see the retention.ms of the topic ${topic}, so Kafka might delete the records at once`,
        'an ACL that lets the worker DescribeConfigs, or a retention.ms of its own',
      );
      continue;
    }
    const { ms, key, fate, remedy } = ageLimit(config);
    const rows = `rows whose "${column.name}" is older than the ${key} of the topic ${topic} (${config[key]})`;
    const found = await hasOlderRows(db, table, column, ms, deadline - performance.now());
    if (found) refuse(`${qualifiedName(table)} has ${rows}, so Kafka would ${fate}`, remedy);
    if (found === null) log.debug(`The task will check whether ${qualifiedName(table)} has ${rows}.`);
  }
  return problems;
}

/** Warns that `timestampProblems` sees only the topic that a record has before the transforms. */
export function timestampAdvice(settings: PostgresSettings): string[] {
  const { routingTransforms } = settings;
  if (!settings[ORDER_TIMESTAMP] || routingTransforms.length === 0) return [];
  return [
    `The transform ${routingTransforms.join(' or ')} may send records to topics whose retention has not been checked. ` +
      `With ${ORDER_TIMESTAMP}, Kafka deletes at once the rows that are older than a topic's retention.ms. Give each ` +
      'such topic retention.ms=-1 or cleanup.policy=compact.',
  ];
}

/** The latest timestamp that the table's topic takes. */
export async function maxTimestamp(topics: TopicConfigs, topic: string): Promise<number> {
  const aheadMs = limitMs(await topics.topicConfig(topic), 'message.timestamp.after.max.ms');
  return Math.min(Number.MAX_SAFE_INTEGER, Date.now() + aheadMs - CLOCK_MARGIN_MS);
}

/** Null, which means the time of sending, for NULL, for an infinity, and for a time that the topic would refuse. */
export function timestampOf(row: Tuple, cell: number, latestMs: number): number | null {
  const start = row.start(cell);
  if (start < 0) return null;
  const micros = readTime(row.bytes, start, row.end(cell));
  const ms = Math.floor(micros / 1000);
  return ms > latestMs || micros === -Number.MAX_VALUE ? null : Math.max(0, ms);
}
