import { type ConnectRecord, type Field, type Logger, Struct, type StructSchema, type Value } from '../../api/index.js';
import { findField, requireField } from '../shared/fields.js';
import type { FieldReference } from './unwrap-settings.js';

/** The record's value if it is a change event. Tombstones, heartbeats, logical messages and the like give null. */
export function envelopeOf({ valueSchema, value }: ConnectRecord): Struct | null {
  return value instanceof Struct && valueSchema?.name?.endsWith('.Envelope') ? value : null;
}

/** A field of an envelope, under the name and schema with which it is added. */
export interface MetadataField extends Field {
  read(envelope: Struct): Value;
}

/** What `add.fields` or `add.headers` finds in envelopes of this schema. */
export function findMetadata(
  envelope: StructSchema,
  key: 'add.fields' | 'add.headers',
  references: readonly FieldReference[],
  prefix: string,
  log: Logger,
): MetadataField[] {
  return references.flatMap(({ block, field, label }): MetadataField[] => {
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
