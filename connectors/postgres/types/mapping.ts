import type { PostgresSettings } from '../config/settings.js';
import type { PgType } from '../server/catalog.js';
import { arrayCodec, spacedArrayCodec } from './arrays.js';
import { type CodecContext, literalsLike, type PgCodec, semantic } from './codec.js';
import { moneyCodec, numericCodec } from './decimals.js';
import * as geometry from './geometry.js';
import { hstoreCodec } from './hstore.js';
import { intervalCodec } from './intervals.js';
import {
  booleanCodec,
  byteaCodec,
  fixedBitsCodec,
  floatCodec,
  integerCodec,
  textCodec,
  unknownTypeCodec,
  varyingBitsCodec,
} from './scalars.js';
import { STRUCTURED } from './structured.js';
import { dateCodec, timeCodec, timestampCodec, zonedTimeCodec, zonedTimestampCodec } from './times.js';
import { sparseVectorCodec, vectorCodec } from './vectors.js';

/** A column is `omitted` only if `include.unknown.datatypes` is set, and Debezium leaves it out as well. */
type TypeMapping = PgCodec | 'omitted';

type Mapper = (context: CodecContext, modifier: number, type: PgType) => TypeMapping;

const each = (names: string, mapper: Mapper): [string, Mapper][] => names.split(' ').map((name) => [name, mapper]);
const named =
  (name: string, defaults?: PgCodec['defaults']): Mapper =>
  (context) =>
    textCodec(context, semantic('string', name), defaults);
const anyText = (standIn: string): PgCodec['defaults'] => ({ read: (literal) => literal, standIn });
const withoutDefaults = ({ defaults: _, ...codec }: PgCodec): PgCodec => codec;

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

const BUILT_IN = new Map<string, Mapper>([
  ['bool', () => booleanCodec],
  ['int2', () => integerCodec('int16')],
  ['int4', () => integerCodec('int32')],
  ['int8', () => integerCodec('int64')],
  ['oid', () => withoutDefaults(integerCodec('int64'))],
  ['float4', () => floatCodec('float32')],
  ['float8', () => floatCodec('float64')],
  ['numeric', numericCodec],
  ['money', (context, _, type) => moneyCodec(context, type.moneyScale)],
  ...each('text varchar bpchar', (context) => textCodec(context, undefined, anyText(''))),
  ...each('char name inet cidr macaddr macaddr8', (context) => textCodec(context)),
  ...each('int4range int8range numrange daterange tsrange tstzrange', (context) => textCodec(context)),
  ...each('json jsonb', named('data.Json', anyText('{}'))),
  ['xml', named('data.Xml', anyText(''))],
  ['uuid', named('data.Uuid', { read: literalsLike(UUID), standIn: '00000000-0000-0000-0000-000000000000' })],
  ['tsvector', named('data.Tsvector')],
  ['bytea', byteaCodec],
  ['bit', fixedBitsCodec],
  ['varbit', varyingBitsCodec],
  ['date', dateCodec],
  ['time', timeCodec],
  ['timetz', zonedTimeCodec],
  ['timestamp', timestampCodec],
  ['timestamptz', (_, precision) => zonedTimestampCodec(precision)],
  ['interval', intervalCodec],
  ['int2vector', () => spacedArrayCodec(integerCodec('int16'))],
  ['oidvector', () => spacedArrayCodec(integerCodec('int64'))],
  ['point', () => geometry.pointCodec],
  ['line', () => geometry.lineCodec],
  ['lseg', () => geometry.segmentCodec],
  ['box', () => geometry.boxCodec],
  ['circle', () => geometry.circleCodec],
  ['path', geometry.pathCodec],
  ['polygon', geometry.polygonCodec],
]);

