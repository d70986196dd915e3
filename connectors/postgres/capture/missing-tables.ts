import type { Problem } from 'penstock/api';
import { problemOf } from '#src/support/task-report.js';
import { isSignalTable } from '../config/filters.js';
import { NameList } from '../config/name-list.js';
import type { PostgresSettings } from '../config/settings.js';
import { postgresError } from '../errors/error-codes.js';
import type { CapturePlan } from './plan.js';

const MAX_NAMED = 10;

/** Says what the filters ask for and the plan lacks. That is no error, since a table may be created later. */
export function describeMissingTables(settings: PostgresSettings, { tables }: CapturePlan): string | null {
  const spellings = new Map(settings['table.include.list'].literals.map((name) => [name.toLowerCase(), name]));
  const wanted = new NameList([...spellings.values()]);
  const names = tables.flatMap((table) => [...table.names, ...table.relatives]);
  const found = new Set(names.map((name) => wanted.indexOf(name)));
  const missing = wanted.sources.filter((_, index) => !found.has(index));
  if (missing.length > 0) {
    const more = missing.length > MAX_NAMED ? ` and ${missing.length - MAX_NAMED} more` : '';
    return `table.include.list names ${missing.slice(0, MAX_NAMED).join(', ')}${more}, and no such table is captured. A name has the form schema.table.`;
  }
  const wantsOnlyMessages = settings['message.prefix.include.list'].length > 0;
  return tables.every((table) => isSignalTable(settings, table)) && !wantsOnlyMessages
    ? 'No table is captured. Check table.include.list and the other filters.'
    : null;
}

/** Lists the missing tables as a task's problem, and works them out only when the plan has changed. */
export class MissingTables {
  private plan: CapturePlan | null = null;
  private problems: Problem[] = [];

  constructor(private readonly settings: PostgresSettings) {}

  report(plan: CapturePlan): Problem[] {
    if (plan === this.plan) return this.problems;
    const message = describeMissingTables(this.settings, plan);
    const since = this.problems[0] ? Date.parse(this.problems[0].since) : Date.now();
    this.problems = message ? [problemOf(postgresError.codes.NO_TABLES, message, since)] : [];
    this.plan = plan;
    return this.problems;
  }
}
