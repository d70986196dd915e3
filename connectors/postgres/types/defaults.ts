import { DataError, type Value } from 'penstock/api';
import { type Codec, decodeText } from './codec.js';

const CALL = /^\(?[\w.]+\(|^(CURRENT_(DATE|TIME|TIMESTAMP)|LOCALTIME|LOCALTIMESTAMP)$/;
const QUOTED = /'((?:[^']|'')*)'/;

/**
 * The schema default that Debezium derives from a column's default expression, or null for none. It evaluates nothing:
 * a call gives a stand-in, and anything else its first quoted literal, or else its own text.
 */
export function schemaDefault(codec: Codec, expression: string | null): Value {
  const { defaults } = codec;
  if (!defaults || expression === null || expression.startsWith('NULL::')) return null;
  const literal = QUOTED.exec(expression)?.[1]?.replaceAll("''", "'") ?? expression;
  const text = CALL.test(expression) ? defaults.standIn : defaults.read(literal);
  try {
    return text === null ? null : decodeText(codec, text);
  } catch (error) {
    // Such as the year 9999 in nanoseconds. Only a row that holds it is a reason to fail.
    if (error instanceof DataError) return null;
    throw error;
  }
}
