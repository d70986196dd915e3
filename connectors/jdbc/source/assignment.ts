import { createHash } from 'node:crypto';
import { type Config, type ConnectorContext, splitList } from 'penstock/api';
import { isRetriable } from '#src/support/error-codes.js';
import type { JdbcListedTable } from '../db/dialect.js';
import { withSession } from '../drivers/connect.js';
import type { PollingOptions } from './config/options.js';
import { discover, qualifiedName, TableList } from './config/table-discovery.js';

const TASK_COUNT = 'penstock.task.count';
const PLANNED_TABLES = 'penstock.task.tables';

async function knownTables(
  options: PollingOptions,
  { signal, log }: ConnectorContext,
): Promise<readonly string[] | null> {
  const listed = options.settings['table.whitelist'];
  if (listed.length > 0) return listed;
  try {
    const { tables } = await withSession(options.endpoint, signal, (session) => discover(session, options));
    return tables.map(qualifiedName);
  } catch (error) {
    if (!isRetriable(error)) throw error;
    log.warn(`${error.message} The tasks will share the tables by a hash of their names.`);
    return null;
  }
}

/**
 * The tables known now are assigned to tasks in turn. Each task discovers later tables itself, and claims them by a
 * hash of their names.
 */
export async function planTasks(
  config: Config,
  options: PollingOptions,
  maxTasks: number,
  context: ConnectorContext,
): Promise<Config[]> {
  const tables = options.query || maxTasks === 1 ? [] : await knownTables(options, context);
  const wanted = tables === null || options.settings['snapshot.split.enabled'] ? maxTasks : tables.length;
  const count = Math.max(1, Math.min(maxTasks, wanted));
  const planned = { ...config, [TASK_COUNT]: String(count), [PLANNED_TABLES]: JSON.stringify(tables ?? []) };
  return Array.from({ length: count }, () => planned);
}

export class TableAssignment {
  readonly taskCount: number;
  private readonly planned: TableList;
  /** Until the connector has planned again, a task may start from a config that a JVM worker wrote. */
  private readonly jvmTables: TableList | null;

  constructor(
    config: Config,
    private readonly taskId: number,
  ) {
    this.taskCount = Number(config[TASK_COUNT] ?? 1);
    this.planned = new TableList(JSON.parse(config[PLANNED_TABLES] ?? '[]'));
    this.jvmTables =
      config[TASK_COUNT] === undefined && config.tables !== undefined ? new TableList(splitList(config.tables)) : null;
  }

  /** Slice 0 of a table belongs to the task that owns it. */
  has(table: JdbcListedTable, slice = 0): boolean {
    if (this.jvmTables) return this.jvmTables.has(table);
    const indexes = this.planned.indexesOf(table);
    const first =
      indexes.length > 0
        ? Math.min(...indexes)
        : createHash('sha256').update(qualifiedName(table)).digest().readUInt32BE();
    return (first + slice) % this.taskCount === this.taskId;
  }
}
