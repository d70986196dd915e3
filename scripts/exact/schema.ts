// A model of the database, kept in step with the statements so that each of them is valid without asking the server.
import pg from 'pg';
import type { Random } from '../faults/random.js';
import {
  type ColumnType,
  ENUM,
  FIRST_LABELS,
  INTEGER,
  LARGE_TYPES,
  MAPPED_TYPES,
  TEXT,
  TIMESTAMP,
  UNMAPPED_TYPES,
} from './column-types.js';
import type { Feature } from './features.js';

export interface Column {
  name: string;
  type: ColumnType;
  notNull: boolean;
  default?: string;
  readonly generated?: 'STORED' | 'VIRTUAL';
  /** The workload gives these their values by rule. DDL changes only the columns that have no role. */
  readonly role?: 'id' | 'part' | 'code' | 'note' | 'order' | 'secret' | 'generated';
}

export type Key = 'primary' | 'composite' | 'text' | 'unique' | 'deferrable' | 'nullable' | 'partial' | 'none';

export interface Partition {
  readonly name: string;
  /** In a range or a list, it holds three values of `part`, from three times this. In a hash, this is the remainder. */
  readonly index: number;
}

export interface Table {
  readonly schema: string;
  name: string;
  columns: Column[];
  key: Key;
  identity: 'DEFAULT' | 'FULL' | 'NOTHING' | 'INDEX';
  readonly partitioning?: 'RANGE' | 'LIST' | 'HASH';
  partitions: Partition[];
  nextId: number;
  parent?: Table;
  unlogged?: boolean;
  /** Inheritance or a publication's limits depend on its columns, so DDL leaves it alone. */
  pinned?: boolean;
  /** Settings hide its columns by its name, so its rows must never be under another name. */
  masked?: boolean;
  secretCodes?: boolean;
}

export const ORDER_COLUMN = 'at';
export const USER_PUBLICATION = 'mine';

const ODD_COLUMNS = ['Größe', 'with space', 'order', 'a"b', '名前', 'a.b', 'a_b', 'ID', '__proto__'];

const CONSTRAINTS: Partial<Record<Key, string>> = {
  primary: 'PRIMARY KEY (id)',
  composite: 'PRIMARY KEY (part, id)',
  text: 'PRIMARY KEY (code)',
  deferrable: 'PRIMARY KEY (id) DEFERRABLE',
  unique: 'UNIQUE (code)',
  nullable: 'UNIQUE (code)',
};

export const quote = pg.escapeIdentifier;
export const literal = (value: string | null): string => (value === null ? 'NULL' : `'${value.replaceAll("'", "''")}'`);
export const sqlName = ({ schema }: Table, name: string): string => `${quote(schema)}.${quote(name)}`;
export const nameOf = (table: Table): string => sqlName(table, table.name);
export const hasPrimaryKey = ({ key }: Table): boolean => ['primary', 'composite', 'text'].includes(key);

export function columnSql({ name, type, notNull, default: fallback, generated }: Column): string {
  if (generated) return `${quote(name)} ${type.sql} GENERATED ALWAYS AS (part * 2 + 1) ${generated}`;
  const defaultSql = fallback === undefined ? '' : ` DEFAULT ${literal(fallback)}`;
  return `${quote(name)} ${type.sql}${notNull ? ' NOT NULL' : ''}${defaultSql}`;
}

export class Schema {
  tables: Table[] = [];
  readonly labels = [...FIRST_LABELS];
  /** Whether a table may lack a usable key. Its records could be neither compacted nor told from repeats. */
  readonly allowsKeyless: boolean;
  private names = 0;

  constructor(
    readonly random: Random,
    private readonly features: ReadonlySet<Feature>,
    readonly version: number,
    knowsRepeats: boolean,
  ) {
    const repeats = !knowsRepeats && this.has('kills') && !this.has('exactly-once');
    // With the user's own publication, a missing identity would be the user's fault.
    this.allowsKeyless = !repeats && !this.has('compaction') && !this.has('publication');
  }

