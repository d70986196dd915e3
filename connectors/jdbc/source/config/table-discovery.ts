import { didYouMean } from '#src/support/order-columns.js';
import { DEFAULT_OFFSETS_TABLE, type JdbcListedTable, type JdbcTableName } from '../../db/dialect.js';
import { configError } from '../../db/endpoint.js';
import type { JdbcSession } from '../../db/session.js';
import type { PollingOptions } from './options.js';

export const qualifiedName = ({ schema, name }: JdbcTableName): string => `${schema}.${name}`;

/** Entries that name tables: bare or qualified, with or without quotes. */
export class TableList {
  private readonly indexes = new Map<string, number[]>();

  constructor(entries: readonly string[]) {
    for (const [index, entry] of entries.entries()) {
      for (const spelling of [entry, entry.replace(/["`]/g, '')]) {
        this.indexes.set(spelling, [...(this.indexes.get(spelling) ?? []), index]);
      }
    }
  }

  /** The indexes of the entries that name the table. */
  indexesOf(table: JdbcListedTable): number[] {
    const spellings = [table.name, qualifiedName(table), `${table.catalog}.${qualifiedName(table)}`];
    return spellings.flatMap((spelling) => this.indexes.get(spelling) ?? []);
  }

  has(table: JdbcListedTable): boolean {
    return this.indexesOf(table).length > 0;
  }
}

export function matches(pattern: RegExp, table: JdbcListedTable): boolean {
  return pattern.test(qualifiedName(table)) || pattern.test(`${table.catalog}.${qualifiedName(table)}`);
}

function isLike(pattern: string, text: string): boolean {
  const source = pattern.replace(/\\?./gs, (token) => {
    if (token === '%' || token === '_') return token === '%' ? '.*' : '.';
    return token.slice(-1).replace(/[\\^$.*+?()[\]{}|]/, '\\$&');
  });
  return new RegExp(`^${source}$`, 's').test(text);
}

function isInScope({ settings, endpoint, isPostgres }: PollingOptions, table: JdbcListedTable): boolean {
  if (isPostgres) return isLike(settings['schema.pattern'] || '%', table.schema);
  const onlyCurrent = endpoint.flag(
    'nullDatabaseMeansCurrent',
    endpoint.flag('nullCatalogMeansCurrent', endpoint.url.driver === 'mariadb'),
  );
  return isLike(settings['catalog.pattern'] || (onlyCurrent && endpoint.url.database) || '%', table.catalog);
}

const hasListedType = ({ settings }: PollingOptions, table: JdbcListedTable): boolean =>
  settings['table.types'].some((type) => type.toUpperCase() === table.type);

const byName = (one: JdbcListedTable, other: JdbcListedTable): number =>
  qualifiedName(one) < qualifiedName(other) ? -1 : 1;

export function wantedBy(options: PollingOptions): (table: JdbcListedTable) => boolean {
  const { settings } = options;
  const whitelist = new TableList(settings['table.whitelist']);
  const included = settings['table.include.list'];
  const blacklist = new TableList(settings['table.blacklist']);
  return (table) =>
    hasListedType(options, table) &&
    (settings['table.whitelist'].length === 0 || whitelist.has(table)) &&
    (included.length === 0 || included.some((pattern) => matches(pattern, table))) &&
    // A sink's offsets change with each record that it copies.
    (table.name !== DEFAULT_OFFSETS_TABLE || whitelist.has(table)) &&
    !blacklist.has(table) &&
    !settings['table.exclude.list'].some((pattern) => matches(pattern, table));
}

/** The tables that the lists could choose, in order of name. */
export async function candidateTables(session: JdbcSession, options: PollingOptions): Promise<JdbcListedTable[]> {
  const tables = await session.dialect.tables(session);
  return tables.filter((table) => isInScope(options, table) && hasListedType(options, table)).sort(byName);
}

interface TableDiscovery {
  /** In order of name. */
  readonly tables: readonly JdbcListedTable[];
  /** A table that was asked for and not found is only a warning, since it may be created later. */
  readonly warnings: readonly string[];
}

export async function discover(session: JdbcSession, options: PollingOptions): Promise<TableDiscovery> {
  const visible = (await session.dialect.tables(session)).filter((table) => isInScope(options, table));
  const whitelist = new TableList(options.settings['table.whitelist']);
  const tables = visible.filter(wantedBy(options)).sort(byName);

  const byBareName = new Map<string, JdbcListedTable>();
  for (const table of tables) {
    const sameName = byBareName.get(table.name);
    byBareName.set(table.name, table);
    if (!sameName) continue;
    throw configError(
      'table.whitelist',
      `The tables ${qualifiedName(sameName)} and ${qualifiedName(table)} would share a topic. ` +
        `Qualify the name in table.whitelist, or set ${options.isPostgres ? 'schema' : 'catalog'}.pattern.`,
    );
  }

  const found = new Set(tables.flatMap((table) => whitelist.indexesOf(table)));
  const warnings = options.settings['table.whitelist']
    .filter((_, index) => !found.has(index))
    .map((entry) => {
      const missing = new TableList([entry]);
      const other = visible.find((table) => missing.has(table));
      if (other) return `${entry} is not read, since table.types does not list ${other.type}.`;
      const candidates = visible.map((table) => (entry.includes('.') ? qualifiedName(table) : table.name));
      return `table.whitelist names ${entry}, but this user sees no such table.${didYouMean(entry, candidates)}`;
    });
  if (tables.length === 0 && warnings.length === 0) warnings.push('No table matches the table lists and table.types.');
  return { tables, warnings };
}
