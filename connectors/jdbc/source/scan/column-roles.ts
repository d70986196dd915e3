import { ConfigError, type ConfigProblem } from 'penstock/api';
import { didYouMean, ORDER_COLUMNS, orderFaults, orderProblem } from '#src/support/order-columns.js';
import { isInteger, isTemporal, type JdbcColumn, type JdbcIndex, type JdbcListedTable } from '../../db/dialect.js';
import type { PollingOptions } from '../config/options.js';
import { matches, qualifiedName } from '../config/table-discovery.js';

/** What the server says of a table, or of the query. */
export interface JdbcTableDescription {
  readonly table: JdbcListedTable | null;
  readonly columns: readonly JdbcColumn[];
  readonly indexes: readonly JdbcIndex[];
  readonly unsortable: readonly string[];
}

/** Which columns are sent, and which are the key, the tracked columns and the sort order. */
export interface ColumnRoles {
  readonly sent: readonly JdbcColumn[];
  /** Empty if rows have no identity. */
  readonly key: readonly JdbcColumn[];
  readonly id: JdbcColumn | null;
  readonly timestamps: readonly JdbcColumn[];
  readonly order: readonly JdbcColumn[];
  readonly range: JdbcColumn | null;
}

export const tableLabel = (table: JdbcListedTable | null): string =>
  table ? `table ${qualifiedName(table)}` : 'the query';

/** Looks columns up by the names in the settings, and gathers what is wrong with them. */
class ColumnResolver {
  readonly problems: ConfigProblem[] = [];
  private readonly label: string;
  private readonly names: readonly string[];

  constructor(
    private readonly description: JdbcTableDescription,
    private readonly options: PollingOptions,
  ) {
    this.label = tableLabel(description.table);
    this.names = description.columns.map(({ name }) => name);
  }

  refuse(key: string, message: string): void {
    this.problems.push({ key, message });
  }

  /** As in the JVM connectors, the name may have any letter case, and in a query a table's alias before it. */
  find(key: string, name: string, kind?: { test(column: JdbcColumn): boolean; readonly name: string }): JdbcColumn[] {
    const { columns, table } = this.description;
    const loose = (table ? name : name.replace(/^.*\./, '')).toLowerCase();
    const column =
      columns.find((each) => each.name === name) ?? columns.find((each) => each.name.toLowerCase() === loose);
    if (!column) {
      this.refuse(
        key,
        `${key} names "${name}", but ${this.label} has no such column.${didYouMean(name, this.names)} ` +
          `Its columns are: ${this.names.join(', ')}.`,
      );
    } else if (kind && !kind.test(column)) {
      this.refuse(key, `${key} needs ${kind.name}, but "${name}" of ${this.label} is of type ${column.type}.`);
    } else {
      return [column];
    }
    return [];
  }

  private mapped(key: 'timestamp.columns.mapping' | 'incrementing.column.mapping'): readonly string[] | null {
    const { table } = this.description;
    const mappings = this.options.settings[key];
    if (mappings.length === 0) return null;
    const found = mappings.filter(({ tables }) => table && matches(tables, table));
    if (found.length === 1) return found[0]?.columns ?? [];
    this.refuse(key, `${found.length} entries of ${key} match ${this.label}. Exactly one must.`);
    return [];
  }

  private requireValues(key: string, columns: readonly JdbcColumn[]): void {
    const isChecked = this.options.settings['validate.non.null'] && this.description.table !== null;
    if (!isChecked || columns.length === 0 || columns.some(({ nullable }) => !nullable)) return;
    this.refuse(
      key,
      `${key} names ${columns.map(({ name }) => `"${name}"`).join(', ')} of ${this.label}, which may be NULL. ` +
        'Make it NOT NULL, or set validate.non.null=false: rows with a NULL are then read in the first pass only.',
    );
  }

  id(): JdbcColumn | null {
    const mapped = this.mapped('incrementing.column.mapping');
    const key = mapped ? 'incrementing.column.mapping' : 'incrementing.column.name';
    const name = mapped
      ? mapped[0]
      : this.options.settings['incrementing.column.name'] ||
        this.description.columns.find(({ autoIncrement }) => autoIncrement)?.name;
    if (!name && !mapped) this.refuse(key, `There is no auto-increment column in ${this.label}. Set ${key}.`);
    const found = name ? this.find(key, name, ID) : [];
    this.requireValues(key, found);
    return found[0] ?? null;
  }

  timestamps(): JdbcColumn[] {
    const { settings } = this.options;
    const mapped = this.mapped('timestamp.columns.mapping');
    const key = mapped ? 'timestamp.columns.mapping' : 'timestamp.column.name';
    const found = (mapped ?? settings['timestamp.column.name']).flatMap((name) => this.find(key, name, TEMPORAL));
    this.requireValues(key, found);
    if (new Set(found.map(isTemporal)).size > 1) {
      this.refuse(key, `${key} mixes text and time columns of ${this.label}. Name one kind only.`);
    } else if (new Set(found.map(({ kind }) => kind === 'instant')).size > 1 && !settings['db.timezone'].isUtc) {
      this.refuse(key, `${key} mixes columns of ${this.label} with and without a time zone. Name one kind only.`);
    }
    return found;
  }

