import { type Config, ConfigError, type ConfigProblem } from 'penstock/api';
import { ORDER_COLUMNS } from '#src/support/order-columns.js';
import { JdbcEndpoint } from '../../db/endpoint.js';
import { settings as declared, type PollingSettings } from './settings.js';

export type SourceVendor = 'confluent' | 'aiven';

/** The settings, and what follows from several of them together. */
export interface PollingOptions {
  readonly vendor: SourceVendor;
  readonly settings: PollingSettings;
  readonly endpoint: JdbcEndpoint;
  readonly isPostgres: boolean;
  /** Empty when tables are read. */
  readonly query: string;
  readonly tracksIds: boolean;
  readonly tracksTimestamps: boolean;
  readonly reconciles: boolean;
  readonly needsExactResume: boolean;
  /** Null lets the page size grow while pages are slow to start. */
  readonly pageSize: number | null;
  readonly zeroDates: 'fail' | 'null' | 'round';
}

const LIMIT_SUFFIX = /^(?:LIMIT\s+(\d+)|FETCH\s+(?:FIRST|NEXT)\s+(\d+)\s+ROWS?\s+ONLY)$/i;
const TABLE_LISTS = ['table.whitelist', 'table.blacklist', 'table.include.list', 'table.exclude.list'] as const;

type Key = keyof PollingSettings;

/** Pairs that cannot both be set, and why not. */
const EXCLUSIVE_KEYS: readonly (readonly [Key, Key, string?])[] = [
  ['query', 'query.masked'],
  ...TABLE_LISTS.flatMap((list) => [[list, 'query'] as const, [list, 'query.masked'] as const]),
  ['table.whitelist', 'table.blacklist'],
  ['table.include.list', 'table.whitelist'],
  ['table.include.list', 'table.blacklist'],
  ['timestamp.columns.mapping', 'timestamp.column.name'],
  ['incrementing.column.mapping', 'incrementing.column.name'],
  ['page.range.column', ORDER_COLUMNS, 'each sets the order of the pass'],
  ['snapshot.split.enabled', ORDER_COLUMNS, 'rows from several tasks have no order'],
  ['snapshot.split.enabled', 'page.range.column', 'a split pass is paged by key'],
  ['snapshot.split.enabled', 'reconcile.interval.ms', 'one task has to know every row that was sent'],
  ['snapshot.split.enabled', 'query', 'a query has one task'],
  ['snapshot.split.enabled', 'query.masked', 'a query has one task'],
];

function conflicts(options: PollingOptions): ConfigProblem[] {
  const { settings, query, isPostgres, tracksIds, tracksTimestamps, reconciles } = options;
  const problems: ConfigProblem[] = [];
  const refuse = (key: Key, message: string): void => void problems.push({ key, message });
  const isSet = (key: Key): boolean => {
    const value = settings[key];
    return Array.isArray(value) ? value.length > 0 : Boolean(value);
  };
  const { mode } = settings;
  for (const [one, other, why] of EXCLUSIVE_KEYS) {
    if (!isSet(one) || !isSet(other)) continue;
    refuse(one, `${one} cannot be used with ${other}${why ? `, since ${why}` : ''}. Remove one of them.`);
  }
  if (isSet('table.exclude.list') && !isSet('table.include.list')) {
    refuse('table.exclude.list', 'table.exclude.list needs table.include.list. Set that to .* for every table.');
  }
  if (query && !isSet('topic.prefix')) refuse('topic.prefix', 'With a query, topic.prefix names the topic. Set it.');
  if (tracksTimestamps && !isSet('timestamp.column.name') && !isSet('timestamp.columns.mapping')) {
    refuse('timestamp.column.name', `mode=${mode} needs timestamp.column.name. Set it.`);
  }
  if (tracksIds && query && !isSet('incrementing.column.name')) {
    refuse('incrementing.column.name', `With a query, mode=${mode} needs incrementing.column.name. Set it.`);
  }
  if (mode === 'xmin' && (query || !isPostgres)) {
    refuse('mode', 'mode=xmin reads Postgres tables only. For MySQL or a query, use timestamp+incrementing.');
  }
  if (mode === 'bulk') {
    for (const key of ['snapshot.split.enabled', 'reconcile.interval.ms'] as const) {
      if (isSet(key)) refuse(key, `${key} does not apply to mode=bulk. Remove it, or change the mode.`);
    }
    for (const key of [ORDER_COLUMNS, 'page.range.column'] as const) {
      if (isSet(key) && isSet('query.suffix')) refuse(key, `${key} cannot be used with query.suffix. Remove one.`);
    }
  } else if (isSet('query.suffix') && !LIMIT_SUFFIX.test(settings['query.suffix'])) {
    refuse('query.suffix', `With mode=${mode}, query.suffix can only be LIMIT n. Put a condition in table.where.`);
  }
  if (reconciles && !settings['key.enabled']) {
    refuse('key.enabled', 'reconcile.interval.ms sends a delete as a tombstone, which needs key.enabled=true.');
  }
  return problems;
}

/** Throws a `ConfigError` with every problem that can be found without the database. */
export function readSourceOptions(config: Config, vendor: SourceVendor): PollingOptions {
  const settings = declared.read(config);
  const endpoint = new JdbcEndpoint(config);
  const [, limit, fetched] = LIMIT_SUFFIX.exec(settings['query.suffix']) ?? [];
  const zeroDates = { EXCEPTION: 'fail', CONVERT_TO_NULL: 'null', ROUND: 'round' } as const;
  const options: PollingOptions = {
    vendor,
    settings,
    endpoint,
    isPostgres: endpoint.url.driver === 'postgresql',
    query: settings.query || settings['query.masked'],
    tracksIds: settings.mode.endsWith('incrementing'),
    tracksTimestamps: settings.mode.startsWith('timestamp'),
    reconciles: settings['reconcile.interval.ms'] > 0,
    needsExactResume: config['exactly.once.support']?.trim().toLowerCase() === 'required',
    pageSize: settings['page.size'] ?? (Number(limit ?? fetched) || null),
    zeroDates: endpoint.choice('zeroDateTimeBehavior', zeroDates) ?? 'fail',
  };
  const problems = conflicts(options);
  if (problems.length > 0) throw new ConfigError(problems);
  return options;
}
