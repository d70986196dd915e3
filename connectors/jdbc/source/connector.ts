import {
  type ChangedDefault,
  type Config,
  ConfigError,
  type ConfigProblem,
  ConnectError,
  type ConnectorContext,
  type SourceConnector,
  type SourceOffset,
} from 'penstock/api';
import { withTimeout } from '#src/support/waiting.js';
import { jdbcError } from '../common/error-codes.js';
import type { JdbcListedTable } from '../db/dialect.js';
import { configError } from '../db/endpoint.js';
import { type JdbcSession, StatementError } from '../db/session.js';
import { withSession } from '../drivers/connect.js';
import { planTasks, TableAssignment } from './assignment.js';
import { type PollingOptions, readSourceOptions, type SourceVendor } from './config/options.js';
import { settings } from './config/settings.js';
import { discover } from './config/table-discovery.js';
import { tableLabel } from './scan/column-roles.js';
import { safeMessage } from './scan/failures.js';
import { PolledTable } from './scan/polled-table.js';
import { RowThrottle } from './scan/scanner.js';
import { PollingTask } from './task.js';
import { checkOffsets, readProgress, TRACKED_AS_TEXT } from './tracking/progress.js';

const TIMEOUT_MS = 8000;

async function inspect(
  session: JdbcSession,
  table: JdbcListedTable | null,
  options: PollingOptions,
  context: ConnectorContext,
) {
  const { settings } = options;
  let key = table ? 'table.whitelist' : settings.query ? 'query' : 'query.masked';
  try {
    const polled = new PolledTable(table, options, new RowThrottle(0, context.signal), context.log);
    const scanner = await polled.open(session);
    if (settings['table.where']) key = 'table.where';
    await session.query(`${scanner.sql(scanner.layout.selectList, [])} LIMIT 0`);
  } catch (error) {
    if (!(error instanceof StatementError)) throw error;
    throw configError(key, `Cannot read ${tableLabel(table)}: check ${key}. ${safeMessage(error, options)}`);
  }
}

export async function validate(
  config: Config,
  vendor: SourceVendor,
  context: ConnectorContext,
): Promise<ConfigProblem[]> {
  const problems: ConfigProblem[] = [];
  const note = (error: unknown): void => {
    if (!(error instanceof ConfigError)) throw error;
    problems.push(...error.problems);
  };
  let hasAnswered = false;
  const inspectAll = async (signal: AbortSignal): Promise<void> => {
    const options = readSourceOptions(config, vendor);
    await withSession(options.endpoint, signal, async (session) => {
      hasAnswered = true;
      const { tables, warnings } = options.query ? { tables: [null], warnings: [] } : await discover(session, options);
      for (const warning of warnings) context.log.warn(warning);
      for (const table of tables) await inspect(session, table, options, context).catch(note);
    });
  };
  const timedOut = jdbcError.JDBC_NO_ANSWER(
    `The database did not answer within ${TIMEOUT_MS / 1000} seconds. Check connection.url and any firewall between.`,
  );
  try {
    await withTimeout(
      TIMEOUT_MS,
      () => timedOut,
      (signal) => inspectAll(signal).catch(note),
      context.signal,
    );
  } catch (error) {
    if (context.signal.aborted || !(error instanceof ConnectError)) throw error;
    // If the database answered but has too many tables to check in time, the tasks check the rest.
    if (error !== timedOut || !hasAnswered) problems.push({ key: 'connection.url', message: error.message });
  }
  return [...problems];
}

/** The settings that only Penstock has, and that decide what is sent. */
const OWN_SETTINGS = [
  'table.columns',
  'table.where',
  'key.enabled',
  'timestamp.columns.combine',
  'bigint.unsigned.handling.mode',
  'snapshot.scan.order.columns',
  'reconcile.interval.ms',
];

function ownSettingsIn(config: Config): string[] {
  return OWN_SETTINGS.filter((key) => !/^(false|0|long|coalesce)?$/i.test(config[key]?.trim() ?? ''));
}

