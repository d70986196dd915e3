import { DataError, type Field, fieldIndex, type Schema, type Struct, type Value, valueForNull } from '../api/index.js';

/** A field of one schema, found once. */
export class FieldAt implements Field {
  constructor(
    readonly name: string,
    readonly schema: Schema,
    readonly index: number,
  ) {}

  raw(struct: Struct): Value {
    return struct.at(this.index);
  }

  read(struct: Struct, useDefault: boolean): Value {
    return struct.at(this.index) ?? valueForNull(this.schema, useDefault);
  }
}

export function findField(schema: Schema, name: string): FieldAt | null {
  if (schema.type !== 'struct') return null;
  const index = fieldIndex(schema, name);
  const field = schema.fields[index];
  return field ? new FieldAt(name, field.schema, index) : null;
}

/** `asker` is the setting or transform that names the field. */
export function requireField(schema: Schema, name: string, asker: string, type?: Schema['type']): FieldAt {
  const field = findField(schema, name);
  if (!field)
    throw new DataError(`${asker} needs the field ${name}, but the record has ${describeFields(schema)} there`);
  if (type && field.schema.type !== type) {
    throw new DataError(`${asker} needs the field ${name} to be of type ${type}, but it is ${field.schema.type}`);
  }
  return field;
}

export function describeFields(schema: Schema): string {
  if (schema.type !== 'struct') return `the type ${schema.type}`;
  return `the fields ${schema.fields.map(({ name }) => name).join(', ')}`;
}
