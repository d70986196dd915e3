import { isInteger, parse } from 'lossless-json';

export type JsonObject = Readonly<Record<string, unknown>>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** Parses JSON whose numbers must not be rounded. As in Jackson, the last of two equal keys wins. */
export function parseJson(text: string, parseNumber: (spelling: string) => unknown): unknown {
  return parse(text, null, { parseNumber, onDuplicateKey: ({ newValue }) => newValue });
}

/** Connect's reading of a number with no schema: an int64, or else a float64. */
export function exactNumber(spelling: string): bigint | number {
  return isInteger(spelling) ? BigInt(spelling) : Number(spelling);
}

/** A stored value that holds no large number; null if it is not a JSON object. */
export function parseObject(text: string): JsonObject | null {
  try {
    const value: unknown = JSON.parse(text);
    return isJsonObject(value) ? value : null;
  } catch {
    return null;
  }
}
