import pg from 'pg';
import type { ColumnLimits, FieldTypeName, SinkColumnType, TypeFamily } from '../../values/types.js';
import { familyOf, signedRange, type TargetDdl } from '../target.js';
import { literal } from './literals.js';

const FAMILIES: readonly (readonly [RegExp, TypeFamily])[] = [
  [/^(smallint|integer|bigint|numeric|money|oid)$/, 'number'],
  [/^(real|double precision)$/, 'float'],
  [/^boolean$/, 'boolean'],
  [/^bytea$/, 'bytes'],
  [/^("bit"|bit varying)$/, 'bits'],
  [/^jsonb?$/, 'json'],
  [/(^|\.)hstore$/, 'hstore'],
  [/^date$/, 'date'],
  [/^time without time zone$/, 'time'],
  [/^time with time zone$/, 'zonedTime'],
  [/^timestamp without time zone$/, 'timestamp'],
  [/^timestamp with time zone$/, 'instant'],
  [/^interval$/, 'interval'],
  [/(^|\.)(point|line|circle|geometry|geography)$/, 'geometry'],
];

const TYPES: Readonly<Record<Exclude<FieldTypeName, 'array'>, string>> = {
  boolean: 'boolean',
  int8: 'smallint',
  int16: 'smallint',
  int32: 'integer',
  int64: 'bigint',
  float32: 'real',
  float64: 'double precision',
  decimal: 'numeric',
  string: 'text',
  bytes: 'bytea',
  bits: 'bit varying',
  uuid: 'uuid',
  xml: 'xml',
  json: 'json',
  nested: 'jsonb',
  date: 'date',
  time: 'time without time zone',
  zonedTime: 'time with time zone',
  timestamp: 'timestamp without time zone',
  instant: 'timestamp with time zone',
  duration: 'interval',
  interval: 'interval',
  point: 'point',
};

const FIXED_LIMITS: Readonly<Record<string, ColumnLimits>> = {
  smallint: { range: signedRange(16) },
  integer: { range: signedRange(32) },
  bigint: { range: signedRange(64) },
  oid: { range: [0n, 2n ** 32n - 1n] },
  money: { scale: 2 },
  real: { floatBits: 32 },
  name: { bytes: 63 },
  '"char"': { bytes: 1 },
};

const WIDER_TYPES: Readonly<Record<string, readonly string[]>> = {
  smallint: ['integer', 'bigint', 'numeric'],
  integer: ['bigint', 'numeric'],
  bigint: ['numeric'],
  real: ['double precision'],
  date: [TYPES.timestamp],
  '"bit"': ['bit varying'],
  bpchar: ['text'],
  'character varying': ['text'],
};

/** The modifiers of text and numerics count a header of this size. */
const HEADER_BYTES = 4;
const ANY_PRECISION = 0xffff;

function limitsOf(type: string, modifier: number): ColumnLimits {
  if (modifier < 0) return FIXED_LIMITS[type] ?? {};
  const size = modifier - HEADER_BYTES;
  if (type === 'numeric') {
    // The scale is a signed number of 11 bits.
    const scale = ((size & 0x7ff) ^ 0x400) - 0x400;
    return { scale, wholeDigits: (size >> 16) - scale };
  }
  if (type === 'character varying' || type === 'bpchar') return { length: size, isPadded: type === 'bpchar' };
  if (type === 'bit varying' || type === '"bit"') return { length: modifier, isPadded: type === '"bit"' };
  const precision = modifier & ANY_PRECISION;
  return /^(time|interval)/.test(type) && precision !== ANY_PRECISION ? { scale: precision } : {};
}

/** `type` is as `format_type` gives it with no modifier. */
export function columnType(type: string, modifier = -1): SinkColumnType {
  const element = type.replace(/\[\]$/, '');
  return { type, family: familyOf(element, FAMILIES), limits: limitsOf(element, modifier), isArray: element !== type };
}

export const postgresDdl: TargetDdl = {
  typeFor(kind, textKeys) {
    if (kind.name === 'array') {
      const items = this.typeFor(kind.items, textKeys);
      return { ...items, type: `${items.type}[]`, isArray: true };
    }
    if (kind.name === 'bits' && kind.size) return { ...columnType('"bit"', kind.size), type: `bit(${kind.size})` };
    // Unlike jsonb, json keeps a document as it was written, but it cannot be indexed.
    return columnType(kind.name === 'json' && textKeys > 0 ? 'jsonb' : TYPES[kind.name]);
  },

  widerTypes({ type, isArray }) {
    const element = isArray ? type.slice(0, -2) : type;
    return (WIDER_TYPES[element] ?? [element]).map((wider) => columnType(isArray ? `${wider}[]` : wider));
  },

  defaultClause: (_type, cell) => `DEFAULT ${literal(cell)}`,

  retypeSql(column, { type, family, isArray }) {
    const name = pg.escapeIdentifier(column.name);
    const alter = `ALTER COLUMN ${name} TYPE ${type}`;
    // With no USING, a longer text or numeric needs no rewrite, and the default is kept.
    if (family === column.family && isArray === column.isArray && family !== 'json' && !/^(uuid|xml)/.test(type))
      return `ALTER TABLE ${column.tableSql} ${alter}`;
    return `ALTER TABLE ${column.tableSql} ALTER COLUMN ${name} DROP DEFAULT, ${alter} USING ${name}::${type}`;
  },

  addLabelSql: ({ type, isArray }, label) =>
    `ALTER TYPE ${isArray ? type.slice(0, -2) : type} ADD VALUE IF NOT EXISTS ${literal(label)}`,

  dropNotNullSql: ({ name, tableSql }) =>
    `ALTER TABLE ${tableSql} ALTER COLUMN ${pg.escapeIdentifier(name)} DROP NOT NULL`,
};
