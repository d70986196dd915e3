import mysql, { type FieldPacket } from 'mysql2';
import type { JdbcColumn, JdbcColumnKind } from '../../db/dialect.js';
import type { JdbcEndpoint } from '../../db/endpoint.js';

const { Types } = mysql;
const Flag = { notNull: 1, unsigned: 32, enum: 256, autoIncrement: 512, set: 2048 } as const;
const BINARY_CHARSET = 63;
/** The session's max_sort_length: ORDER BY looks no further into a string. */
const MAX_SORT_LENGTH = 4096;

type Typed = readonly [kind: JdbcColumnKind, type: string];

function typeOf(field: FieldPacket, flags: number, endpoint: JdbcEndpoint): Typed {
  const unsigned = (flags & Flag.unsigned) !== 0;
  const isSingle = field.columnLength === 1;
  const asBoolean = endpoint.flag('transformedBitIsBoolean', false) && endpoint.flag('tinyInt1isBit', true);
  switch (field.columnType) {
    case Types.TINY:
      if (isSingle && !unsigned && asBoolean) return ['boolean', 'tinyint(1)'];
      return [unsigned ? 'int16' : 'int8', 'tinyint'];
    case Types.SHORT:
      return [unsigned ? 'int32' : 'int16', 'smallint'];
    case Types.INT24:
      return [unsigned ? 'int64' : 'int32', 'mediumint'];
    case Types.LONG:
      return [unsigned ? 'int64' : 'int32', 'int'];
    case Types.LONGLONG:
      return [unsigned ? 'uint64' : 'int64', 'bigint'];
    case Types.FLOAT:
      return ['float32', 'float'];
    case Types.DOUBLE:
      return ['float64', 'double'];
    case Types.DECIMAL:
    case Types.NEWDECIMAL:
      return ['decimal', 'decimal'];
    case Types.BIT: {
      const fitsByte = isSingle || (endpoint.url.driver === 'mysql' && (field.columnLength ?? 0) <= 8);
      if (isSingle && asBoolean) return ['boolean', 'bit'];
      return [fitsByte ? 'rawBits' : 'rawBytes', 'bit'];
    }
    case Types.YEAR:
      return [endpoint.flag('yearIsDateType', true) ? 'year' : 'int16', 'year'];
    case Types.DATE:
    case Types.NEWDATE:
      return ['date', 'date'];
    case Types.TIME:
      return ['time', 'time'];
    case Types.DATETIME:
      return ['datetime', 'datetime'];
    case Types.TIMESTAMP:
      return ['instant', 'timestamp'];
    case Types.JSON:
      return ['text', 'json'];
    case Types.GEOMETRY:
      return ['rawBytes', 'geometry'];
    default:
      if (flags & (Flag.enum | Flag.set)) return ['text', 'enum'];
      return field.characterSet === BINARY_CHARSET ? ['rawBytes', 'binary'] : ['text', 'text'];
  }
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
