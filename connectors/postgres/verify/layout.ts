import type { LiveColumn, TableLayout, ValueKind } from 'penstock/api';
import { allowedResend } from '../capture/state.js';
import type { PostgresSettings } from '../config/settings.js';
import { type MappedColumn, sentColumns } from '../events/table-mapping.js';
import type { PgType } from '../server/catalog.js';
import type { PlannedTable } from '../snapshot/plan.js';
import { maskOf } from '../types/masks.js';

/** The types that are not listed are sent as their text, if they are sent as strings. */
const KINDS: Readonly<Record<string, ValueKind>> = {
  bool: 'boolean',
  int2: 'integer',
  int4: 'integer',
  int8: 'integer',
  oid: 'integer',
  numeric: 'decimal',
  float4: 'float32',
  float8: 'float64',
  bpchar: 'paddedText',
  bytea: 'hexBytes',
  date: 'date',
  timestamp: 'timestamp',
  timestamptz: 'instant',
  time: 'time',
  timetz: 'time',
  interval: 'interval',
  json: 'json',
  jsonb: 'json',
  money: 'other',
  hstore: 'other',
};

const baseOf = (type: PgType): PgType => (type.base ? baseOf(type.base) : type);

function columnOf({ column, field }: MappedColumn, cellNames: readonly string[]): LiveColumn {
  const type = baseOf(column.type);
  const items = field.schema.type === 'array' && type.element ? field.schema.items : null;
  const { name } = items && type.element ? baseOf(type.element) : type;
  return {
    name: column.name,
    kind: (Object.hasOwn(KINDS, name) && KINDS[name]) || ((items ?? field.schema).type === 'string' ? 'text' : 'other'),
    isArray: items !== null,
    type: `postgres ${type.sql}`,
    field: field.name,
    cell: cellNames.indexOf(column.name),
    isMasked: maskOf(column.rules) !== undefined || column.rules.some(({ kind }) => kind === 'truncate'),
  };
}

export function layoutOf(
  settings: PostgresSettings,
  { table, mapping }: PlannedTable,
): Omit<TableLayout, 'isEmpty' | 'estimatedRows'> {
  const cellNames = sentColumns(mapping);
  const columns = mapping.value.map((mapped) => columnOf(mapped, cellNames));
  const key = table.recordKey.flatMap((name) => columns.filter((column) => column.name === name));
  return {
    columns,
    key,
    resendsDeletes: !settings['skipped.operations'].has('d'),
    resendsWithTruncate: key.length === 0 && allowedResend(settings, table, 'truncate') !== null,
  };
}
