// What the column rules and the propagation of source types do to a column.

import { createHash } from 'node:crypto';
import type { Value } from 'penstock/api';
import { DecodingSink } from '#src/api/struct.js';
import type { ColumnRule } from '../config/column-rules.js';
import type { PgColumn, PgType } from '../server/catalog.js';
import type { CodecContext, PgCodec } from './codec.js';
import { numericModifier } from './decimals.js';

/** A column's type as the JDBC driver describes it, which column.propagate.source.type and the masks go by. */
interface SourceType {
  readonly name: string;
  /** Null if the type has no length. */
  readonly length: number | null;
  readonly scale: number;
}

type Size = readonly [length: number | null, scale: number];

const UNBOUNDED: Size = [2 ** 31 - 1, 0];
const ANY_NUMERIC: Size = [131_089, 0];

const FIXED_SIZES = new Map<string, Size>([
  ['bool', [1, 0]],
  ['char', [1, 0]],
  ['int2', [5, 0]],
  ['int4', [10, 0]],
  ['oid', [10, 0]],
  ['int8', [19, 0]],
  ['float4', [8, 8]],
  ['float8', [17, 17]],
  ['date', [13, 0]],
]);

const LENGTHS_WITHOUT_FRACTION = new Map([
  ['time', 8],
  ['timetz', 14],
  ['timestamp', 22],
  ['timestamptz', 28],
]);

const SERIALS = new Map([
  ['int2', 'smallserial'],
  ['int4', 'serial'],
  ['int8', 'bigserial'],
]);

function builtInSize(name: string, modifier: number): Size {
  const digits = modifier < 0 ? 6 : modifier & 0xffff;
  const whole = LENGTHS_WITHOUT_FRACTION.get(name);
  if (whole) return [digits === 0 ? whole : whole + 1 + Math.max(digits, 2), digits];
  if (name === 'interval') return [49, digits];
  if (modifier < 0) return FIXED_SIZES.get(name) ?? (name === 'numeric' ? ANY_NUMERIC : UNBOUNDED);
  if (name === 'numeric') return numericModifier(modifier);
  return [name === 'bit' || name === 'varbit' ? modifier : modifier - 4, 0];
}

function sizeOf(type: PgType, modifier: number): Size {
  if (type.base) return sizeOf(type.base, modifier < 0 ? type.baseModifier : modifier);
  if (type.element) return sizeOf(type.element, modifier);
  return type.builtIn ? builtInSize(type.name, modifier) : UNBOUNDED;
}

function sourceType({ type, modifier, defaultExpression }: PgColumn): SourceType {
  const isVector = type.isScalar && /^(vector|halfvec|sparsevec)$/.test(type.name);
  const [length, scale] = isVector ? [modifier < 0 ? null : modifier, 0] : sizeOf(type, modifier);
  const serial = type.builtIn && defaultExpression?.includes('nextval(') && SERIALS.get(type.name);
  return { name: serial || type.name, length, scale };
}

function isCharacterType(type: PgType): boolean {
  if (type.base) return isCharacterType(type.base);
  return type.labels !== null || (type.builtIn && /^(text|varchar|bpchar|char|name)$/.test(type.name));
}

interface ColumnTransform {
  readonly parameters: readonly (readonly [string, string])[];
  /** This is called for NULL too. */
  readonly alter?: (value: Value) => Value;
}

/** Asterisks win over a hash. */
export function maskOf(rules: readonly ColumnRule[]): ColumnRule | undefined {
  return rules.find((rule) => rule.kind === 'mask') ?? rules.find((rule) => rule.kind === 'hash');
}

