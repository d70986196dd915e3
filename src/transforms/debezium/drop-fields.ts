import { type ConnectRecord, Struct, type StructSchema } from '../../api/index.js';
import { transformError } from '../shared/error-codes.js';
import { memoize, memoizeByText } from '../shared/memoize.js';
import { Projection, projectedFields, schemaBasics } from '../shared/projection.js';
import type { UnwrapSettings } from './unwrap-settings.js';

/** Removes the fields that a record's own header lists. */
export class FieldDropper {
  private readonly projections = memoize((schema: StructSchema) =>
    memoizeByText((_text, names: readonly unknown[]) => this.project(schema, names)),
  );

  constructor(private readonly settings: UnwrapSettings) {}

  namesIn({ headers }: ConnectRecord): readonly unknown[] | null {
    const name = this.settings['drop.fields.header.name'];
    const names = headers.find(({ key }) => key === name)?.value ?? null;
    if (names === null) return null;
    if (Array.isArray(names) && names.every((item) => typeof item === 'string')) return names.length > 0 ? names : null;
    throw transformError(
      'TRANSFORM_WRONG_TYPE',
      `The header ${name}, which drop.fields.header.name names, must hold a list of field names`,
    );
  }

  fromKey(record: ConnectRecord, names: readonly unknown[]): ConnectRecord {
    if (!this.settings['drop.fields.from.key'] || !(record.key instanceof Struct)) return record;
    const key = this.from(record.key, names);
    return { ...record, keySchema: key.schema, key };
  }

  from(struct: Struct, names: readonly unknown[]): Struct {
    return this.projections(struct.schema)(JSON.stringify(names), names)?.apply(struct) ?? struct;
  }

  private project(schema: StructSchema, names: readonly unknown[]): Projection | null {
    const onlyOptional = this.settings['drop.fields.keep.schema.compatible'];
    const kept = projectedFields(schema, this.settings['replace.null.with.default']).filter(
      (column) => !names.includes(column.name) || (onlyOptional && !column.schema.optional),
    );
    return onlyOptional && kept.length === schema.fields.length ? null : new Projection(kept, schemaBasics(schema));
  }
}
