import avsc from 'avsc';
import { messageOf } from '../../api/index.js';
import { unsupportedSchema } from '../common/error-codes.js';

/** avsc refuses defaults and names that Java takes, such as a long above 2^53 and a hyphen in a namespace. */
function forAvsc(key: string, value: unknown): unknown {
  if (key === 'default') return undefined;
  if (typeof value !== 'string') return value;
  return value.replace(/[^\w.]|(?<=^|\.)\d/g, (character) => `_u${character.charCodeAt(0).toString(16)}_`);
}

/** Validates the schemas with avsc. Each may use the names that the earlier ones define. */
export function validateAvro(texts: readonly string[]): void {
  const registry: Record<string, avsc.Type> = Object.create(null);
  // Java also finds a name outside the current namespace.
  const typeHook = (schema: unknown) => (typeof schema === 'string' ? registry[schema] : undefined);
  const options = { registry, typeHook, wrapUnions: true, noAnonymousTypes: true };
  try {
    for (const text of texts) avsc.Type.forSchema(JSON.parse(text, forAvsc), options);
  } catch (error) {
    throw unsupportedSchema(`The schema is not valid Avro: ${messageOf(error)}`);
  }
}
