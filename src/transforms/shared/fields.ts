import { type Field, fieldIndex, type Schema, type Struct, type Value } from '../../api/index.js';
import { valueForNull } from '../../api/struct.js';
import { transformError } from './error-codes.js';

/** A field with its position, so that it is looked up once for each schema rather than for each record. */
export class ResolvedField implements Field {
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

export function findField(schema: Schema, name: string): ResolvedField | null {
  if (schema.type !== 'struct') return null;
  const index = fieldIndex(schema, name);
  const field = schema.fields[index];
  return field ? new ResolvedField(name, field.schema, index) : null;
}

/** `requiredBy` is the setting or transform that names the field. */
export function requireField(schema: Schema, name: string, requiredBy: string, type?: Schema['type']): ResolvedField {
  const field = findField(schema, name);
  if (!field)
    throw transformError(
      'TRANSFORM_FIELD_MISSING',
      `${requiredBy} needs the field ${name}, but the record has ${describeFields(schema)} there`,
    );
  if (type && field.schema.type !== type) {
    throw transformError(
      'TRANSFORM_WRONG_TYPE',
      `${requiredBy} needs the field ${name} to be of type ${type}, but it is ${field.schema.type}`,
    );
  }
  return field;
}

export function describeFields(schema: Schema): string {
  if (schema.type !== 'struct') return `the type ${schema.type}`;
  return `the fields ${schema.fields.map(({ name }) => name).join(', ')}`;
}