/** The keys whose defaults are exact here and not on the JVM, with the JVM's value and what each move changes. */
const EXACT_DEFAULTS = [
  {
    key: 'timestamp.granularity',
    takeover: [
      'connect_logical',
      'Times and timestamps with over three decimals are sent in microseconds, not cut to milliseconds.',
    ],
    handBack: [
      null,
      'The JVM connector sends every time and timestamp in milliseconds. micros_long keeps microseconds, in all timestamps.',
    ],
  },
  {
    key: 'date.calendar.system',
    takeover: [
      'LEGACY',
      'Dates before October 1582 are counted in the Gregorian calendar, as the database counts them.',
    ],
    handBack: ['PROLEPTIC_GREGORIAN', 'The JVM connector counts dates before October 1582 in the Julian calendar.'],
  },
] as const;

function changedDefaults(config: Config, direction: 'takeover' | 'handBack'): ChangedDefault[] {
  const changes: ChangedDefault[] = EXACT_DEFAULTS.filter(({ key }) => !(key in config)).map(
    ({ key, [direction]: [value, message] }) => ({ key, value, message }),
  );
  const key = 'connection.zeroDateTimeBehavior';
  const url = config['connection.url'] ?? '';
  if (
    direction === 'takeover' &&
    /^\s*jdbc:mariadb:/.test(url) &&
    !(key in config) &&
    !/zeroDateTimeBehavior/i.test(url)
  ) {
    changes.push({
      key,
      value: 'CONVERT_TO_NULL',
      message: 'A zero date fails the task, instead of being sent as null.',
    });
  }
  return changes;
}

export function takeoverRisks(config: Config): (string | ChangedDefault)[] {
  const risks = ownSettingsIn(config).map(
    (key) => `The JVM connector ignores ${key}, which would begin to take effect.`,
  );
  return [...risks, ...changedDefaults(config, 'takeover')];
}

export function handBackRisks(config: Config, offsets: readonly SourceOffset[]): (string | ChangedDefault)[] {
  const mode = config.mode?.trim().toLowerCase();
  if (mode === 'xmin') return ['The JVM connector has no mode=xmin, and would refuse the config.'];
  const risks = ownSettingsIn(config).map((key) => `The JVM connector would ignore ${key}.`);
  if (mode !== 'bulk') risks.push('The JVM connector would lose rows that commit after a later row has been read.');
  for (const { partition, offset } of offsets) {
    const { pass, basis } = (partition.slice === undefined && readProgress(offset)) || {};
    if (basis?.endsWith(TRACKED_AS_TEXT))
      risks.push(`The JVM connector cannot track the text column of ${partition.table ?? 'the query'}.`);
    if (!pass || pass.nullsOnly) continue;
    risks.push(`The first pass of ${partition.table ?? 'the query'} is unfinished, and would start over.`);
  }
  return [...risks, ...changedDefaults(config, 'handBack')];
}

export function jdbcSource(vendor: SourceVendor): SourceConnector {
  return {
    settings,
    validate: (config, context) => validate(config, vendor, context),
    taskConfigs: async (config, maxTasks, context) =>
      planTasks(config, readSourceOptions(config, vendor), maxTasks, context),
    startTask: async (config, context) =>
      new PollingTask(readSourceOptions(config, vendor), new TableAssignment(config, context.taskId), context),
    checkOffsets: (_config, offsets) => checkOffsets(offsets),
    resumesExactly: (config) => config.mode?.trim().toLowerCase() !== 'bulk',
    handBackRisks,
    takeoverRisks,
    listTables: async (config, context) => (await import('./table-list.js')).listTables(config, vendor, context),
    previewConfig: (config) => config,
    openLiveSource: async (config, context) =>
      (await import('./live-source.js')).openLiveSource(readSourceOptions(config, vendor), context),
  };
}