  has(feature: Feature): boolean {
    return this.features.has(feature);
  }

  /** True that often, if the seed has the feature. */
  sometimes(feature: Feature, percent: number): boolean {
    return this.has(feature) && this.random.percent(percent);
  }

  newName(stem: string): string {
    return `${stem}_${++this.names}`;
  }

  newColumnName(columns: readonly Column[]): string {
    const free = ODD_COLUMNS.filter((name) => columns.every((column) => column.name !== name));
    return free.length > 0 && this.sometimes('odd-names', 40) ? this.random.pick(free) : this.newName('c');
  }

  newColumn(columns: readonly Column[]): Column {
    const type = this.pickType();
    const column: Column = { name: this.newColumnName(columns), type, notNull: this.random.percent(15) };
    if (!LARGE_TYPES.includes(type) && this.sometimes('defaults', 45)) column.default = this.value(type);
    return column;
  }

  value(type: ColumnType): string {
    return type.value(this.random, this.labels);
  }

  /** A table that is not yet in the model or in the database. */
  newTable(schema: string, name: string, partitioned = false): Table {
    const { random } = this;
    const key = this.pickKey(partitioned);
    const identity = this.pickIdentity(key, partitioned);
    const columns: Column[] = [
      { name: 'id', type: INTEGER, notNull: true, role: 'id' },
      { name: 'part', type: INTEGER, notNull: true, role: 'part' },
      { name: 'code', type: TEXT, notNull: key !== 'nullable', role: 'code' },
      { name: ORDER_COLUMN, type: TIMESTAMP, notNull: random.percent(60), role: 'order' },
      { name: 'note', type: TEXT, notNull: false, role: 'note' },
    ];
    for (let count = 2 + random.below(5); count > 0; count--) columns.push(this.newColumn(columns));
    const partitioning = partitioned ? random.pick(['RANGE', 'LIST', 'HASH'] as const) : undefined;
    const table: Table = { schema, name, columns, key, identity, partitioning, partitions: [], nextId: 2 };
    this.addGeneratedColumn(table);
    table.columns = random.shuffled(columns);
    return table;
  }

  create(table: Table): string[] {
    this.tables.push(table);
    const statements = this.createAs(table, table.name, table.partitioning && `${table.partitioning} (part)`);
    if (!table.partitioning) return statements;
    return [...statements, ...[0, 1, 2].flatMap((index) => this.createPartition(table, index))];
  }

  /** A table of that shape under any name. */
  createAs(table: Table, name: string, partitionBy?: string): string[] {
    const { key, parent } = table;
    const target = sqlName(table, name);
    const constraint = CONSTRAINTS[key];
    const members = [
      ...table.columns.filter((column) => !parent?.columns.includes(column)).map(columnSql),
      ...(constraint ? [`CONSTRAINT ${this.newName('key')} ${constraint}`] : []),
    ];
    const inherits = parent ? ` INHERITS (${nameOf(parent)})` : '';
    const partitions = partitionBy ? ` PARTITION BY ${partitionBy}` : '';
    return [
      `CREATE ${table.unlogged ? 'UNLOGGED ' : ''}TABLE ${target} (${members.join(', ')})${inherits}${partitions}`,
      ...(key === 'partial' ? [`CREATE UNIQUE INDEX ON ${target} (code) WHERE code <> 'shared'`] : []),
      ...this.setIdentity(table, target),
    ];
  }

