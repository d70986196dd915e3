import { mysqlDialect } from '../../../drivers/mysql/dialect.js';
import { numberParts } from '../../values/limits.js';
import type { ColumnLimits, FieldType, FieldTypeName, SinkColumnType, TypeFamily } from '../../values/types.js';
import { familyOf, type SinkColumn, signedRange, type TargetDdl } from '../target.js';
import { literal } from './statements.js';

/** An index holds 3072 bytes, at four a character. This leaves room for a key's other columns. */
const KEY_CHARACTERS = 700;
const DECIMAL_DIGITS = 65;
const MAX_SCALE = 30;

const FAMILIES: readonly (readonly [RegExp, TypeFamily])[] = [
  [/^((tiny|small|medium|big)?int|decimal|year)\b/, 'number'],
  [/^(float|double)\b/, 'float'],
  [/^((var)?binary|(tiny|medium|long)?blob)\b/, 'bytes'],
  [/^bit\b/, 'bits'],
  [/^json\b/, 'json'],
  [/^date\b/, 'date'],
  [/^time\b/, 'time'],
  [/^datetime\b/, 'timestamp'],
  [/^timestamp\b/, 'instant'],
];

const TYPES: Readonly<Record<FieldTypeName, string>> = {
  boolean: 'tinyint(1)',
  int8: 'tinyint',
  int16: 'smallint',
  int32: 'int',
  int64: 'bigint',
  float32: 'float',
  float64: 'double',
  decimal: 'decimal(65,30)',
  string: 'longtext CHARACTER SET utf8mb4',
  bytes: 'longblob',
  bits: 'longblob',
  uuid: 'char(36)',
  xml: 'longtext CHARACTER SET utf8mb4',
  json: 'json',
  nested: 'json',
  array: 'json',
  point: 'json',
  date: 'date',
  time: 'time(6)',
  zonedTime: 'time(6)',
  timestamp: 'datetime(6)',
  instant: 'datetime(6)',
  duration: 'bigint',
  interval: 'varchar(128)',
};

const SIZE_BITS: Readonly<Record<string, number>> = { tiny: 8, small: 16, medium: 24, big: 64, long: 32 };

/** A conversion between other families would read a number as a date, or the like. */
const CONVERTIBLE: readonly (readonly TypeFamily[])[] = [
  ['number', 'float'],
  ['date', 'timestamp', 'instant'],
];

const QUOTED = /'(?:[^'\\]|\\.|'')*'/.source;
const ESCAPES: Readonly<Record<string, string>> = { "''": "'", '\\n': '\n', '\\r': '\r', '\\0': '\0', '\\\\': '\\' };

const unquoted = (text: string): string => text.slice(1, -1).replace(/''|\\./g, (pair) => ESCAPES[pair] ?? pair);

function limitsOf(type: string): ColumnLimits {
  const [, size = '', base, first, second] =
    /^(tiny|small|medium|big|long)?(\w+)(?:\((\d+)(?:,(\d+))?\))?/.exec(type) ?? [];
  const [length, scale] = [Number(first ?? 0), Number(second ?? 0)];
  switch (base) {
    case 'int': {
      const bits = SIZE_BITS[size] ?? 32;
      return { range: type.includes('unsigned') ? [0n, 2n ** BigInt(bits) - 1n] : signedRange(bits) };
    }
    case 'enum':
      return { labels: new Set([...type.matchAll(new RegExp(QUOTED, 'g'))].map(([label]) => unquoted(label))) };
    case 'year':
      return { range: [1901n, 2155n] };
    case 'decimal':
      return { scale, wholeDigits: length - scale, isOrdinary: true };
    case 'float':
    case 'double':
      return { floatBits: base === 'float' ? 32 : 64, ...(second !== undefined && { scale }), isOrdinary: true };
    case 'char':
    case 'binary':
    case 'varchar':
    case 'varbinary':
    case 'bit':
      return { length, isPadded: !base.startsWith('var') };
    case 'text':
      return size === 'long' ? {} : { bytes: 2 ** (SIZE_BITS[size] ?? 16) - 1 };
    case 'blob':
      return size === 'long' ? {} : { length: 2 ** (SIZE_BITS[size] ?? 16) - 1 };
    default:
      return { scale: length, isOrdinary: true };
  }
}

export function columnType(type: string): SinkColumnType {
  return { type, family: familyOf(type, FAMILIES), limits: limitsOf(type), isArray: false };
}

