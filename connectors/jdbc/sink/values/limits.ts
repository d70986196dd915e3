// Servers round, cut and pad many values without a word, so each value is checked against its column before it is sent.
import { DataError, decimalScale, LogicalName, type Schema } from 'penstock/api';
import { jdbcError } from '../../common/error-codes.js';
import type { ColumnLimits, SinkColumnType } from './types.js';

/** A value that only a wider column could hold. The message continues "The field does not fit its column:". */
export class NarrowColumnError extends DataError {
  constructor(
    reason: string,
    readonly cell: string,
  ) {
    super(reason, jdbcError.codes.JDBC_VALUE_DOES_NOT_FIT);
  }
}

/** Gives the cell back, or throws a `NarrowColumnError`. */
type CheckCell = (cell: string) => string;

/** A number is `digits` times ten to the `exponent`. The digits have no zero at either end, and are empty for 0. */
interface NumberParts {
  readonly sign: string;
  readonly digits: string;
  readonly exponent: number;
}

const NUMBER = /^\s*([+-]?)(?=\.?\d)(\d*)\.?(\d*)(?:[eE]([+-]?\d+))?\s*$/;
/** What a server would print again as it is, but for the zeros that a scale adds. */
const PLAIN_NUMBER = /^(-?(0|[1-9]\d*)(\.\d+)?(E[+-]?\d+)?|NaN|-?Infinity)$/;
const NOT_FINITE = /^[+-]?(nan|inf)/i;
const SIGNED_BITS: Partial<Record<Schema['type'], number>> = { boolean: 2, int8: 8, int16: 16, int32: 32, int64: 64 };
const MAX_INTEGER_DIGITS = 20;
/** A double keeps this many digits of any decimal. */
const DOUBLE_DIGITS = 15;
const MAX_PRECISION = 100;

/** Null for a text that is not a finite number, which is left for the server to judge. */
export function numberParts(text: string): NumberParts | null {
  const [, sign, whole = '', fraction = '', power = '0'] = NUMBER.exec(text) ?? [];
  if (sign === undefined) return null;
  const all = whole + fraction;
  const start = all.search(/[1-9]/);
  if (start < 0) return { sign: '', digits: '', exponent: 0 };
  let end = all.length;
  while (all[end - 1] === '0') end--;
  return {
    sign: sign === '-' ? sign : '',
    digits: all.slice(start, end),
    exponent: Number(power) + whole.length - end,
  };
}

function checkDigits(cell: string, { digits, exponent }: NumberParts, { scale, wholeDigits }: ColumnLimits): void {
  if (digits === '') return;
  if (scale !== undefined && -exponent > scale) throw new NarrowColumnError('it would be rounded', cell);
  if (wholeDigits !== undefined && digits.length + exponent > wholeDigits) {
    throw new NarrowColumnError('it is out of range', cell);
  }
}

function checkFinite(cell: string, { isOrdinary, range }: ColumnLimits): string {
  if ((isOrdinary || range) && NOT_FINITE.test(cell)) throw new NarrowColumnError('it is not finite', cell);
  return cell;
}

function numberCheck(limits: ColumnLimits, schema: Schema | null): CheckCell | null {
  const { range } = limits;
  const bits = schema && SIGNED_BITS[schema.type];
  if (range && bits && range[0] <= -(2n ** BigInt(bits - 1))) return null;
  if (!range && limits.scale === undefined) return null;
  const digitLimits = range ? { scale: 0, wholeDigits: MAX_INTEGER_DIGITS } : limits;
  // A decimal's text has as many digits after its point as its scale, so a short one is sure to fit.
  const scale = schema?.name === LogicalName.decimal && !range ? decimalScale(schema) : -1;
  const sureLength = scale >= 0 && scale <= (limits.scale ?? 0) ? (limits.wholeDigits ?? 0) + (scale && scale + 1) : 0;
  return (cell) => {
    if (cell.length <= sureLength) return cell;
    const parts = numberParts(cell);
    if (!parts) return checkFinite(cell, limits);
    checkDigits(cell, parts, digitLimits);
    if (!range) return cell;
    const integer = BigInt(parts.sign + parts.digits) * 10n ** BigInt(parts.exponent);
    if (integer < range[0] || integer > range[1]) throw new NarrowColumnError('it is out of range', cell);
    return String(integer);
  };
}

/** Whether the nearest float reads back as the same digits. */
function survivesAsFloat(text: string, { digits, exponent }: NumberParts, bits: 32 | 64): boolean {
  if (digits === '') return true;
  const nearest = bits === 32 ? Math.fround(Number(text)) : Number(text);
  const back = numberParts(nearest.toPrecision(Math.min(digits.length, MAX_PRECISION)));
  return back?.digits === digits && back.exponent === exponent;
}

function floatCheck(limits: ColumnLimits, schema: Schema | null): CheckCell | null {
  const { floatBits = 64, scale } = limits;
  const isHeld = schema?.type === 'float32' || (schema?.type === 'float64' && floatBits === 64);
  if (isHeld && scale === undefined) return limits.isOrdinary ? (cell) => checkFinite(cell, limits) : null;
  return (cell) => {
    const parts = numberParts(cell);
    if (!parts) return checkFinite(cell, limits);
    checkDigits(cell, parts, limits);
    // The shortest text of a double is not always its nearest decimal of that length.
    const isShortest = String(floatBits === 32 ? Math.fround(Number(cell)) : Number(cell)) === cell;
    if (isShortest || survivesAsFloat(cell, parts, floatBits)) return cell;
    throw new NarrowColumnError('it would be rounded', cell);
  };
}

