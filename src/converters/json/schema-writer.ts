import type { Schema } from '../../api/index.js';
import { writeList, writeSchemaless } from './collections.js';
import { writeString } from './strings.js';
import type { JsonWriter } from './writer.js';

const TYPE_NAMES: Partial<Record<Schema['type'], string>> = { float32: 'float', float64: 'double' };

/** Writes a schema with its members in Java's order. `fieldName` is given for a member of a struct. */
export function writeSchema(writer: JsonWriter, schema: Schema, fieldName?: string): void {
  const { out } = writer;
  const member = (label: string, text: string | undefined): void => {
    if (text === undefined) return;
    out.ascii(`,"${label}":`);
    writeString(out, text);
  };
  out.ascii(`{"type":"${TYPE_NAMES[schema.type] ?? schema.type}"`);
  writeParts(writer, schema);
  out.ascii(`,"optional":${schema.optional}`);
  member('name', schema.name);
  if (schema.version !== undefined) out.ascii(`,"version":${schema.version}`);
  member('doc', schema.doc);
  if (schema.parameters?.size) {
    out.ascii(',"parameters":');
    writeSchemaless(out, schema.parameters);
  }
  if (schema.defaultValue !== undefined) {
    out.ascii(',"default":');
    writer.write(writer.shapeOf(schema), schema.defaultValue);
  }
  member('field', fieldName);
  out.ascii('}');
}

function writeParts(writer: JsonWriter, schema: Schema): void {
  const { out } = writer;
  if (schema.type === 'array') {
    out.ascii(',"items":');
    writeSchema(writer, schema.items);
  } else if (schema.type === 'map') {
    out.ascii(',"keys":');
    writeSchema(writer, schema.keys);
    out.ascii(',"values":');
    writeSchema(writer, schema.values);
  } else if (schema.type === 'struct') {
    out.ascii(',"fields":');
    writeList(out, schema.fields, (field) => writeSchema(writer, field.schema, field.name));
  }
}
