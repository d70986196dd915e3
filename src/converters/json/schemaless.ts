import { DataError, Decimal, Float, type Value } from '../../api/index.js';
import { formatJavaNumber } from '../../java/index.js';
import { describeValue } from '../mismatch.js';
import type { Output } from '../output.js';
import { writeBase64 } from './base64.js';
import { writeList, writeObject, writePairs } from './collections.js';
import { writeFloat } from './numbers.js';
import { writeString } from './strings.js';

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
  else if (!(value instanceof Map)) throw new DataError(`Without a schema, JSON cannot hold ${describeValue(value)}`);
  else if ([...value.keys()].every((key) => typeof key === 'string')) writeObject(out, value, write, write);
  else writePairs(out, value, write, write);
}
