// A column's type as the JDBC driver describes it, which is what column.propagate.source.type and the masks go by.
import type { PgColumn, PgType } from '../server/catalog.js';
import { numericModifier } from './decimals.js';

export interface SourceType {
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

export function sourceType({ type, modifier, defaultExpression }: PgColumn): SourceType {
  const isVector = type.isScalar && /^(vector|halfvec|sparsevec)$/.test(type.name);
  const [length, scale] = isVector ? [modifier < 0 ? null : modifier, 0] : sizeOf(type, modifier);
  const serial = type.builtIn && defaultExpression?.includes('nextval(') && SERIALS.get(type.name);
  return { name: serial || type.name, length, scale };
}

export function isCharacterType(type: PgType): boolean {
  if (type.base) return isCharacterType(type.base);
  return type.labels !== null || (type.builtIn && /^(text|varchar|bpchar|char|name)$/.test(type.name));
}
