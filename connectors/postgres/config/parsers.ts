import { setting, splitList } from 'penstock/api';
import { javaRegex, splitRegexList } from '#src/java/index.js';
import { commonError } from '#src/support/error-codes.js';
import { isPlainPattern, NameList } from './name-list.js';

/** For a parser to throw. `rule` says what a valid value is. */
export const invalid = (rule: string): Error => commonError.INVALID_SETTING(rule);

/** Declarations under one heading of the reference. */
export function inGroup(group: string) {
  return <const T extends object>(doc: string, options: T) => ({ doc, group, ...options });
}

export function notBlank(text: string): string {
  if (text === '') throw invalid('A value is required');
  return text;
}

export function matching(pattern: RegExp, rule: string): (text: string) => string {
  return (text) => {
    if (!pattern.test(text)) throw invalid(rule);
    return text;
  };
}

/** Java regexes that match a whole name in any case. Unset is the empty list. */
export function patternList(doc: string, group: string, aliases: readonly string[] = []) {
  return setting.string({ doc, group, aliases, default: '' }).map((text) => new NameList(splitRegexList(text)));
}

const grouped = (source: string): string => (isPlainPattern(source) ? source : `(?:${source})`);

/** Patterns for `schema.table.column`, in key order. */
export function parseKeyColumns(text: string): NameList {
  const entries = text.split(';').filter((entry) => entry.trim() !== '');
  const sources = entries.flatMap((entry) => {
    const [, table, columns] = /^\s*(.+):([^:]+)$/.exec(entry) ?? [];
    if (!table || !columns) throw invalid('Write it as schema.table:column,column;schema.table:column');
    return splitList(columns).map((column) => `${grouped(table.trim())}\\.${grouped(column)}`);
  });
  return new NameList(sources);
}

export function parseOperations(operations: readonly string[]): ReadonlySet<string> {
  const lower = operations.map((operation) => operation.toLowerCase());
  if (lower.some((operation) => !/^([cudt]|none)$/.test(operation))) {
    throw invalid('List any of c, u, d and t, or write none');
  }
  return new Set(lower.filter((operation) => operation !== 'none'));
}

export function parsePlaceholder(text: string): Buffer {
  if (!text.startsWith('hex:')) return Buffer.from(notBlank(text));
  if (!/^hex:([0-9a-fA-F]{2})+$/.test(text)) throw invalid('hex: must be followed by pairs of hex digits');
  return Buffer.from(text.slice(4), 'hex');
}

/** Splits at semicolons; a doubled one stands for itself. */
export function parseStatements(text: string): string[] {
  const statements = text.match(/(?:;;|[^;])+/g) ?? [];
  return statements.map((statement) => statement.replaceAll(';;', ';').trim()).filter(Boolean);
}

export interface IdentityRule {
  readonly pattern: RegExp;
  readonly kind: string;
  readonly index: string | null;
}

/** Reads a name as Postgres would in SQL: folded to lower case unless it is quoted. */
export function foldName(name: string): string {
  return name.startsWith('"') ? name.slice(1, -1) : name.replace(/[A-Z]/g, (char) => char.toLowerCase());
}

export function parseIdentityRules(text: string): IdentityRule[] {
  return splitList(text).map((entry) => {
    const [, table, kind, index] = /^([^\s:]+):(?:(DEFAULT|FULL|NOTHING)|INDEX\s+(\S+))$/i.exec(entry) ?? [];
    if (!table) throw invalid('Write each entry as schema.table:FULL, :DEFAULT, :NOTHING or :INDEX name');
    return {
      pattern: javaRegex(table, { ignoreCase: true }),
      kind: kind?.toUpperCase() ?? 'INDEX',
      index: index ? foldName(index) : null,
    };
  });
}

/** Returns options of START_REPLICATION. Those other than `origin` would change the protocol, and are refused. */
export function parseStreamParameters(text: string): string[] {
  return parseStatements(text).map((parameter) => {
    const [, origin] = /^origin\s*=\s*(none|any)$/i.exec(parameter) ?? [];
    if (!origin) throw invalid('Penstock passes on only origin=none and origin=any. Remove the rest');
    return `origin '${origin}'`;
  });
}
