// One canonical text for each value, whichever database wrote it. A text that is not of the expected kind stays as it is.
import { parseFloat32 } from '../../api/values.js';
import { formatJavaFloat } from '../../java/index.js';
import { DAY_MS, DAY_SECONDS, epochDay, setCivilDate } from '../../support/calendar.js';
import { type Json, JsonNumber, JsonSyntaxError, parseExactJson } from '../../support/json.js';

export type PlainForm = (text: string) => string;

const [ZERO, SPACE] = [0x30, 0x20];
/** A number beyond this power of ten is written with an exponent, which bounds the length of `1e999999999`. */
const MAX_PLAIN_EXPONENT = 400;

function trimEnd(text: string, code: number): string {
  let end = text.length;
  while (text.charCodeAt(end - 1) === code) end--;
  return text.slice(0, end);
}

export const withoutPadding: PlainForm = (text) => trimEnd(text, SPACE);

/** For a text that ends with a fraction, if it has a point. */
function withoutFractionZeros(text: string): string {
  if (text.charCodeAt(text.length - 1) !== ZERO || !text.includes('.')) return text;
  const trimmed = trimEnd(text, ZERO);
  return trimmed.endsWith('.') ? trimmed.slice(0, -1) : trimmed;
}

const USUAL_NUMBER = /^(?:-?[1-9]\d*|0)(?:\.\d+)?$/;
const NUMBER = /^([+-]?)(?=\.?\d)(\d*)\.?(\d*)(?:[eE]([+-]?\d{1,9}))?$/;
const NUMBER_WORDS = new Map([
  ['t', '1'],
  ['true', '1'],
  ['f', '0'],
  ['false', '0'],
  ['NAN', 'NaN'],
  ['POSITIVE_INFINITY', 'Infinity'],
  ['NEGATIVE_INFINITY', '-Infinity'],
]);

/** Booleans are 0 and 1. */
export const plainNumber: PlainForm = (text) => {
  if (text.length <= MAX_PLAIN_EXPONENT && USUAL_NUMBER.test(text)) return withoutFractionZeros(text);
  const [, sign, whole = '', fraction = '', power = '0'] = NUMBER.exec(text) ?? [];
  if (sign === undefined) return NUMBER_WORDS.get(text) ?? text;
  const all = whole + fraction;
  const start = all.search(/[1-9]/);
  if (start < 0) return '0';
  const digits = trimEnd(all.slice(start), ZERO);
  const point = whole.length - start + Number(power);
  const minus = sign === '-' ? sign : '';
  if (Math.abs(point) > MAX_PLAIN_EXPONENT) return `${minus}0.${digits}e${point}`;
  if (point <= 0) return `${minus}0.${'0'.repeat(-point)}${digits}`;
  return point >= digits.length
    ? minus + digits.padEnd(point, '0')
    : `${minus}${digits.slice(0, point)}.${digits.slice(point)}`;
};

/** The shortest digits of the nearest float32, which a database may also show as a double. */
export const plainFloat32: PlainForm = (text) => {
  const value = parseFloat32(text);
  return plainNumber(Number.isFinite(value) && text !== '' ? formatJavaFloat(value) : text);
};

export const plainFloat64: PlainForm = (text) => {
  const value = Number(text);
  return plainNumber(Number.isFinite(value) && text !== '' ? String(value) : text);
};

export const plainHex: PlainForm = (text) => (text.startsWith('\\x') ? text : `\\x${text}`);

const [POINT, MINUS, PLUS, NINE] = [0x2e, 0x2d, 0x2b, 0x39];

/**
 * Spares decoding a text whose plain form is the text itself or its beginning, as is usual. Gives where that form ends,
 * or -1 for any other text.
 */
export type PlainEnd = (bytes: Uint8Array, start: number, end: number) => number;

const isDigit = (byte: number | undefined): boolean => (byte as number) >= ZERO && (byte as number) <= NINE;

/** Leaves out the zeros that end a fraction. -1 unless the bytes are a point and digits, or none. */
function endOfFraction(bytes: Uint8Array, start: number, end: number): number {
  if (start === end) return end;
  if (bytes[start] !== POINT || start + 1 === end) return -1;
  let last = start;
  for (let at = start + 1; at < end; at++) {
    if (!isDigit(bytes[at])) return -1;
    if (bytes[at] !== ZERO) last = at + 1;
  }
  return last;
}

/** For `plainNumber`. */
export const plainNumberEnd: PlainEnd = (bytes, start, end) => {
  if (end - start > MAX_PLAIN_EXPONENT) return -1;
  const first = bytes[start] === MINUS ? start + 1 : start;
  let at = first;
  while (at < end && isDigit(bytes[at])) at++;
  if (at === first || (bytes[first] === ZERO && at > start + 1)) return -1;
  return endOfFraction(bytes, at, end);
};

/** A zero stands for any digit. */
const TIMESTAMP_PATTERN = Buffer.from('0000-00-00 00:00:00');

/** For `plainTimestamp` with no shift. */
export const plainTimestampEnd: PlainEnd = (bytes, start, end) => {
  const isUtc = bytes[end - 3] === PLUS && bytes[end - 2] === ZERO && bytes[end - 1] === ZERO;
  const localEnd = isUtc ? end - 3 : end;
  const { length } = TIMESTAMP_PATTERN;
  if (localEnd - start < length) return -1;
  for (let at = 0; at < length; at++) {
    const expected = TIMESTAMP_PATTERN[at];
    if (expected === ZERO ? !isDigit(bytes[start + at]) : bytes[start + at] !== expected) return -1;
  }
  return endOfFraction(bytes, start + length, localEnd);
};

