import { type Column, literal, nameOf, partValues, quote, type Schema, type Table } from './schema.js';
import { SECRET_TEXT } from './secrets.js';

export interface Statement {
  readonly sql: string;
  /** What `COPY … FROM STDIN` reads. */
  readonly input?: string;
  readonly superuser?: boolean;
}

/** Is in every row, so that the rows of a snapshot can be counted as they leave the server. */
export const ROW_MARK = '~row~';

export const transaction = (statements: readonly string[], end = 'COMMIT'): string =>
  ['BEGIN', ...statements, end].join('; ');

const writable = (table: Table): Column[] => table.columns.filter(({ generated }) => !generated);
const columnList = (table: Table): string =>
  writable(table)
    .map(({ name }) => quote(name))
    .join(', ');

function pickPart({ random }: Schema, table: Table): number {
  return random.pick(partValues(table.partitioning ? random.pick(table.partitions).index : random.below(3)));
}

function newCode({ random }: Schema, table: Table, id: number): string | null {
  if (table.key === 'nullable' && random.percent(40)) return null;
  if (table.key === 'partial' && random.percent(40)) return 'shared';
  return `${table.secretCodes ? SECRET_TEXT : 'k'}${id}`;
}

function newValue(schema: Schema, { type, notNull }: Column): string | null {
  return !notNull && schema.random.percent(25) ? null : schema.value(type);
}

function newRows(schema: Schema, table: Table, count: number): (string | null)[][] {
  return Array.from({ length: count }).flatMap(() => {
    const id = table.nextId++;
    const row = writable(table).map((column) => {
      if (column.role === 'id') return `${id}`;
      if (column.role === 'part') return `${pickPart(schema, table)}`;
      if (column.role === 'code') return newCode(schema, table, id);
      return column.role === 'note' ? ROW_MARK : newValue(schema, column);
    });
    return table.key === 'none' && schema.random.percent(20) ? [row, row] : [row];
  });
}

export function insert(schema: Schema, table: Table, count: number, target = nameOf(table)): string {
  const rows = newRows(schema, table, count).map((row) => `(${row.map(literal).join(', ')})`);
  return `INSERT INTO ${target} (${columnList(table)}) VALUES ${rows.join(', ')}`;
}

function copy(schema: Schema, table: Table): Statement {
  const field = (value: string | null): string => (value === null ? '' : `"${value.replaceAll('"', '""')}"`);
  const lines = newRows(schema, table, 2 + schema.random.below(6)).map((row) => `${row.map(field).join(',')}\n`);
  return { sql: `COPY ${nameOf(table)} (${columnList(table)}) FROM STDIN (FORMAT csv)`, input: lines.join('') };
}

/** It picks an id and its negative together, so negating the ids never collides. */
export function someRows({ random }: Schema, leastModulus = 3): string {
  const modulus = leastModulus + random.below(8);
  return `abs(id) % ${modulus} = ${random.below(modulus)}`;
}

/** `ONLY` would leave a partitioned table with no rows. */
const ownRows = (table: Table): string => `${table.partitioning ? '' : 'ONLY '}${nameOf(table)}`;

function updateValues(schema: Schema, table: Table): string {
  const free = table.columns.filter(({ role }) => !role || role === 'order' || role === 'secret');
  const chosen = schema.random.shuffled(free).slice(0, 1 + schema.random.below(2));
  const assignments = chosen.map((column) => `${quote(column.name)} = ${literal(newValue(schema, column))}`);
  return `UPDATE ${nameOf(table)} SET ${assignments.join(', ')} WHERE ${someRows(schema)}`;
}

function updateKey(schema: Schema, table: Table): string {
  const { random } = schema;
  const update = `UPDATE ${ownRows(table)} SET`;
  if (table.key === 'deferrable' && random.percent(60)) {
    // Neighbours trade ids, and the last row may take the next one.
    table.nextId += 2;
    return `${update} id = id # 1 WHERE id > 0`;
  }
  if (random.percent(40)) return `${update} id = -id WHERE ${someRows(schema)}`;
  const row = `id = (SELECT max(id) FROM ${ownRows(table)} WHERE id <= ${random.below(table.nextId)})`;
  const id = table.nextId++;
  return `${update} ${random.percent(50) ? `id = ${id}` : `code = ${literal(newCode(schema, table, id))}`} WHERE ${row}`;
}

function change(schema: Schema): string {
  const { random } = schema;
  const table = random.pick(schema.tables);
  const kind = random.below(100);
  if (kind < 25) return insert(schema, table, 1 + random.below(4));
  if (kind < 55) return updateValues(schema, table);
  if (kind < 73) return updateKey(schema, table);
  if (kind < 86) return `UPDATE ${nameOf(table)} SET part = ${pickPart(schema, table)} WHERE ${someRows(schema)}`;
  return `DELETE FROM ${nameOf(table)} WHERE ${someRows(schema, 6)}`;
}

/** One random write, or a transaction of several. */
export function randomWrite(schema: Schema): Statement {
  const { random } = schema;
  const changes = (): string[] => Array.from({ length: 1 + random.below(3) }, () => change(schema));
  const kind = random.below(100);
  if (kind < 55) return { sql: change(schema) };
  if (kind < 65) return copy(schema, random.pick(schema.tables));
  if (kind < 82) return { sql: transaction([...changes(), ...changes()]) };
  if (kind < 90) return { sql: transaction(changes(), 'ROLLBACK') };
  const savepoint = ['SAVEPOINT s', ...changes(), random.pick(['ROLLBACK TO s', 'ROLLBACK TO s', 'RELEASE s'])];
  return { sql: transaction([...changes(), ...savepoint, ...changes()]) };
}
