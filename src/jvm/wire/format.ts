// Numbers are big-endian and of fixed width. Bytes and UTF-8 text follow their length, which is -1 for null. A value
// follows its tag. An array, map or struct begins with its length in bytes, so that a reader can pass over it, and a
// struct then has its schema's id. A schema is defined once, in a frame of its own, and its id is its place among those.
import { type Schema, schemas } from '../../api/index.js';

/** Tag.java has the same numbers. int8 and int16 take four bytes, like int32. */
export const Tag = {
  NULL: 0,
  FALSE: 1,
  TRUE: 2,
  INT8: 3,
  INT16: 4,
  INT32: 5,
  INT64: 6,
  FLOAT32: 7,
  FLOAT64: 8,
  STRING: 9,
  BYTES: 10,
  DECIMAL: 11,
  ARRAY: 12,
  MAP: 13,
  STRUCT: 14,
} as const;

/** In place of a schema's id. `AS_DECLARED` is for a struct that has the very schema of its field. */
export const SchemaId = { NONE: -1, SERIALIZED: -2, AS_DECLARED: -3 } as const;

/**
 * Marks a key, value or header as the bytes that Kafka holds: a converter has written them, or has yet to read them. It
 * is compared by identity.
 */
export const SERIALIZED: Schema = schemas.primitive('bytes', { optional: true, name: 'penstock.Serialized' });

export const TWO_TO_32 = 2 ** 32;

/** In place of the length of a record's headers, if they are those of the record before. */
export const SAME_HEADERS = -1;