const two = (value: number): string => String(value).padStart(2, '0');

const clockText = (seconds: number): string =>
  `${two(Math.floor(seconds / 3600))}:${two(Math.floor(seconds / 60) % 60)}:${two(seconds % 60)}`;

function offsetSeconds(offset = ''): number {
  const [hours = 0, minutes = 0, seconds = 0] = (offset.match(/\d\d/g) ?? []).map(Number);
  return (offset.startsWith('-') ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
}

const civil = { year: 0, month: 0, day: 0 };

/** `fraction` is empty, or begins with the point. */
export function timestampText(seconds: number, fraction: string): string {
  const day = Math.floor(seconds / DAY_SECONDS);
  setCivilDate(civil, day);
  const { year } = civil;
  const date = `${String(year > 0 ? year : 1 - year).padStart(4, '0')}-${two(civil.month)}-${two(civil.day)}`;
  return `${date} ${withoutFractionZeros(clockText(seconds - day * DAY_SECONDS) + fraction)}${year > 0 ? '' : ' BC'}`;
}

const USUAL_TIMESTAMP = /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?(?:\+00)?$/;
const USUAL_DATE = /^\d{4}-\d\d-\d\d$/;
const TIMESTAMP =
  /^([+-]?\d{4,9})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(\.\d+)?)?)?(Z|[+-]\d\d(?::?\d\d){0,2})?( BC)?$/;

/** A date is its midnight, and a time with an offset is in UTC. `shift` moves it to another zone, in milliseconds. */
export function plainTimestamp(shift?: (ms: number) => number): PlainForm {
  return (text) => {
    if (!shift && USUAL_TIMESTAMP.test(text))
      return withoutFractionZeros(text.endsWith('+00') ? text.slice(0, -3) : text);
    if (!shift && USUAL_DATE.test(text)) return `${text} 00:00:00`;
    const match = TIMESTAMP.exec(text);
    if (!match) return text;
    const [year = 0, month = 0, day = 0, hour = 0, minute = 0, second = 0] = match
      .slice(1, 7)
      .map((part) => Number(part ?? 0));
    const ms =
      epochDay(match[9] ? 1 - year : year, month, day) * DAY_MS +
      1000 * (hour * 3600 + minute * 60 + second - offsetSeconds(match[8]));
    return timestampText(Math.round((shift ? shift(ms) : ms) / 1000), match[7] ?? '');
  };
}

const ZONED_TIME = /^(\d\d:\d\d:\d\d)(\.\d+)?(Z|[+-]\d\d(?::\d\d){0,2})$/;

/** A time with an offset is in UTC. */
export const plainTime: PlainForm = (text) => {
  const [, clock, fraction = '', offset] = ZONED_TIME.exec(text) ?? [];
  if (clock === undefined) return withoutFractionZeros(text);
  return withoutFractionZeros(
    clockText((offsetSeconds(clock) - offsetSeconds(offset) + DAY_SECONDS) % DAY_SECONDS) + fraction,
  );
};

const POSTGRES_INTERVAL =
  /^(?:([+-]?\d+) years? ?)?(?:([+-]?\d+) mons? ?)?(?:([+-]?\d+) days? ?)?(?:([+-]?)(\d+):(\d\d):(\d\d(?:\.\d+)?))?$/;
const ISO_INTERVAL =
  /^P(?:(-?\d+)Y)?(?:(-?\d+)M)?(?:(-?\d+)D)?(?:T()(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?\d+(?:\.\d+)?)S)?)?$/;

/** Its months and its microseconds. A day has 24 hours, as when Postgres compares intervals. A number counts the latter. */
export const plainInterval: PlainForm = (text) => {
  if (/^-?\d+$/.test(text)) return `0 months ${text} microseconds`;
  const match = POSTGRES_INTERVAL.exec(text) ?? ISO_INTERVAL.exec(text);
  if (!match) return text;
  const [, years = 0, months = 0, days = 0, sign, hours = 0, minutes = 0, seconds = '0'] = match;
  const [whole = '', fraction = ''] = seconds.split('.');
  const clock =
    (BigInt(hours) * 3600n + BigInt(minutes) * 60n) * 1_000_000n + BigInt(whole + fraction.padEnd(6, '0').slice(0, 6));
  const micros = BigInt(days) * 86_400_000_000n + (sign === '-' ? -clock : clock);
  return `${12 * Number(years) + Number(months)} months ${micros} microseconds`;
};

function jsonText(json: Json): string {
  if (json instanceof JsonNumber) return plainNumber(json.text);
  if (Array.isArray(json)) return `[${json.map(jsonText)}]`;
  if (!(json instanceof Map)) return JSON.stringify(json);
  return `{${[...json].map(([name, member]) => `${JSON.stringify(name)}:${jsonText(member)}`).sort()}}`;
}

export const plainJson: PlainForm = (text) => {
  try {
    return jsonText(parseExactJson(text));
  } catch (error) {
    if (error instanceof JsonSyntaxError) return text;
    throw error;
  }
};

const ARRAY_ELEMENT = /"[^"\\]*(?:\\.[^"\\]*)*"|[^{},"]+/gs;

/** For Postgres's text of an array. */
export function plainArray(element: PlainForm | null): PlainForm {
  return (text) =>
    text.replace(ARRAY_ELEMENT, (token) => {
      if (token === 'NULL') return token;
      const value = token.startsWith('"') ? token.slice(1, -1).replace(/\\(.)/gs, '$1') : token;
      return JSON.stringify(element ? element(value) : value);
    });
}
