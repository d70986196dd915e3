import type { PgType } from '../server/catalog.js';
import { arrayCodec } from './arrays.js';
import { type Codec, type Site, semantic } from './codec.js';
import { moneyCodec, numericCodec } from './decimals.js';
import { intervalCodec } from './intervals.js';
import {
  bitsCodec,
  booleanCodec,
  byteaCodec,
  floatCodec,
  integerCodec,
  textCodec,
  unknownTypeCodec,
} from './scalars.js';
import { dateCodec, timeCodec, timestampCodec, zonedTimeCodec, zonedTimestampCodec } from './times.js';

/** Debezium leaves out an `omitted` column as well; it sends an `unsupported` one, so that must not be dropped. */
export type Mapping = Codec | 'omitted' | 'unsupported';

type Mapper = (site: Site, modifier: number, type: PgType) => Mapping;

const each = (names: string, mapper: Mapper): [string, Mapper][] => names.split(' ').map((name) => [name, mapper]);
const named =
  (name: string, standIn?: string): Mapper =>
  (site) =>
    textCodec(site, semantic('string', name), standIn);
const withoutDefaults = ({ defaults: _, ...codec }: Codec): Codec => codec;

const BUILT_IN = new Map<string, Mapper>([
  ['bool', () => booleanCodec],
  ['int2', () => integerCodec('int16')],
  ['int4', () => integerCodec('int32')],
  ['int8', () => integerCodec('int64')],
  ['oid', () => withoutDefaults(integerCodec('int64'))],
  ['float4', () => floatCodec('float32')],
  ['float8', () => floatCodec('float64')],
  ['numeric', numericCodec],
  ['money', (site, _, type) => moneyCodec(site, type.moneyScale)],
  ...each('text varchar bpchar', (site) => textCodec(site, undefined, '')),
  ...each('char name inet cidr macaddr macaddr8', (site) => textCodec(site)),
  ...each('int4range int8range numrange daterange tsrange tstzrange', (site) => textCodec(site)),
  ...each('json jsonb', named('data.Json', '{}')),
  ['xml', named('data.Xml', '')],
  ['uuid', named('data.Uuid', '00000000-0000-0000-0000-000000000000')],
  ['tsvector', named('data.Tsvector')],
  ['bytea', byteaCodec],
  ...each('bit varbit', (_, length) => bitsCodec(length)),
  ['date', dateCodec],
  ['time', timeCodec],
  ['timetz', () => zonedTimeCodec],
  ['timestamp', timestampCodec],
  ['timestamptz', (_, precision) => zonedTimestampCodec(precision)],
  ['interval', intervalCodec],
  ...each('point box polygon lseg path circle line', () => 'unsupported'),
]);

const FROM_EXTENSIONS = new Map<string, Mapper>([
  ...each('citext isbn', (site) => textCodec(site)),
  ['ltree', named('data.Ltree')],
  ...each('hstore geometry geography vector halfvec sparsevec', () => 'unsupported'),
]);

const OMITTED_ELEMENTS = new Set(['money', 'name', 'interval', 'varbit', 'xml', 'point']);

function mapKnown(site: Site, type: PgType, modifier: number): Mapping | undefined {
  if (type.labels) return textCodec(site, semantic('string', 'data.Enum', { allowed: type.labels.join(',') }), '');
  return (type.builtIn ? BUILT_IN : FROM_EXTENSIONS).get(type.name)?.(site, modifier, type);
}

function mapUnknown(site: Site): Mapping {
  return site.settings['include.unknown.datatypes'] ? unknownTypeCodec(site) : 'omitted';
}

function mapArray(site: Site, element: PgType, modifier: number): Mapping {
  if (element.builtIn && OMITTED_ELEMENTS.has(element.name)) return 'omitted';
  const known = element.base ? undefined : mapKnown({ ...site, nullable: true }, element, modifier);
  const mapping = known ?? mapUnknown(site);
  if (typeof mapping === 'string') return mapping;
  const required = !known || element.labels !== null || element.name === 'tsvector';
  return arrayCodec(site, mapping, required ? 'required' : 'optional');
}

export function mapType(site: Site, type: PgType, modifier: number): Mapping {
  if (type.base) {
    const mapping = mapType(site, type.base, modifier < 0 ? type.baseModifier : modifier);
    return typeof mapping === 'string' ? mapping : withoutDefaults(mapping);
  }
  if (type.element) return mapArray(site, type.element, modifier);
  return mapKnown(site, type, modifier) ?? mapUnknown(site);
}

/** The type that a query's result reports for a column of this type. */
export function rootType(type: PgType): PgType {
  return type.base ? rootType(type.base) : type;
}
