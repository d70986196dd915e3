import { decimalScale, LogicalName, type PrimitiveType, type Schema, type Value } from 'penstock/api';

/** A `timestamp` has no zone, and an `instant` is written in UTC. */
const TEMPORAL = ['date', 'time', 'zonedTime', 'timestamp', 'instant', 'interval'] as const;
type Temporal = (typeof TEMPORAL)[number];

/** Decides how a value is written for a column. */
export type TypeFamily =
  Temporal | 'number' | 'float' | 'boolean' | 'bytes' | 'bits' | 'json' | 'hstore' | 'geometry' | 'text';

export const isTemporalType = (name: string | undefined): name is Temporal => TEMPORAL.some((each) => each === name);

/** What a column can hold. A server would cut, round or pad some values beyond these, and say nothing. */
export interface ColumnLimits {
  /** The least and the greatest value of an integer type. */
  readonly range?: readonly [bigint, bigint];
  /** Digits before the point. */
  readonly wholeDigits?: number;
  /** Digits after the point, of a number or of a second. */
  readonly scale?: number;
  readonly floatBits?: 32 | 64;
  /** In characters for text, and otherwise in bytes or bits. */
  readonly length?: number;
  /** Whether a shorter value is padded to the length. */
  readonly isPadded?: boolean;
  /** The size of text in UTF-8. */
  readonly bytes?: number;
  /** The labels of an enum. */
  readonly labels?: ReadonlySet<string>;
  /** MySQL has no NaN, infinity or year beyond 9999, and keeps the numbers in JSON as doubles. */
  readonly isOrdinary?: boolean;
}

export interface SinkColumnType {
  /** As the server writes it. */
  readonly type: string;
  /** For an array, the family and the limits of its elements. */
  readonly family: TypeFamily;
  readonly limits: ColumnLimits;
  readonly isArray: boolean;
}

/** Gives a value that is not null the text that its column reads. Throws a `DataError` if it has none. */
export type EncodeCell = (value: Value) => string;

/** What the encoders need to know of the server. */
export interface ValueSyntax {
  /** Whether the server reads ISO 8601 with a zone. */
  readonly readsIso: boolean;
  /** What goes before the hex digits of a binary value. */
  readonly hexPrefix: string;
}

type LogicalTypeName = Temporal | 'decimal' | 'bits' | 'uuid' | 'xml' | 'json' | 'duration' | 'point';
export type FieldTypeName = PrimitiveType | LogicalTypeName | 'array' | 'nested';

/** What a new column has to hold. `size` is a decimal's scale, or a number of bits. */
export type FieldType =
  | { readonly name: Exclude<FieldTypeName, 'array'>; readonly size?: number }
  | { readonly name: 'array'; readonly items: FieldType };

export const VARIABLE_SCALE_DECIMAL = 'io.debezium.data.VariableScaleDecimal';
export const BITS = 'io.debezium.data.Bits';
const AVRO_LOGICAL_TYPE = 'avro.logical.type';
const UNBOUNDED_BITS = 2 ** 31 - 1;

const KINDS: readonly (readonly [RegExp, LogicalTypeName])[] = [
  [/^(org\.apache\.kafka\.connect\.data\.|io\.debezium\.time\.(Iso|Structured)?)Date$/, 'date'],
  [/^(org\.apache\.kafka\.connect\.data\.|io\.debezium\.time\.(Micro|Nano|Iso|Structured)?)Time$/, 'time'],
  [/^(org\.apache\.kafka\.connect\.data\.|io\.debezium\.time\.(Micro|Nano|Iso|Structured)?)Timestamp$/, 'timestamp'],
  [/^io\.debezium\.time\.(Structured)?ZonedTime$/, 'zonedTime'],
  [/^io\.debezium\.time\.(Structured)?ZonedTimestamp$/, 'instant'],
  [/^io\.debezium\.time\.MicroDuration$/, 'duration'],
  [/^io\.debezium\.time\.(Interval|StructuredDuration)$/, 'interval'],
  [/^io\.debezium\.data\.VariableScaleDecimal$/, 'decimal'],
  [/^io\.debezium\.data\.Bits$/, 'bits'],
  [/^io\.debezium\.data\.Uuid$/, 'uuid'],
  [/^io\.debezium\.data\.Xml$/, 'xml'],
  [/^io\.debezium\.data\.Json$/, 'json'],
  [/^io\.debezium\.data\.geometry\.Point$/, 'point'],
];

/** The Avro types for which Connect has no name of its own, such as `timestamp-micros`. */
const AVRO_TIME = /^(?:local-)?(timestamp|time)-(?:millis|micros|nanos)$/;

export const avroTypeOf = (schema: Schema | null): string => schema?.parameters?.get(AVRO_LOGICAL_TYPE) ?? '';

export function logicalKind(schema: Schema | null): LogicalTypeName | undefined {
  const avro = AVRO_TIME.exec(avroTypeOf(schema))?.[1] as 'timestamp' | 'time' | undefined;
  return KINDS.find(([pattern]) => pattern.test(schema?.name ?? ''))?.[1] ?? avro;
}

export const isDebeziumType = (schema: Schema | null): boolean => schema?.name?.startsWith('io.debezium.') ?? false;

/** The length of a bit string, or 0 if it varies. */
export function declaredBits(schema: Schema | null): number {
  const length = Number(schema?.parameters?.get('length'));
  return length < UNBOUNDED_BITS ? length : 0;
}

/** Confluent's and Aiven's connectors do not know Debezium's types, and give them the column of their base type. */
export function fieldTypeOf(schema: Schema, knowsDebezium: boolean): FieldType {
  if (schema.name === LogicalName.decimal) return { name: 'decimal', size: decimalScale(schema) };
  const name = knowsDebezium || schema.type === 'struct' || !isDebeziumType(schema) ? logicalKind(schema) : undefined;
  if (name) return name === 'bits' && declaredBits(schema) ? { name, size: declaredBits(schema) } : { name };
  if (schema.type === 'struct' || schema.type === 'map') return { name: 'nested' };
  if (schema.type !== 'array') return { name: schema.type };
  const items = fieldTypeOf(schema.items, knowsDebezium);
  return items.name === 'array' || items.name === 'nested' ? { name: 'nested' } : { name: 'array', items };
}
