// What the column rules and the propagation of source types do to a column.
import { createHash } from 'node:crypto';
import type { Value } from 'penstock/api';
import { DecodingSink } from '#src/api/struct.js';
import type { ColumnRule } from '../config/column-rules.js';
import type { PgColumn } from '../server/catalog.js';
import type { CodecContext, PgCodec } from './codec.js';
import { isCharacterType, type SourceType, sourceType } from './source-type.js';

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
