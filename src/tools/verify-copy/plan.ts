// Sample rows go the whole way to the copy, so that no transform need be known by name to learn where a column ends up.
import {
  ConfigError,
  ConnectError,
  type CopyColumn,
  type CopyTable,
  Decimal,
  decimalScale,
  type LiveColumn,
  type LiveTable,
  LogicalName,
  type PlacedField,
  type Placement,
  type SampleRow,
  type Schema,
  type TableLayout,
  type Value,
} from '../../api/index.js';
import { textOf } from '../../support/value-text.js';
import { toolError } from '../error-codes.js';
import { rowOf, withField } from '../verify/change.js';
import { isIgnored } from '../verify/context.js';
import type { VerifyRequest } from '../verify/report.js';
import { ColumnPair } from './column-pair.js';
import type { SinkPath } from './sink-path.js';

/** One of the source's tables, as it reaches the copy. */
export interface CopiedTable {
  readonly table: LiveTable;
  readonly layout: TableLayout;
  readonly topic: string;
  readonly copy: CopyTable;
  /** The key's columns come first. */
  readonly pairs: readonly ColumnPair[];
  /** Zero if the table has no key, or the copy lacks a part of it. */
  readonly keyCount: number;
  /** What sending a row again does in the copy. */
  readonly action: Placement['action'];
  /** Whether a delete from the source would remove just the row with its key. */
  readonly takesDeletes: boolean;
  /** Why something is left out of the comparison. */
  readonly notes: readonly string[];
}

export const copyColumnsOf = ({ pairs }: CopiedTable): CopyColumn[] => pairs.flatMap(({ copy }) => copy ?? []);

/** Whether the sink would have to create a table or a column first. */
export const isIncomplete = ({ copy, pairs }: CopiedTable): boolean => !copy.exists || pairs.some((pair) => !pair.copy);

/** Undefined where no other value can be made up. */
function otherValue(schema: Schema, value: Value): Value | undefined {
  if (schema.name === LogicalName.decimal)
    return new Decimal((value as Decimal | null)?.unscaled ? 0n : 1000n, decimalScale(schema));
  switch (schema.type) {
    case 'boolean':
      return !value;
    case 'string':
      return value === '1' ? '2' : '1';
    case 'bytes':
      return new Uint8Array((value as Uint8Array | null)?.length === 1 ? 2 : 1);
    case 'int64':
      return value ? 0n : 1n;
    case 'array':
    case 'map':
    case 'struct':
      if (value !== null) return schema.optional ? null : undefined;
      return schema.type === 'struct' ? undefined : schema.type === 'array' ? [] : new Map();
    default:
      return value ? 0 : 1;
  }
}

/** The field that follows a column when that changes, or else the one with its name. */
async function fieldFor(
  path: SinkPath,
  { read }: SampleRow,
  placed: Placement,
  { field }: LiveColumn,
): Promise<PlacedField | undefined> {
  const namesake = placed.fields.find(({ name }) => name === field);
  if (!path.hasTransforms) return namesake;
  const row = rowOf(read);
  const other = otherValue(row.schema.fields.find(({ name }) => name === field)?.schema as Schema, row.get(field));
  const changed = other === undefined ? undefined : await path.placeIfTaken(withField(read, field, other));
  const following = placed.fields.filter(({ name, value }) => {
    const now = changed?.fields.find((each) => each.name === name);
    return now && textOf(now.value) !== textOf(value);
  });
  return namesake && following.includes(namesake) ? namesake : (following[0] ?? namesake);
}

async function takesDeletes(
  path: SinkPath,
  { removal }: SampleRow,
  placed: Placement,
  key: readonly PlacedField[],
): Promise<boolean> {
  const names = (fields: readonly PlacedField[]): string => JSON.stringify(fields.map(({ name }) => name).sort());
  let deletes = false;
  for (const record of removal) {
    const found = await path.placeIfTaken(record);
    if (found === null) continue;
    // A delete has only the key, so anything else that the sink did with it would be with made-up values.
    const isExact = found?.action === 'delete' && found.table.name === placed.table.name;
    if (!isExact || names(found.fields.filter(({ isKey }) => isKey)) !== names(key)) return false;
    deletes = true;
  }
  return deletes;
}

async function planTable(
  path: SinkPath,
  table: LiveTable,
  topic: string,
  request: VerifyRequest,
): Promise<CopiedTable> {
  const { layout } = table;
  if (!layout) throw toolError.NOT_COMPARABLE("the source's plugin does not describe its columns");
  const placements: [SampleRow, Placement][] = [];
  for (const sample of table.samples) {
    const placed = await path.place(sample.read);
    if (placed && placed.action !== 'delete') placements.push([sample, placed]);
  }
  const [sample, placed] = placements[0] ?? [];
  if (!sample || !placed) throw toolError.NOT_COMPARABLE('its rows are dropped on the way to the sink');
  if (placements.some(([, other]) => other.table.name !== placed.table.name)) {
    throw toolError.NOT_COMPARABLE("the sink's table depends on the row");
  }
  const fields = new Map<LiveColumn, PlacedField>();
  for (const column of layout.columns) {
    const field = await fieldFor(path, sample, placed, column);
    if (field) fields.set(column, field);
  }
  const hasKey = layout.key.every(
    (column) => fields.has(column) && (fields.get(column)?.column || !placed.table.exists),
  );
  const key = hasKey ? layout.key : [];
  const others = [...fields.keys()].filter(
    (column) => !key.includes(column) && !isIgnored(request, table, column.name),
  );
  const unsent = layout.columns.filter((column) => !fields.has(column)).map(({ name }) => name);
  const keyFields = key.map((column) => fields.get(column) as PlacedField);
  return {
    table,
    layout,
    topic,
    copy: placed.table,
    pairs: [...key, ...others].map(
      (column) => new ColumnPair(column, fields.get(column)?.column ?? null, rowOf(sample.read)),
    ),
    keyCount: key.length,
    action: placed.action,
    takesDeletes: layout.resendsDeletes && key.length > 0 && (await takesDeletes(path, sample, placed, keyFields)),
    notes:
      unsent.length > 0 ? [`These columns are not sent to the copy, and were left out: ${unsent.join(', ')}.`] : [],
  };
}

/** Gives the reason if the table cannot be compared. */
export async function planCopy(
  path: SinkPath,
  table: LiveTable,
  topic: string,
  request: VerifyRequest,
): Promise<CopiedTable | string> {
  try {
    return await planTable(path, table, topic, request);
  } catch (error) {
    if (!(error instanceof ConnectError) || error.policy === 'retry' || error instanceof ConfigError) throw error;
    return `${table.name} cannot be followed to the copy: ${error.message.replace(/\.$/, '')}.`;
  }
}
