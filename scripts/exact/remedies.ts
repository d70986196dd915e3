import { addToList, type Config, removeFromList } from './lists.js';

export interface Remedy {
  /** The line of the refusal that has it. */
  readonly problem: string;
  /** The remedy without the names of tables and columns, by which refusals are counted. */
  readonly cause: string;
  apply(config: Config, runSql: (sql: string) => Promise<unknown>): unknown;
}

const KEY = String.raw`[a-z]+(?:\.[\w-]+)+`;
const REMEDY = new RegExp(
  String.raw`\b(?:Run: (?<sql>.+)|Set (?<key>${KEY})=(?<value>\S*?)[.,;]?(?:\s|$)|` +
    `(?<verb>Add|Remove) (?<entry>.+?) (?:to|from) (?<list>${KEY}))`,
);

export function sqlRemedy(problem: string, sql: string): Remedy {
  const keywords = sql.replace(/"[^"]*"|`[^`]*`|'[^']*'/g, '').match(/\b[A-Z]{2,}\b/g) ?? [];
  const cause = `Run: ${[...new Set(keywords)].join(' ')}`;
  return { problem, cause, apply: (_config, runSql) => runSql(sql) };
}

function remedyOf(problem: string): Remedy[] {
  const match = REMEDY.exec(problem);
  if (!match?.groups) return [];
  const { sql, key, value = '', verb, entry = '', list = '' } = match.groups;
  if (sql) return [sqlRemedy(problem, sql)];
  if (key) {
    return [{ problem, cause: `Set ${key}=${value}`, apply: (config) => Object.assign(config, { [key]: value }) }];
  }
  const [edit, cause] = verb === 'Add' ? [addToList, `Add to ${list}`] : [removeFromList, `Remove from ${list}`];
  return [{ problem, cause, apply: (config) => edit(config, list, entry) }];
}

/** The first remedy of each line. One that several lines share is given once. */
export function remediesIn(refusal: string): Remedy[] {
  const lines = new Map(refusal.split('\n').map((line) => [REMEDY.exec(line)?.[0], line]));
  return [...lines.values()].flatMap(remedyOf);
}
