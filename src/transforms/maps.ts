import type { Value } from '../api/index.js';
import { inJavaHashMapOrder } from '../java/index.js';

export type Entry = readonly [key: Value, value: Value];

/** A copy with these entries put. Java copies into a HashMap, whose order of keys reaches the output. */
export function copyWith(map: ReadonlyMap<Value, Value>, entries: readonly Entry[]): ReadonlyMap<Value, Value> {
  const capacity = map.size > 0 ? Math.floor(map.size / 0.75 + 1) : undefined;
  return inJavaHashMapOrder(new Map([...map, ...entries]), capacity);
}
