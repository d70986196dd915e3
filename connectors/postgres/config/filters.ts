import type { PostgresSettings } from './settings.js';

export interface TableName {
  readonly schema: string;
  readonly name: string;
}

/** `schema.table`, as filters and messages spell it. Never SQL. */
export function qualifiedName(table: TableName): string {
  return `${table.schema}.${table.name}`;
}

export function passes(name: string, include: readonly RegExp[], exclude: readonly RegExp[] = []): boolean {
  const matches = (pattern: RegExp): boolean => pattern.test(name);
  return include.length > 0 ? include.some(matches) : !exclude.some(matches);
}

export function isSignalTable(settings: PostgresSettings, table: TableName): boolean {
  return settings['signal.data.collection'].includes(qualifiedName(table));
}

export function capturesTable(settings: PostgresSettings, table: TableName): boolean {
  if (isSignalTable(settings, table)) return true;
  if (settings['table.ignore.builtin'] && table.name === 'spatial_ref_sys') return false;
  return (
    passes(table.schema, settings['schema.include.list'], settings['schema.exclude.list']) &&
    passes(qualifiedName(table), settings['table.include.list'], settings['table.exclude.list'])
  );
}

export function snapshotsTable(settings: PostgresSettings, table: TableName): boolean {
  return !isSignalTable(settings, table) && passes(qualifiedName(table), settings['snapshot.include.collection.list']);
}

export function capturesColumn(settings: PostgresSettings, table: TableName, column: string): boolean {
  return passes(`${qualifiedName(table)}.${column}`, settings['column.include.list'], settings['column.exclude.list']);
}

export function capturesMessage(settings: PostgresSettings, prefix: string): boolean {
  return passes(prefix, settings['message.prefix.include.list'], settings['message.prefix.exclude.list']);
}

/** The columns that `message.key.columns` picks, in its order. */
export function customKey(settings: PostgresSettings, table: TableName, columns: readonly string[]): string[] {
  const picked = settings['message.key.columns'].flatMap((pattern) =>
    columns.filter((column) => pattern.test(`${qualifiedName(table)}.${column}`)),
  );
  return [...new Set(picked)];
}
