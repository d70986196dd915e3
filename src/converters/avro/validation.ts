import avsc from 'avsc';
import { DataError, messageOf } from '../../api/index.js';

/** Has avsc check schemas, of which each may use the names that those before it define. */
export function validateAvro(texts: readonly string[]): void {
  const registry: Record<string, avsc.Type> = Object.create(null);
  // Java also finds a name outside the current namespace.
  const typeHook = (schema: unknown) => (typeof schema === 'string' ? registry[schema] : undefined);
  // avsc refuses defaults that Java takes, such as a long above 2^53.
  const withoutDefaults = (key: string, value: unknown): unknown => (key === 'default' ? undefined : value);
  try {
    for (const text of texts) {
      avsc.Type.forSchema(JSON.parse(text, withoutDefaults), {
        registry,
        typeHook,
        wrapUnions: true,
        noAnonymousTypes: true,
      });
    }
  } catch (error) {
    throw new DataError(`The schema is not valid Avro: ${messageOf(error)}`);
  }
}
