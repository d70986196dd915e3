import { type Field, type Logger, Struct, type StructSchema, type Value } from '../../api/index.js';
import { findField, requireField } from '../fields.js';
import type { Reference } from './unwrap-settings.js';

/** A field of an envelope, under the name and schema with which it is added. */
export interface Metadatum extends Field {
  read(envelope: Struct): Value;
}

/** What `add.fields` or `add.headers` finds in envelopes of this schema. */
export function findMetadata(
  envelope: StructSchema,
  key: 'add.fields' | 'add.headers',
  references: readonly Reference[],
  prefix: string,
  log: Logger,
): Metadatum[] {
  return references.flatMap(({ block, field, label }): Metadatum[] => {
    const holder = block === null ? null : requireField(envelope, block, key, 'struct');
    const nested = holder && findField(holder.schema, field);
    // An earlier transform may have put the field in the envelope itself.
    const found = nested ?? findField(envelope, field);
    if (!found) {
      log.warn(`${key} names ${field}, which ${envelope.name} does not have, so it is left out.`);
      return [];
    }
    const read = (value: Struct): Value => {
      const parent = holder ? holder.raw(value) : value;
      return parent instanceof Struct ? found.raw(nested ? parent : value) : null;
    };
    return [{ name: prefix + label, schema: { ...found.schema, optional: true, defaultValue: undefined }, read }];
  });
}
