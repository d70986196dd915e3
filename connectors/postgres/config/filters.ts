import type { NameList } from './name-list.js';
import type { PostgresSettings } from './settings.js';

export interface TableName {
  readonly schema: string;
  readonly name: string;
}

/** `schema.table`, as filters and messages spell it. Never SQL. */
export function qualifiedName(table: TableName): string {
  return `${table.schema}.${table.name}`;
}

/** Unlike the qualified name, it tells `"a.b".c` from `a."b.c"`. */
export function tableId(table: TableName): string {
  return `${table.schema}\0${table.name}`;
}

export const MAX_TOPIC_LENGTH = 249;

export function topicName(settings: PostgresSettings, ...parts: string[]): string {
  return parts
    .join(settings['topic.delimiter'])
    .replace(/[^\w.-]/g, '_')
    .slice(0, MAX_TOPIC_LENGTH);
}

export function passesFilter(name: string, include: NameList, exclude?: NameList): boolean {
  return include.length > 0 ? include.matches(name) : !exclude?.matches(name);
}

export function isSignalTable(settings: PostgresSettings, table: TableName): boolean {
  return settings['signal.data.collection'].includes(qualifiedName(table));
}

/** Whether a filter names the table in order to keep it out. */
export function excludesTable(settings: PostgresSettings, table: TableName): boolean {
  return (
    settings['schema.exclude.list'].matches(table.schema) ||
    settings['table.exclude.list'].matches(qualifiedName(table))
  );
}

/** PostGIS's table, and the JDBC sink's, which changes with each record that a sink copies. */
const BUILT_IN_TABLES = ['spatial_ref_sys', 'penstock_sink_offsets'];

export function capturesTable(settings: PostgresSettings, table: TableName): boolean {
  if (isSignalTable(settings, table)) return true;
  if (settings['table.ignore.builtin'] && BUILT_IN_TABLES.includes(table.name)) return false;
  return (
    passesFilter(table.schema, settings['schema.include.list']) &&
    passesFilter(qualifiedName(table), settings['table.include.list']) &&
    !excludesTable(settings, table)
  );
}

export function snapshotsTable(settings: PostgresSettings, table: TableName): boolean {
  return (
    !isSignalTable(settings, table) && passesFilter(qualifiedName(table), settings['snapshot.include.collection.list'])
  );
}

export function capturesMessage(settings: PostgresSettings, prefix: string): boolean {
  return passesFilter(prefix, settings['message.prefix.include.list'], settings['message.prefix.exclude.list']);
}

/** The columns that `message.key.columns` picks, in its order. */
export function customKey(settings: PostgresSettings, table: TableName, columns: readonly string[]): string[] {
  return columns
    .map((column) => ({ column, rank: settings['message.key.columns'].indexOf(`${qualifiedName(table)}.${column}`) }))
    .filter(({ rank }) => rank >= 0)
    .sort((one, other) => one.rank - other.rank)
    .map(({ column }) => column);
}
