import type { Value } from 'penstock/api';
import { type Codec, decodeText } from './codec.js';

const CALL = /^\(*([\w."]+\(|CURRENT_(DATE|TIME)|LOCALTIME)/;
const QUOTED = /^\(*'((?:[^']|'')*)'/;
/** A number or a keyword, with any casts. */
const BARE = /^\(*(-?[\w.]+)\)*(?:::[\w ."(),]+)?$/;

/** The schema default that Debezium derives from a column's default expression, or null for none. */
export function schemaDefault(codec: Codec, expression: string | null): Value {
  const { defaults } = codec;
  if (!defaults || expression === null || /^\(*NULL\b/.test(expression)) return null;
  if (CALL.test(expression)) return decodeText(codec, defaults.standIn);
  const literal = QUOTED.exec(expression)?.[1]?.replaceAll("''", "'") ?? BARE.exec(expression)?.[1];
  return literal !== undefined && defaults.literal.test(literal) ? decodeText(codec, literal) : null;
}
