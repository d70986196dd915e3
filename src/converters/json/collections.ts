import type { Value } from '../../api/index.js';
import type { Output } from '../output.js';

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
