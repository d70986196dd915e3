import { isUtf8 } from 'node:buffer';
import { Decimal, Float, type Schema, Struct, type Value } from 'penstock/api';
import { formatJavaFloat } from '#src/java/index.js';
import { asBuffer } from '#src/support/bytes.js';
import { JsonNumber, parseExactJson } from '#src/support/json.js';
import { jdbcError } from '../../common/error-codes.js';
import type { JdbcSinkOptions } from '../config/options.js';
import { limitCheck } from './limits.js';
import { countEncoder, isoText, type TimeRules, timeEncoder } from './times.js';
import {
  BITS,
  declaredBits,
  type EncodeCell,
  isDebeziumType,
  isTemporalType,
  logicalKind,
  type SinkColumnType,
  type TypeFamily,
  VARIABLE_SCALE_DECIMAL,
  type ValueSyntax,
} from './types.js';

const NEEDS_ESCAPE = /["\\]/;

/** As an element of a Postgres array or hstore. */
export function quoted(text: string | null): string {
  if (text === null) return 'NULL';
  return NEEDS_ESCAPE.test(text) ? `"${text.replace(/["\\]/g, '\\$&')}"` : `"${text}"`;
}

export const arrayLiteral = (elements: readonly (string | null)[]): string => `{${elements.map(quoted).join(',')}}`;

/** With no exponent, which an integer column would refuse. */
export function decimalText({ unscaled, scale }: Decimal): string {
  if (scale <= 0) return String(unscaled * 10n ** BigInt(-scale));
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0');
  return `${unscaled < 0n ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

export const numberText = (value: number): string => (Object.is(value, -0) ? '-0' : String(value));

/** The text of a number of any kind, or null for another value. */
function numericText(schema: Schema | null, value: Value): string | null {
  if (typeof value === 'number') return schema?.type === 'float32' ? formatJavaFloat(value) : numberText(value);
  if (typeof value === 'bigint') return String(value);
  if (value instanceof Decimal) return decimalText(value);
  if (value instanceof Float) return value.bits === 32 ? formatJavaFloat(value.value) : numberText(value.value);
  if (!(value instanceof Struct) || value.schema.name !== VARIABLE_SCALE_DECIMAL) return null;
  return decimalText(Decimal.fromBytes(value.get('value') as Uint8Array, value.get('scale') as number));
}

/** Numbers keep every digit, and bytes are in Base64. */
function jsonText(schema: Schema | null, value: Value): string {
  const number = numericText(schema, value);
  if (number !== null) return /\d$/.test(number) ? number : `"${number}"`;
  if (value instanceof Uint8Array) return `"${asBuffer(value).toString('base64')}"`;
  if (Array.isArray(value)) {
    return `[${value.map((item) => jsonText(schema?.type === 'array' ? schema.items : null, item)).join(',')}]`;
  }
  if (value instanceof Struct) {
    return jsonObject(value.schema.fields.map((field, index) => [field.name, jsonText(field.schema, value.at(index))]));
  }
  if (!(value instanceof Map)) return JSON.stringify(value);
  const values = schema?.type === 'map' ? schema.values : null;
  return jsonObject(
    [...value].map(([key, member]) => [typeof key === 'string' ? key : jsonText(null, key), jsonText(values, member)]),
  );
}

function jsonObject(members: readonly (readonly [name: string, json: string])[]): string {
  return `{${members.map(([name, json]) => `${JSON.stringify(name)}:${json}`).join(',')}}`;
}

export function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Postgres's text for a point, a line, a circle or a PostGIS value. */
function geometryText(shape: Struct, type: string): string {
  const numbers = (...names: string[]): string => names.map((name) => numberText(shape.get(name) as number)).join(',');
  if (type.startsWith('point')) return `(${numbers('x', 'y')})`;
  if (type.startsWith('line')) return `{${numbers('a', 'b', 'c')}}`;
  if (type.startsWith('circle'))
    return `<${geometryText(shape.get('center') as Struct, 'point')},${numbers('radius')}>`;
  const [srid, wkb] = [shape.get('srid'), shape.get('wkb')];
  return (srid === null ? '' : `SRID=${srid};`) + (wkb instanceof Uint8Array ? asBuffer(wkb).toString('hex') : '');
}

const BASE64 = /^[A-Za-z\d+/]*={0,2}$/;

/** As `decimal.handling.mode=string` spells them. */
const SPECIAL_NUMBERS = new Map([
  ['NAN', 'NaN'],
  ['POSITIVE_INFINITY', 'Infinity'],
  ['NEGATIVE_INFINITY', '-Infinity'],
]);

function plainText(schema: Schema | null, value: Value): string {
  if (typeof value === 'string') return value;
  if (!(value instanceof Uint8Array)) return numericText(schema, value) ?? jsonText(schema, value);
  if (isUtf8(value)) return asBuffer(value).toString();
  throw jdbcError.JDBC_VALUE_DOES_NOT_FIT('its bytes are not UTF-8, and the column is not binary');
}

function numberCell(schema: Schema | null, value: Value): string {
  if (typeof value === 'boolean') return value ? '1' : '0';
  return typeof value === 'string' ? (SPECIAL_NUMBERS.get(value) ?? value) : plainText(schema, value);
}

/** JSON with no schema has bytes in Base64. */
function bytesOf(schema: Schema | null, value: Value): Buffer {
  if (value instanceof Uint8Array) return asBuffer(value);
  if (typeof value !== 'string' || schema) return Buffer.from(plainText(schema, value));
  if (value.length % 4 === 0 && BASE64.test(value)) return Buffer.from(value, 'base64');
  throw jdbcError.JDBC_VALUE_DOES_NOT_FIT('it is not Base64, and the column is binary');
}

function bitsCell(schema: Schema | null, value: Value, length: number): string {
  if (typeof value === 'string' && /^[01]*$/.test(value)) return value;
  let number: bigint;
  if (value instanceof Uint8Array) {
    const isBits = schema?.name === BITS;
    number = BigInt(`0x0${(isBits ? Buffer.from(value).reverse() : asBuffer(value)).toString('hex')}`);
    // The bytes of a fixed bit string lack its leading zeros.
    if (isBits && length === 0 && declaredBits(schema)) return number.toString(2).padStart(declaredBits(schema), '0');
    if (isBits && length === 0) {
      // The Postgres source sends a high zero byte for each leading zero of a bit string that varies in length.
      const zeros = value.length - 1 - value.findLastIndex((byte) => byte !== 0);
      return '0'.repeat(zeros) + (number === 0n ? '' : number.toString(2));
    }
  } else {
    const text = typeof value === 'string' ? '' : numberCell(schema, value);
    if (!/^\d+$/.test(text)) throw jdbcError.JDBC_VALUE_DOES_NOT_FIT('the column holds bits');
    number = BigInt(text);
  }
  return number.toString(2).padStart(length, '0');
}

/** A string is taken to hold JSON. If it has no schema and is not valid JSON, it is quoted as a JSON string. */
function jsonCell(schema: Schema | null, value: Value): string {
  if (typeof value === 'string') return schema || isJson(value) ? value : JSON.stringify(value);
  return jsonText(schema, value);
}

function hstoreCell(schema: Schema | null, value: Value): string {
  const pairs = typeof value === 'string' && value.startsWith('{') ? parseExactJson(value) : value;
  if (!(pairs instanceof Map)) return plainText(schema, value);
  const text = (part: unknown): string =>
    quoted(part === null ? null : part instanceof JsonNumber ? part.text : plainText(null, part as Value));
  return [...pairs].map(([key, member]) => `${text(key)}=>${text(member)}`).join(',');
}

/** Makes the encoder from a field to a column. The column's type decides, so a table may differ from the schema. */
export class CellEncoders {
  private readonly rules: TimeRules;

  constructor(
    private readonly options: JdbcSinkOptions,
    private readonly target: ValueSyntax,
  ) {
    this.rules = { zone: options.zone, julian: options.julian, readsIso: target.readsIso };
  }

  /**
   * The encoder throws a `NarrowColumnError` for a value that the column would change. `isChangeEvent` means that the field
   * has the source column's own type, so that the text "007" is not the number 7.
   */
  of(field: string, schema: Schema | null, column: SinkColumnType, isChangeEvent = false): EncodeCell {
    if (column.isArray) return this.array(field, schema, column, isChangeEvent);
    const encode = this.unchecked(field, schema, column, isChangeEvent);
    const check = limitCheck(column, schema, isChangeEvent);
    return check ? (value) => check(encode(value)) : encode;
  }

  private unchecked(field: string, schema: Schema | null, column: SinkColumnType, isChangeEvent: boolean): EncodeCell {
    const { family, limits } = column;
    if (isTemporalType(family)) {
      return this.isListedTimestamp(field, schema)
        ? this.listedTimestamp(family)
        : timeEncoder(schema, family, this.rules);
    }
    switch (family) {
      case 'number':
      case 'boolean':
        return (value) => numberCell(schema, value);
      case 'float':
        return (value) => (typeof value === 'number' ? numberText(value) : numberCell(schema, value));
      case 'bytes':
        return (value) => this.target.hexPrefix + bytesOf(schema, value).toString('hex');
      case 'bits':
        return (value) => bitsCell(schema, value, limits.isPadded ? (limits.length ?? 0) : 0);
      case 'json':
        return (isChangeEvent && this.jsonTimes(schema)) || ((value) => jsonCell(schema, value));
      case 'hstore':
        return (value) => hstoreCell(schema, value);
      case 'geometry':
        return (value) => (value instanceof Struct ? geometryText(value, column.type) : plainText(schema, value));
      default:
        return this.text(schema, isChangeEvent);
    }
  }

  isListedTimestamp(field: string, schema: Schema | null): boolean {
    const isCountOrText = !schema || ((schema.type === 'int64' || schema.type === 'string') && !logicalKind(schema));
    return isCountOrText && this.options.timestampFields.includes(field);
  }

  private listedTimestamp(family: TypeFamily): EncodeCell {
    const digits = this.options.timestampUnit === 'nanoseconds' ? 9 : 6;
    const count = countEncoder(digits, true, family, { ...this.rules, julian: false });
    return (value) => {
      const text = plainText(null, value);
      return /^-?\d{1,19}$/.test(text) ? count(BigInt(text)) : isoText(text, false, family, this.rules);
    };
  }

  /** Confluent's class does not know Debezium's times, and writes their counts as numbers. */
  private text(schema: Schema | null, isChangeEvent: boolean): EncodeCell {
    const kind = logicalKind(schema);
    const isKnown =
      !isDebeziumType(schema) || schema?.type === 'struct' || (isChangeEvent && schema?.type !== 'string');
    const isTime = isTemporalType(kind) && isKnown;
    return isTime ? timeEncoder(schema, kind, this.rules) : (value) => plainText(schema, value);
  }

  /** An array of times in JSON has their texts, since a count would not say what it counts. Null for another schema. */
  private jsonTimes(schema: Schema | null): EncodeCell | null {
    if (schema?.type !== 'array' || !isTemporalType(logicalKind(schema.items))) return null;
    const encode = this.text(schema.items, true);
    return (value) => JSON.stringify((value as readonly Value[]).map((item) => (item === null ? null : encode(item))));
  }

  private array(field: string, schema: Schema | null, column: SinkColumnType, isChangeEvent: boolean): EncodeCell {
    const items = schema?.type === 'array' ? schema.items : null;
    const encode = this.of(field, items, { ...column, isArray: false }, isChangeEvent);
    const isNested = (list: readonly Value[]): boolean => column.family !== 'json' && list.some(Array.isArray);
    const cell = (value: Value): string => {
      if (!Array.isArray(value)) return plainText(schema, value);
      if (isNested(value)) return `{${value.map(cell).join(',')}}`;
      return arrayLiteral(value.map((item) => (item === null ? null : encode(item))));
    };
    return cell;
  }
}
