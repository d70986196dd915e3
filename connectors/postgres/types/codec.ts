import {
  DataError,
  DecodingSink,
  type PrimitiveType,
  type Schema,
  schemas,
  type Value,
  type ValueSink,
} from 'penstock/api';
import type { Scope } from '../scope.js';

/** Gives the sink the value that Postgres's text stands for. */
export type Emit = (bytes: Buffer, start: number, end: number, sink: ValueSink) => void;

/** Turns a literal of a default expression into text for `emit`, or gives null if it is not of the type. */
export type ReadLiteral = (literal: string) => string | null;

export function literalsLike(pattern: RegExp): ReadLiteral {
  return (literal) => (pattern.test(literal) ? literal : null);
}

/** How one Postgres type appears in records. */
export interface Codec {
  /** With no default. If it is optional, it stays so in a NOT NULL column. */
  readonly schema: Schema;
  readonly emit: Emit;
  /** For a NOT NULL column that an old row leaves out. */
  readonly zero: Value;
  /** For an unchanged TOAST value, where the type has room for a placeholder. */
  readonly unavailable?: Value;
  /** Set if column defaults reach the schema. */
  readonly defaults?: {
    readonly read: ReadLiteral;
    /** The text that stands in for a function call. */
    readonly standIn: string | null;
  };
}

/** The column that a codec is made for. */
export interface Site extends Pick<Scope, 'settings' | 'log'> {
  /** `schema.table.column` */
  readonly column: string;
  readonly nullable: boolean;
  readonly isKey: boolean;
}

export function unrepresentable(site: Site, what: string, remedy?: string): DataError {
  const wayOut = site.isKey ? 'choose another key with message.key.columns' : 'leave it out with column.exclude.list';
  return new DataError(`The column ${site.column} holds ${what}. ${remedy ? `${remedy}, or` : 'To go on,'} ${wayOut}.`);
}

export function unreadable(site: Site, expected: string): never {
  throw unrepresentable(site, `text that cannot be read as ${expected}`);
}

/** The placeholder for an array of numbers: one for each of its bytes, which are signed in Java. */
export function placeholderNumbers(site: Site): number[] {
  return [...new Int8Array(site.settings['unavailable.value.placeholder'])];
}

/** The schema of one of Debezium's semantic types. */
export function semantic(type: PrimitiveType, name: string, parameters?: Record<string, string>): Schema {
  return schemas.primitive(type, {
    name: `io.debezium.${name}`,
    version: 1,
    ...(parameters && { parameters: new Map(Object.entries(parameters)) }),
  });
}

/** For types and values that are too rare to be worth reading as bytes. */
export function fromText(decode: (text: string) => Value): Emit {
  return (bytes, start, end, sink) => sink.value(decode(bytes.toString('utf8', start, end)));
}

export const emitUtf8: Emit = (bytes, start, end, sink) => sink.utf8(bytes, start, end);

export function decodeText(codec: Pick<Codec, 'schema' | 'emit'>, text: string): Value {
  const bytes = Buffer.from(text);
  const sink = new DecodingSink(codec.schema);
  codec.emit(bytes, 0, bytes.length, sink);
  return sink.decoded;
}

/** A codec whose zero value is also what stands in for a default that calls a function. */
export function codecWithZero(schema: Schema, emit: Emit, read: ReadLiteral, zeroText: string): Codec {
  return { schema, emit, zero: decodeText({ schema, emit }, zeroText), defaults: { read, standIn: zeroText } };
}