const FROM_EXTENSIONS = new Map<string, Mapper>([
  ...each('citext isbn', (context) => textCodec(context)),
  ['ltree', named('data.Ltree')],
  ['hstore', hstoreCodec],
  ['geometry', (context) => geometry.postgisCodec(context, 'geometry')],
  ['geography', (context) => geometry.postgisCodec(context, 'geography')],
  ['vector', (context) => vectorCodec(context, 'float64')],
  ['halfvec', (context) => vectorCodec(context, 'float32')],
  ['sparsevec', sparseVectorCodec],
]);

const OMITTED_ELEMENTS = new Set(['money', 'name', 'interval', 'varbit', 'xml', 'point', 'refcursor']);
const REQUIRED_ELEMENTS = new Set(['tsvector', 'isbn', 'vector', 'halfvec', 'sparsevec']);

function enumCodec(context: CodecContext, labels: readonly string[]): PgCodec {
  const schema = semantic('string', 'data.Enum', { allowed: labels.join(',') });
  return textCodec(context, schema, { read: (literal) => (labels.includes(literal) ? literal : null), standIn: null });
}

function mapKnown(context: CodecContext, type: PgType, modifier: number): TypeMapping | undefined {
  if (type.labels) return enumCodec(context, type.labels);
  // A table or a composite type may well be called geometry or vector.
  if (!type.builtIn) return type.isScalar ? FROM_EXTENSIONS.get(type.name)?.(context, modifier, type) : undefined;
  const structured = context.settings['time.precision.mode'] === 'structured' && STRUCTURED.get(type.name);
  return (structured || BUILT_IN.get(type.name))?.(context, modifier, type);
}

function mapUnknown(context: CodecContext): TypeMapping {
  const included = context.settings['include.unknown.datatypes'];
  if (included === null) return textCodec(context);
  return included ? unknownTypeCodec(context) : 'omitted';
}

function mapDebeziumArray(context: CodecContext, element: PgType, modifier: number): TypeMapping {
  if (element.builtIn && OMITTED_ELEMENTS.has(element.name)) return 'omitted';
  const known = element.base ? undefined : mapKnown({ ...context, nullable: true }, element, modifier);
  const mapping = known ?? mapUnknown(context);
  if (typeof mapping === 'string') return mapping;
  const required = !known || element.labels !== null || REQUIRED_ELEMENTS.has(element.name);
  return arrayCodec(context, mapping, element.delimiter, required ? 'required' : 'optional');
}

function mapArray(context: CodecContext, element: PgType, modifier: number): TypeMapping {
  if (context.settings['include.unknown.datatypes'] !== null) return mapDebeziumArray(context, element, modifier);
  const mapping = mapType({ ...context, nullable: true }, element, modifier);
  return typeof mapping === 'string' ? mapping : arrayCodec(context, mapping, element.delimiter, 'optional');
}

export function mapType(context: CodecContext, type: PgType, modifier: number): TypeMapping {
  if (type.base) {
    const mapping = mapType(context, type.base, modifier < 0 ? type.baseModifier : modifier);
    return typeof mapping === 'string' ? mapping : withoutDefaults(mapping);
  }
  if (type.element) return mapArray(context, type.element, modifier);
  return mapKnown(context, type, modifier) ?? mapUnknown(context);
}

/** The type that a query's result reports for a column of this type. */
export function rootType(type: PgType): PgType {
  return type.base ? rootType(type.base) : type;
}

const MODE_KEYS = [
  [/^(numeric|money)$/, 'decimal.handling.mode'],
  [/^(date|time|timestamp|interval)(tz)?$/, 'time.precision.mode'],
  [/^interval$/, 'interval.handling.mode'],
  [/^bytea$/, 'binary.handling.mode'],
  [/^hstore$/, 'hstore.handling.mode'],
] as const;

/** When these change, the records that a topic has of the type no longer agree with new ones, nor do their keys. */
export function handlingModes(settings: PostgresSettings, type: PgType): string {
  const { name } = rootType(rootType(type).element ?? type);
  return MODE_KEYS.flatMap(([types, key]) => (types.test(name) ? [settings[key]] : [])).join();
}