  key(): JdbcColumn[] {
    const named = this.options.settings['key.columns'];
    if (named.length > 0) return named.flatMap((name) => this.find('key.columns', name));
    const { columns, indexes } = this.description;
    const candidates = indexes
      .filter(({ unique }) => unique)
      .sort((one, other) => Number(other.primary) - Number(one.primary))
      .map((index) => index.columns.map((name) => columns.find((column) => column.name === name)));
    return (candidates.find((key) => key.every((column) => column && !column.nullable)) ?? []) as JdbcColumn[];
  }

  /** Refuses the settings that a tracked column of this type cannot honour. */
  checkStart({ id, timestamps }: ColumnRoles): void {
    const { settings, reconciles } = this.options;
    const initial = settings['incrementing.initial'];
    const text = [...timestamps, ...(id ? [id] : [])].find(isTrackableText);
    if (text) {
      const why = `since "${text.name}" of ${this.label} is text`;
      for (const key of ['timestamp.initial', 'timestamp.delay.interval.ms'] as const) {
        if (settings[key] && timestamps.length > 0) this.refuse(key, `${key} cannot apply, ${why}. Use table.where.`);
      }
      if (initial !== null && (timestamps.length > 0 || reconciles)) {
        this.refuse('incrementing.initial', `incrementing.initial cannot apply here, ${why}. Use table.where.`);
      }
    } else if (
      id &&
      initial !== null &&
      !(/^-?\d+$/.test(initial) && BigInt.asIntN(64, BigInt(initial)) === BigInt(initial))
    ) {
      this.refuse(
        'incrementing.initial',
        `incrementing.initial must be an int64, as "${id.name}" of ${this.label} is.`,
      );
    }
  }

  order(sent: readonly JdbcColumn[]): JdbcColumn[] {
    const { table, columns, unsortable } = this.description;
    return this.options.settings[ORDER_COLUMNS].flatMap((name) => {
      const column = columns.find((each) => each.name === name);
      if (column && !unsortable.includes(name) && sent.includes(column)) return column;
      const unfit = column && unsortable.includes(name) ? orderFaults.unsortable(column.type) : orderFaults.excluded;
      const place = { name: table ? qualifiedName(table) : '(the query)', columns: this.names };
      const fault = column ? unfit : orderFaults.missing(name, this.names);
      this.problems.push(orderProblem(name, place, fault, 'give this table a connector of its own'));
      return [];
    });
  }
}

const INTEGER = { test: isInteger, name: 'an integer column' };
const ID = {
  test: (column: JdbcColumn) => isInteger(column) || isTrackableText(column),
  name: 'an integer or text column',
};
const TEMPORAL = {
  test: (column: JdbcColumn) => isTemporal(column) || isTrackableText(column),
  name: 'a date, timestamp or text column',
};

/** Text, a uuid or bytes. The other types that are read as text have no order, or not that of their text. */
export const isTrackableText = ({ kind, type }: JdbcColumn): boolean =>
  /^(text|rawBytes|hexBytes)$/.test(kind) &&
  /^(text|citext|name|character( varying)?|uuid|binary|bytea)$/.test(type.replace(/^.*\./, ''));

/** Throws a `ConfigError` that names every missing or unsuitable column. */
export function assignColumnRoles(description: JdbcTableDescription, options: PollingOptions): ColumnRoles {
  const { settings } = options;
  const { table, columns } = description;
  const resolver = new ColumnResolver(description, options);
  const label = tableLabel(table);
  const chosen = settings['table.columns'].flatMap((name) => resolver.find('table.columns', name));
  const sent = chosen.length > 0 ? [...new Set(chosen)] : columns;
  const rangeName = settings['page.range.column'];
  const roles: ColumnRoles = {
    sent,
    key: resolver.key(),
    id: options.tracksIds ? resolver.id() : null,
    timestamps: options.tracksTimestamps ? resolver.timestamps() : [],
    order: resolver.order(sent),
    range: (rangeName && resolver.find('page.range.column', rangeName, INTEGER)[0]) || null,
  };

  const twice = columns.find(({ name }, index) => columns.findIndex((other) => other.name === name) !== index);
  if (twice) resolver.refuse('query', `The query has two columns named "${twice.name}". Give one of them an alias.`);
  if (settings.mode === 'xmin' && table && /^(VIEW|FOREIGN)/.test(table.type)) {
    resolver.refuse('mode', `mode=xmin cannot read ${qualifiedName(table)}, a ${table.type}. Use another mode.`);
  }
  if (settings['key.enabled'] && roles.key.length === 0) {
    resolver.refuse('key.enabled', `key.enabled needs a key, and ${label} has no primary key. Set key.columns.`);
  }
  resolver.checkStart(roles);
  if (resolver.problems.length > 0) throw new ConfigError(resolver.problems);
  return roles;
}
