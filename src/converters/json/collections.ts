import { Decimal, Float, type Value } from '../../api/index.js';
import { formatJavaNumber } from '../../java/index.js';
import { converterError } from '../common/error-codes.js';
import { describeValue } from '../common/failures.js';
import type { Output } from '../common/output.js';
import { writeBase64 } from './base64.js';
import { writeFloat } from './numbers.js';
import { writeString } from './strings.js';

type Write<T = Value> = (value: T) => void;

const COMMA = 0x2c;

function writeSeparated<T>(out: Output, brackets: '[]' | '{}', items: Iterable<T>, write: Write<T>): void {
  out.byte(brackets.charCodeAt(0));
  let isFirst = true;
  for (const item of items) {
    if (!isFirst) out.byte(COMMA);
    isFirst = false;
    write(item);
  }
  out.byte(brackets.charCodeAt(1));
}

export function writeList<T>(out: Output, items: readonly T[], write: Write<T>): void {
  writeSeparated(out, '[]', items, write);
}

export function writeObject(out: Output, map: ReadonlyMap<Value, Value>, writeKey: Write, writeValue: Write): void {
  writeSeparated(out, '{}', map, ([key, value]) => {
    writeKey(key);
    out.ascii(':');
    writeValue(value);
  });
}

/** A map whose keys are not strings: `[[key,value],…]`. */
export function writePairs(out: Output, map: ReadonlyMap<Value, Value>, writeKey: Write, writeValue: Write): void {
  writeSeparated(out, '[]', map, ([key, value]) => {
    out.ascii('[');
    writeKey(key);
    out.byte(COMMA);
    writeValue(value);
    out.ascii(']');
  });
}

export function writeSchemaless(out: Output, value: Value): void {
  const write = (inner: Value): void => writeSchemaless(out, inner);
  if (typeof value === 'string') writeString(out, value);
  else if (value === null || typeof value === 'boolean' || typeof value === 'bigint') out.ascii(String(value));
  else if (typeof value === 'number' && Number.isFinite(value)) out.ascii(formatJavaNumber(value, null));
  else if (typeof value === 'number') writeFloat(out, value, 64);
  else if (value instanceof Float) writeFloat(out, value.value, value.bits);
  else if (value instanceof Decimal) out.ascii(formatJavaNumber(value, null));
  else if (value instanceof Uint8Array) writeBase64(out, value);
  else if (Array.isArray(value)) writeList(out, value, write);
  else if (!(value instanceof Map))
    throw converterError.WRONG_CONVERTER_TYPE(`Without a schema, JSON cannot hold ${describeValue(value)}`);
  else if ([...value.keys()].every((key) => typeof key === 'string')) writeObject(out, value, write, write);
  else writePairs(out, value, write, write);
}