  /** `fill` gives the statements that put rows into a partition that is made apart and then attached. */
  createPartition(table: Table, index: number, fill?: (target: string) => string[]): string[] {
    const name = this.newName('part');
    const target = sqlName(table, name);
    table.partitions.push({ name, index });
    if (fill || this.random.percent(30)) {
      const reordered = { ...table, columns: this.random.shuffled(table.columns) };
      return [...this.createAs(reordered, name), ...(fill?.(target) ?? []), attachSql(table, { name, index })];
    }
    const create = `CREATE TABLE ${target} PARTITION OF ${nameOf(table)} ${boundsSql(table, index)}`;
    if (this.random.percent(75)) return [create, ...this.setIdentity(table, target)];
    const leaves = [0, 1].flatMap((remainder) => {
      const leaf = sqlName(table, this.newName('part'));
      const bounds = `FOR VALUES WITH (MODULUS 2, REMAINDER ${remainder})`;
      return [`CREATE TABLE ${leaf} PARTITION OF ${target} ${bounds}`, ...this.setIdentity(table, leaf)];
    });
    return [`${create} PARTITION BY HASH (id)`, ...leaves];
  }

  private setIdentity({ identity }: Table, target: string): string[] {
    if (identity === 'DEFAULT') return [];
    if (identity !== 'INDEX') return [`ALTER TABLE ${target} REPLICA IDENTITY ${identity}`];
    const index = this.newName('identity');
    return [
      `CREATE UNIQUE INDEX ${index} ON ${target} (code)`,
      `ALTER TABLE ${target} REPLICA IDENTITY USING INDEX ${index}`,
    ];
  }

  private pickType(): ColumnType {
    if (this.sometimes('large-values', 20)) return this.random.pick(LARGE_TYPES);
    if (this.sometimes('unmapped-types', 20)) return this.random.pick(UNMAPPED_TYPES);
    return this.sometimes('enum-ddl', 15) ? ENUM : this.random.pick(MAPPED_TYPES);
  }

  private pickKey(partitioned: boolean): Key {
    if (this.allowsKeyless && this.sometimes('keyless', 40)) return 'none';
    if (partitioned) return 'composite';
    if (this.has('publication') || !this.sometimes('odd-keys', 60)) {
      return this.random.pick(['primary', 'primary', 'composite', 'text']);
    }
    return this.allowsKeyless ? this.random.pick(['unique', 'deferrable', 'nullable', 'partial']) : 'unique';
  }

  private pickIdentity(key: Key, partitioned: boolean): Table['identity'] {
    if (!this.sometimes('identities', 70)) return 'DEFAULT';
    if (this.has('publication')) return 'FULL';
    const indexable = !partitioned && ['primary', 'composite', 'unique'].includes(key);
    return this.random.pick(['FULL', 'FULL', 'NOTHING', indexable ? 'INDEX' : 'FULL']);
  }

  /** Postgres cannot always send a generated column as part of an old row, so that mix is a feature of its own. */
  private addGeneratedColumn(table: Table): void {
    const keyIsIdentity = hasPrimaryKey(table) && table.identity === 'DEFAULT';
    const anywhere = !this.has('publication') && this.sometimes('generated-identity', 60);
    const mayBeStored = keyIsIdentity || (hasPrimaryKey(table) && !this.has('publication'));
    if (!anywhere && !(mayBeStored && this.sometimes('generated', 60))) return;
    const virtual = this.random.percent(40) && this.version >= 18 && (keyIsIdentity || anywhere);
    const generated = virtual ? 'VIRTUAL' : 'STORED';
    table.columns.push({ name: 'derived', type: INTEGER, notNull: false, generated, role: 'generated' });
  }
}

/** The values of `part` that a partition of a range or a list holds. */
export const partValues = (index: number): number[] => [index * 3, index * 3 + 1, index * 3 + 2];

function boundsSql({ partitioning }: Table, index: number): string {
  if (partitioning === 'HASH') return `FOR VALUES WITH (MODULUS 3, REMAINDER ${index})`;
  if (partitioning === 'LIST') return `FOR VALUES IN (${partValues(index).join(', ')})`;
  return `FOR VALUES FROM (${index * 3}) TO (${index * 3 + 3})`;
}

export function attachSql(table: Table, { name, index }: Partition): string {
  return `ALTER TABLE ${nameOf(table)} ATTACH PARTITION ${sqlName(table, name)} ${boundsSql(table, index)}`;
}
