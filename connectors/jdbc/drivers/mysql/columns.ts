import mysql, { type FieldPacket } from 'mysql2';
import type { JdbcColumn, JdbcColumnKind } from '../../db/dialect.js';
import type { JdbcEndpoint } from '../../db/endpoint.js';

const { Types } = mysql;
const Flag = { notNull: 1, unsigned: 32, enum: 256, autoIncrement: 512, set: 2048 } as const;
const BINARY_CHARSET = 63;
/** The session's max_sort_length: ORDER BY looks no further into a string. */
const MAX_SORT_LENGTH = 4096;

type Typed = readonly [kind: JdbcColumnKind, type: string];

/** The types that no flag or driver property affects. */
const PLAIN_TYPES: Readonly<Record<number, Typed>> = {
  [Types.FLOAT]: ['float32', 'float'],
  [Types.DOUBLE]: ['float64', 'double'],
  [Types.DECIMAL]: ['decimal', 'decimal'],
  [Types.NEWDECIMAL]: ['decimal', 'decimal'],
  [Types.DATE]: ['date', 'date'],
  [Types.NEWDATE]: ['date', 'date'],
  [Types.TIME]: ['time', 'time'],
  [Types.DATETIME]: ['datetime', 'datetime'],
  [Types.TIMESTAMP]: ['instant', 'timestamp'],
  [Types.JSON]: ['text', 'json'],
  [Types.GEOMETRY]: ['rawBytes', 'geometry'],
};

const INTEGER_TYPES: Readonly<Record<number, [signed: JdbcColumnKind, unsigned: JdbcColumnKind, type: string]>> = {
  [Types.TINY]: ['int8', 'int16', 'tinyint'],
  [Types.SHORT]: ['int16', 'int32', 'smallint'],
  [Types.INT24]: ['int32', 'int64', 'mediumint'],
  [Types.LONG]: ['int32', 'int64', 'int'],
  [Types.LONGLONG]: ['int64', 'uint64', 'bigint'],
};

function typeOf(field: FieldPacket, flags: number, endpoint: JdbcEndpoint): Typed {
  const { columnType = -1, columnLength = 0 } = field;
  const unsigned = (flags & Flag.unsigned) !== 0;
  const isSingle = columnLength === 1;
  const asBoolean = endpoint.flag('transformedBitIsBoolean', false) && endpoint.flag('tinyInt1isBit', true);
  if (columnType === Types.TINY && isSingle && !unsigned && asBoolean) return ['boolean', 'tinyint(1)'];
  if (columnType === Types.YEAR) return [endpoint.flag('yearIsDateType', true) ? 'year' : 'int16', 'year'];
  if (columnType === Types.BIT) {
    if (isSingle && asBoolean) return ['boolean', 'bit'];
    const fitsByte = isSingle || (endpoint.url.driver === 'mysql' && columnLength <= 8);
    return [fitsByte ? 'rawBits' : 'rawBytes', 'bit'];
  }
  const integer = INTEGER_TYPES[columnType];
  if (integer) return [integer[unsigned ? 1 : 0], integer[2]];
  const plain = PLAIN_TYPES[columnType];
  if (plain) return plain;
  if (flags & (Flag.enum | Flag.set)) return ['text', 'enum'];
  return field.characterSet === BINARY_CHARSET ? ['rawBytes', 'binary'] : ['text', 'text'];
}

export function columnOf(field: FieldPacket, endpoint: JdbcEndpoint): JdbcColumn {
  const flags = Number(field.flags);
  const length = field.columnLength ?? 0;
  const [kind, type] = typeOf(field, flags, endpoint);
  // The length of a decimal counts its sign and its point.
  const digits = length - (flags & Flag.unsigned ? 0 : 1) - (field.decimals > 0 ? 1 : 0);
  return {
    name: field.name,
    kind,
    type,
    precision: kind === 'decimal' ? digits : length,
    scale: kind === 'decimal' ? field.decimals : Math.min(field.decimals, 6),
    nullable: (flags & Flag.notNull) === 0,
    autoIncrement: (flags & Flag.autoIncrement) !== 0,
    // An enum sorts by its number and compares by its name, and a float's text is rounded.
    pageable: !/^(float|double|bit|json|geometry|enum)$/.test(type) && length <= MAX_SORT_LENGTH,
  };
}
