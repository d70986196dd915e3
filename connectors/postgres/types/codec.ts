import {
  type DataError,
  type PrimitiveType,
  type Schema,
  type SchemaTraits,
  type StructSchema,
  schemas,
  type Value,
  type ValueSink,
} from 'penstock/api';
import { DecodingSink } from '#src/api/struct.js';
import { policyOf } from '#src/support/error-codes.js';
import type { Scope } from '../config/scope.js';
import { postgresError } from '../errors/error-codes.js';

export const INT64_MAX = 2n ** 63n - 1n;
export const INT64_MIN = -(2n ** 63n);

/** Gives the sink the value that Postgres's text stands for. */
export type EmitValue = (bytes: Buffer, start: number, end: number, sink: ValueSink) => void;

/** Turns a literal of a default expression into text for `emit`, or gives null if it is not of the type. */
export type ReadLiteral = (literal: string) => string | null;

export function literalsLike(pattern: RegExp): ReadLiteral {
  return (literal) => (pattern.test(literal) ? literal : null);
}

/** How one Postgres type appears in records. */
export interface PgCodec {
  /** The schema, without a default. An optional schema stays optional in a NOT NULL column. */
  readonly schema: Schema;
  readonly emit: EmitValue;
  /** The value sent for a NOT NULL column that an old row leaves out. */
  readonly zero: Value;
  /** The placeholder for an unchanged TOAST value, if the type has room for one. */
  readonly unavailable?: Value;
  /** Set if column defaults reach the schema. */
  readonly defaults?: {
    readonly read: ReadLiteral;
    /** The text that stands in for a function call. */
    readonly standIn: string | null;
  };
}

/** The column that a codec is made for. */
export interface CodecContext extends Pick<Scope, 'settings' | 'log'> {
  /** `schema.table.column` */
  readonly column: string;
  readonly nullable: boolean;
  readonly isKey: boolean;
}

/** `what` describes the value and never quotes it, since the column may be a secret. */
export function unrepresentable(context: CodecContext, what: string, remedy?: string): DataError {
  const wayOut = context.isKey
    ? 'Choose another key with message.key.columns'
    : `Add ${context.column} to column.exclude.list`;
  const remedies = `${remedy ? `${remedy} to keep it. ` : ''}${wayOut} to go on without it.`;
  return postgresError.UNREPRESENTABLE_VALUE(`The column ${context.column} holds ${what}. ${remedies}`);
}

/** Whether the config asks for Debezium's form of a value even where that loses some of it. */
export function allowsLoss(context: CodecContext): boolean {
  return context.settings['event.converting.failure.handling.mode'] === 'warn';
}

export const ALLOW_NO_LOSS = 'Set event.converting.failure.handling.mode=fail';

const warnings = new WeakMap<CodecContext, Set<string>>();

/** Reports a value that cannot be sent exactly. This throws, unless the config allows the loss: then it warns once. */
export function reportLoss(context: CodecContext, what: string, remedy?: string): void {
  if (!allowsLoss(context)) throw unrepresentable(context, what, remedy);
  const given = warnings.get(context) ?? new Set();
  if (given.has(what)) return;
  warnings.set(context, given.add(what));
  const risk = context.isKey ? ', so different rows may share a key' : '';
  const advice = remedy ? ` ${remedy} to keep it.` : '';
  context.log.warn(`The column ${context.column} holds ${what}. It is not sent exactly${risk}.${advice}`);
}

/** Calls `check` with each value's text before the value is emitted. */
export function checking(check: (text: string) => void, emit: EmitValue): EmitValue {
  return (bytes, start, end, sink) => {
    check(bytes.toString('utf8', start, end));
    emit(bytes, start, end, sink);
  };
}

export function unreadable(context: CodecContext, expected: string): never {
  throw unrepresentable(context, `text that cannot be read as ${expected}`);
}

/** The bytes that stand for an unchanged TOAST value. */
export const placeholderOf = (context: CodecContext): Buffer => context.settings['unavailable.value.placeholder'];

/** The placeholder for an array of numbers: one for each of its bytes, which are signed in Java. */
export function placeholderNumbers(context: CodecContext): number[] {
  return [...new Int8Array(placeholderOf(context))];
}

export const STRING = schemas.primitive('string');
export const INT64 = schemas.primitive('int64');
export const OPTIONAL_STRING = schemas.primitive('string', { optional: true });
export const OPTIONAL_INT64 = schemas.primitive('int64', { optional: true });

/** The schema of one of Debezium's structs. Its version is 1, unless `traits` gives another. */
export function namedStruct(
  name: string,
  fields: Record<string, Schema>,
  traits?: Partial<SchemaTraits>,
): StructSchema {
  const list = Object.entries(fields).map(([name, schema]) => ({ name, schema }));
  return schemas.struct(list, { name, version: 1, ...traits });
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
export function fromText(decode: (text: string) => Value): EmitValue {
  return (bytes, start, end, sink) => sink.value(decode(bytes.toString('utf8', start, end)));
}

export const emitUtf8: EmitValue = (bytes, start, end, sink) => sink.utf8(bytes, start, end);

export function decodeText(codec: Pick<PgCodec, 'schema' | 'emit'>, text: string): Value {
  const bytes = Buffer.from(text);
  const sink = new DecodingSink(codec.schema);
  codec.emit(bytes, 0, bytes.length, sink);
  return sink.decoded;
}

/** A codec whose zero value is also what stands in for a default that calls a function. */
export function codecWithZero(schema: Schema, emit: EmitValue, read: ReadLiteral, zeroText: string): PgCodec {
  return { schema, emit, zero: decodeText({ schema, emit }, zeroText), defaults: { read, standIn: zeroText } };
}

const CALL = /^\(?[\w.]+\(|^(CURRENT_(DATE|TIME|TIMESTAMP)|LOCALTIME|LOCALTIMESTAMP)$/;
const QUOTED = /'((?:[^']|'')*)'/;

/**
 * The schema default that Debezium derives from a column's default expression, or null for none. It evaluates nothing:
 * a call gives a stand-in, and anything else its first quoted literal, or else its own text.
 */
export function schemaDefault(codec: PgCodec, expression: string | null): Value {
  const { defaults } = codec;
  if (!defaults || expression === null || expression.startsWith('NULL::')) return null;
  const literal = QUOTED.exec(expression)?.[1]?.replaceAll("''", "'") ?? expression;
  const text = CALL.test(expression) ? defaults.standIn : defaults.read(literal);
  try {
    return text === null ? null : decodeText(codec, text);
  } catch (error) {
    // A default may not fit, such as the year 9999 in nanoseconds. Only a row that holds it is a reason to fail.
    if (policyOf(error) === 'bad-record') return null;
    throw error;
  }
}