function widerNumbers({ limits: { range, scale = 0, wholeDigits } }: SinkColumn, cell: string): string[] {
  const integers = ['int', 'bigint'].filter((type) => range && range[1] < (limitsOf(type).range?.[1] ?? 0n));
  const newScale = Math.max(scale, -(numberParts(cell)?.exponent ?? 0));
  const keptDigits = wholeDigits ?? String(range?.[1]).length;
  // A decimal(65,s) that the sink created has more whole digits than it needs, and the server refuses to lose one in use.
  const fits =
    newScale <= MAX_SCALE && (newScale + keptDigits <= DECIMAL_DIGITS || scale + keptDigits === DECIMAL_DIGITS);
  return fits ? [...integers, `decimal(${DECIMAL_DIGITS},${newScale})`] : integers;
}

export class MysqlDdl implements TargetDdl {
  constructor(private readonly keyCollation: string) {}

  typeFor(kind: FieldType, textKeys: number): SinkColumnType {
    const length = Math.floor(KEY_CHARACTERS / textKeys);
    const type = TYPES[kind.name];
    if (textKeys > 0 && /^(longtext|json)/.test(type))
      return columnType(`varchar(${length}) COLLATE ${this.keyCollation}`);
    if (kind.name === 'bits' && kind.size && kind.size <= 64) return columnType(`bit(${kind.size})`);
    if (textKeys > 0 && type === 'longblob') return columnType(`varbinary(${4 * length})`);
    if (kind.name !== 'decimal' || kind.size === undefined) return columnType(type);
    if (kind.size > MAX_SCALE) return this.typeFor({ name: 'string' }, textKeys);
    return columnType(`decimal(${DECIMAL_DIGITS},${Math.max(kind.size, 0)})`);
  }

  widerTypes(column: SinkColumn, cell: string, isKey: boolean): SinkColumnType[] {
    // An indexed column needs a length, which doubles so that the table is not altered for each longer value.
    const length = Math.max(column.limits.length ?? 0, Math.min(2 * cell.length, KEY_CHARACTERS));
    const wider: Partial<Record<TypeFamily, readonly string[]>> = {
      float: ['double'],
      text: [isKey ? `varchar(${length})` : 'longtext'],
      bytes: [isKey ? `varbinary(${length})` : 'longblob'],
      date: [TYPES.timestamp],
      time: [TYPES.time],
      timestamp: [TYPES.timestamp],
      instant: ['timestamp(6)'],
    };
    return (column.family === 'number' ? widerNumbers(column, cell) : (wider[column.family] ?? [])).map(columnType);
  }

  defaultClause(type: SinkColumnType, cell: string): string {
    // These types take a default only as an expression.
    return /^(long|json)/.test(type.type) ? `DEFAULT (${literal(type, cell)})` : `DEFAULT ${literal(type, cell)}`;
  }

  retypeSql(column: SinkColumn, type: SinkColumnType): string | null {
    const families = [column.family, type.family];
    const keepsAttributes = column.family === type.family && !/ (COLLATE|CHARACTER SET) /.test(type.type);
    const isConvertible =
      column.family === type.family ||
      (families.includes('text') && column.family !== 'bytes' && !families.includes('bits')) ||
      CONVERTIBLE.some((group) => families.every((family) => group.includes(family)));
    if (!isConvertible) return null;
    if (!keepsAttributes) return modifySql(column, type.type, column.isNullable ? ' NULL' : ' NOT NULL');
    const attributes = column.definition.replace(
      new RegExp(`DEFAULT (${QUOTED})|${QUOTED}|current_timestamp(?:\\(\\d?\\))?`, 'gi'),
      (part, text?: string) => {
        if (text !== undefined && type.type.startsWith('long')) return `DEFAULT (${text})`;
        return /^current/i.test(part) ? 'CURRENT_TIMESTAMP(6)' : part;
      },
    );
    return modifySql(column, type.type, attributes);
  }

  addLabelSql(column: SinkColumn, label: string): string {
    return modifySql(column, `${column.type.slice(0, -1)},${literal(column, label)})`, column.definition);
  }

  dropNotNullSql(column: SinkColumn): string {
    return modifySql(column, column.type, column.definition.replace(' NOT NULL', ' NULL'));
  }
}

/** MODIFY forgets every attribute that it is not given again. */
function modifySql({ name, tableSql }: SinkColumn, type: string, attributes: string): string {
  return `ALTER TABLE ${tableSql} MODIFY ${mysqlDialect.quote(name)} ${type}${attributes}`;
}