const ORDINARY_DATE = /^\d{4}-(?!.* BC$)/;
const HAS_DATE = /^[+-]?\d{4,}-/;
const NINE = '9'.charCodeAt(0);
const TIME_OF_DAY = /[T ][\d:.]*[1-9]/;

function timeCheck({ family, limits: { scale = 6, isOrdinary } }: SinkColumnType): CheckCell {
  const isClock = family === 'time' || family === 'zonedTime';
  const hasDate = !isClock && family !== 'interval';
  const tooFine = new RegExp(`\\.\\d{${scale}}0*[1-9]`);
  return (cell) => {
    if (family === 'date' && TIME_OF_DAY.test(cell)) throw new NarrowColumnError('its time of day would be lost', cell);
    if (isClock && HAS_DATE.test(cell)) throw new NarrowColumnError('its date would be lost', cell);
    const point = cell.lastIndexOf('.');
    const mayBeTooFine = point >= 0 && cell.charCodeAt(point + scale + 1) <= NINE;
    if (mayBeTooFine && tooFine.test(cell))
      throw new NarrowColumnError('its fraction of a second would be rounded', cell);
    const isOdd =
      isOrdinary && hasDate && !ORDINARY_DATE.test(cell) && (HAS_DATE.test(cell) || cell.endsWith('infinity'));
    if (isOdd) throw new NarrowColumnError('it is out of range', cell);
    return cell;
  };
}

function charactersIn(text: string): number {
  let count = 0;
  for (const _ of text) count++;
  return count;
}

/** Both servers drop the trailing spaces of a text that is too long, and only a padded column may do so. */
function textCheck({ length, bytes, isPadded }: ColumnLimits): CheckCell | null {
  if (length === undefined && bytes === undefined) return null;
  return (cell) => {
    const isLong = length !== undefined && cell.length > length;
    if (isLong && charactersIn(isPadded ? withoutPadding(cell) : cell) > length) {
      throw new NarrowColumnError('it is too long', cell);
    }
    if (bytes !== undefined && 3 * cell.length > bytes && Buffer.byteLength(cell) > bytes) {
      throw new NarrowColumnError('it is too long', cell);
    }
    return cell;
  };
}

/** MySQL would take a label in another case, or a label's number, for that label. */
function labelCheck(labels: ReadonlySet<string>): CheckCell {
  return (cell) => {
    if (!labels.has(cell)) throw new NarrowColumnError('the enum has no such label', cell);
    return cell;
  };
}

/** A source column of the same fixed length pads every value to it. Any other trailing space is part of the value. */
function checkPadding(cell: string, { length }: ColumnLimits): string {
  if (!cell.endsWith(' ') || charactersIn(cell) === length) return cell;
  throw new NarrowColumnError('its trailing spaces would be lost', cell);
}

function withoutPadding(text: string): string {
  let end = text.length;
  while (text[end - 1] === ' ') end--;
  return text.slice(0, end);
}

/** `perUnit` is the characters that a cell has for each byte or bit. Only MySQL, whose cells have no prefix, limits bytes. */
function lengthCheck({ length, isPadded }: ColumnLimits, perUnit: number): CheckCell | null {
  if (length === undefined) return null;
  return (cell) => {
    if (cell.length > perUnit * length) throw new NarrowColumnError('it is too long', cell);
    if (isPadded && cell.length < perUnit * length) throw new NarrowColumnError('it would be padded', cell);
    return cell;
  };
}

const JSON_STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const MAY_HAVE_LONG_NUMBER = new RegExp(`[\\d.]{${DOUBLE_DIGITS + 1}}|\\d[eE][+-]?\\d{3}`);

/** MySQL keeps a number in JSON as a 64-bit integer, or else as a double. */
function checkJsonNumbers(cell: string): string {
  if (!MAY_HAVE_LONG_NUMBER.test(cell)) return cell;
  for (const [token] of cell.matchAll(JSON_STRING_OR_NUMBER)) {
    const parts = numberParts(token);
    if (!parts || survivesAsFloat(token, parts, 64)) continue;
    const isInteger = /^-?\d{1,20}$/.test(token) && BigInt(token) >= -(2n ** 63n) && BigInt(token) < 2n ** 64n;
    if (!isInteger) throw new NarrowColumnError('a number in it would be rounded', cell);
  }
  return cell;
}

function familyCheck(column: SinkColumnType, schema: Schema | null): CheckCell | null {
  const { family, limits } = column;
  switch (family) {
    case 'number':
      return numberCheck(limits, schema);
    case 'float':
      return floatCheck(limits, schema);
    case 'text':
      return limits.labels ? labelCheck(limits.labels) : textCheck(limits);
    case 'bytes':
      return lengthCheck(limits, 2);
    case 'bits':
      return lengthCheck(limits, 1);
    case 'json':
      return limits.isOrdinary ? checkJsonNumbers : null;
    case 'boolean':
    case 'hstore':
    case 'geometry':
      return null;
    default:
      return timeCheck(column);
  }
}

/** Null if the column holds every value of the schema. With `isChangeEvent`, a text must also keep its spelling. */
export function limitCheck(column: SinkColumnType, schema: Schema | null, isChangeEvent: boolean): CheckCell | null {
  const check = familyCheck(column, schema);
  if (isChangeEvent && check && column.family === 'text' && column.limits.isPadded) {
    return (cell) => check(checkPadding(cell, column.limits));
  }
  const isNumeric = column.family === 'number' || column.family === 'float';
  if (!isChangeEvent || !isNumeric || schema?.type !== 'string') return check;
  return (cell) => {
    if (!PLAIN_NUMBER.test(cell)) throw new NarrowColumnError('it is text that is not a plain number', cell);
    return check ? check(cell) : cell;
  };
}
