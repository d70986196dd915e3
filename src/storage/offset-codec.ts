import type { OffsetMap } from '../api/index.js';
import { formatJavaDouble, javaHashMapOrder, quoteJson } from '../java/index.js';
import { exactNumber, isJsonObject, parseJson } from '../support/json.js';
import { storageError } from './error-codes.js';

interface OffsetKey {
  readonly connector: string;
  readonly partition: OffsetMap | null;
}

function formatMember(value: OffsetMap[string]): string {
  if (typeof value === 'string') return quoteJson(value);
  if (typeof value !== 'number') return String(value);
  return Number.isFinite(value) ? formatJavaDouble(value) : `"${value}"`;
}

function formatInOrder(map: OffsetMap | null, order: (keys: string[]) => string[]): string {
  if (map === null) return 'null';
  return `{${order(Object.keys(map)).map((key) => `${quoteJson(key)}:${formatMember(map[key] ?? null)}`)}}`;
}

/** The JSON that the JVM writes for a HashMap with these members. */
export function formatOffsetMap(map: OffsetMap | null): string {
  return formatInOrder(map, javaHashMapOrder);
}

/** The JVM finds an offset by the bytes of its key, so the order and spelling of members matter. */
export function formatOffsetKey({ connector, partition }: OffsetKey, json = formatOffsetMap(partition)): string {
  return `[${quoteJson(connector)},${json}]`;
}

/** A text that is equal for equal partitions, whatever the order of their members. */
export function partitionIdentity(partition: OffsetMap | null): string {
  return formatInOrder(partition, (keys) => keys.sort());
}

export function asOffsetMap(value: unknown): OffsetMap {
  if (!isJsonObject(value)) throw storageError.INVALID_OFFSET_MAP('Partitions and offsets must be JSON objects');
  for (const [key, member] of Object.entries(value)) {
    if (typeof member === 'object' && member !== null) {
      throw storageError.INVALID_OFFSET_MAP(
        `Offsets may only contain primitive types as values, but field ${key} is nested`,
      );
    }
    if (typeof member === 'bigint' && BigInt.asIntN(64, member) !== member) {
      throw storageError.INVALID_OFFSET_MAP(`The value of the offset field ${key} does not fit in 64 bits`);
    }
  }
  return value as OffsetMap;
}

export function parseOffset(text: string): OffsetMap | null {
  const value = parseJson(text, exactNumber);
  return value === null ? null : asOffsetMap(value);
}

/** Null if the key is not one of Connect's. */
export function parseOffsetKey(text: string): OffsetKey | null {
  try {
    const key = parseJson(text, exactNumber);
    if (!Array.isArray(key) || key.length !== 2 || typeof key[0] !== 'string') return null;
    return { connector: key[0], partition: key[1] === null ? null : asOffsetMap(key[1]) };
  } catch {
    return null;
  }
}