/** What `ObjectOutputStream` writes for one string: a header, the length, and each UTF-16 unit in modified UTF-8. */
function javaSerialized(text: string): Buffer {
  const bytes: number[] = [];
  for (let at = 0; at < text.length; at++) {
    const unit = text.charCodeAt(at);
    if (unit > 0 && unit < 0x80) bytes.push(unit);
    else if (unit < 0x800) bytes.push(0xc0 | (unit >> 6), 0x80 | (unit & 0x3f));
    else bytes.push(0xe0 | (unit >> 12), 0x80 | ((unit >> 6) & 0x3f), 0x80 | (unit & 0x3f));
  }
  const length = bytes.length.toString(16);
  const tagged = bytes.length > 0xffff ? `7c${length.padStart(16, '0')}` : `74${length.padStart(4, '0')}`;
  return Buffer.concat([Buffer.from(`aced0005${tagged}`, 'hex'), Buffer.from(bytes)]);
}

function masking(context: CodecContext, column: PgColumn, rule: ColumnRule): ColumnTransform {
  const parameters = [['masked', 'true']] as const;
  if (rule.kind !== 'hash') {
    const stars = '*'.repeat(rule.length);
    return { parameters, alter: () => stars };
  }
  // Digests that are cut short could give two rows one key.
  const length = isCharacterType(column.type) && !context.isKey ? (sourceType(column).length ?? undefined) : undefined;
  const hash = (text: string): string =>
    createHash(rule.algorithm)
      .update(rule.salt)
      .update(rule.version === 1 ? javaSerialized(text) : text)
      .digest('hex')
      .slice(0, length);
  return { parameters, alter: (value) => (typeof value === 'string' ? hash(value) : null) };
}

function truncating(type: SourceType, codec: PgCodec, length: number): ColumnTransform {
  if (type.length !== null && type.length <= length) return { parameters: [] };
  // Bits and decimals are bytes too, but named ones.
  const isBinary = codec.schema.name === undefined;
  const alter = (value: Value): Value => {
    if (typeof value === 'string') return value.slice(0, length);
    return isBinary && value instanceof Uint8Array ? value.subarray(0, length) : value;
  };
  return { parameters: [['truncateLength', String(length)]], alter };
}

function propagating(column: PgColumn, { name, length, scale }: SourceType): ColumnTransform {
  const facts = Object.entries({ type: name.toUpperCase(), length, scale, name: column.name });
  const known = facts.filter(([, value]) => value !== null);
  return { parameters: known.map(([fact, value]) => [`__debezium.source.column.${fact}`, String(value)]) };
}

/**
 * Debezium heeds only the first that matches of: truncation, stars, propagation, hashes. Here a mask always applies,
 * so that another setting cannot unmask a column.
 */
export function transformOf(
  context: CodecContext,
  table: string,
  column: PgColumn & { readonly rules: readonly ColumnRule[] },
  codec: PgCodec,
): ColumnTransform | null {
  const { settings } = context;
  const { rules } = column;
  const type = sourceType(column);
  const mask = maskOf(rules);
  if (mask?.kind === 'mask') return masking(context, column, mask);
  const propagates =
    settings['column.propagate.source.type'].matches(context.column) ||
    settings['datatype.propagate.source.type'].matches(`${table}.${type.name}`);
  const propagation = propagates ? propagating(column, type) : null;
  if (mask) {
    const masked = masking(context, column, mask);
    return { ...masked, parameters: [...(propagation?.parameters ?? []), ...masked.parameters] };
  }
  const truncation = rules.find((rule) => rule.kind === 'truncate');
  return truncation?.kind === 'truncate' ? truncating(type, codec, truncation.length) : propagation;
}

/** The placeholder of an unchanged value is not hashed or truncated, or consumers would take it for data. */
export function transformedCodec(codec: PgCodec, alter: (value: Value) => Value): PgCodec {
  const decoder = new DecodingSink(codec.schema);
  return {
    ...codec,
    emit(bytes, start, end, sink) {
      codec.emit(bytes, start, end, decoder);
      sink.value(alter(decoder.decoded));
    },
    // Stars stand for every value, NULL included, so they are right for an unchanged one too.
    unavailable: alter(null) ?? codec.unavailable,
  };
}
