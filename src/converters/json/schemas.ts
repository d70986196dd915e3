import { LogicalName, type PrimitiveType, type Schema, schemas } from '../../api/index.js';
import { type Json, JsonNumber } from '../../support/json.js';
import { converterError } from '../common/error-codes.js';
import { writeList, writeSchemaless } from './collections.js';
import { writeString } from './strings.js';
import { valueReader } from './value-reader.js';
import type { JsonWriter } from './writer.js';

const PRIMITIVES = new Map<Json | undefined, PrimitiveType>([
  ...(['boolean', 'int8', 'int16', 'int32', 'int64', 'string', 'bytes'] as const).map((type) => [type, type] as const),
  ['float', 'float32'],
  ['double', 'float64'],
]);

const invalidSchema = (reason: string): Error => converterError.INVALID_JSON_SCHEMA(reason);

/** Reads a schema in the form that JsonConverter writes. */
export function readSchema(json: Json | undefined): Schema {
  if (!(json instanceof Map)) throw invalidSchema('a schema is missing, or is not an object');
  const [name, version, doc] = [json.get('name'), json.get('version'), json.get('doc')];
  const parameters = readParameters(json.get('parameters'));
  const schema: Schema = {
    ...readType(json),
    optional: json.get('optional') === true,
    ...(typeof name === 'string' && { name }),
    ...(version instanceof JsonNumber && version.isInteger && { version: Number(version.text) }),
    ...(typeof doc === 'string' && { doc }),
    ...(parameters.size > 0 && { parameters }),
  };
  if (name === LogicalName.decimal && !/^-?\d{1,5}$/.test(parameters.get('scale') ?? '')) {
    throw invalidSchema("a Decimal's schema needs a whole number in its parameter scale");
  }
  const fallback = json.get('default') ?? null;
  return fallback === null ? schema : { ...schema, defaultValue: valueReader(schema, true)(fallback) ?? undefined };
}

function readType(json: ReadonlyMap<string, Json>): Schema {
  const type = json.get('type');
  const primitive = PRIMITIVES.get(type);
  if (primitive) return schemas.primitive(primitive);
  if (type === 'array') return schemas.array(readSchema(json.get('items')));
  if (type === 'map') return schemas.map(readSchema(json.get('keys')), readSchema(json.get('values')));
  if (type !== 'struct') {
    throw invalidSchema(`a schema's type must be one of ${[...PRIMITIVES.keys()].join(', ')}, array, map and struct`);
  }
  const members = json.get('fields');
  if (!Array.isArray(members)) throw invalidSchema("a struct's schema needs an array of fields");
  const fields = members.map((member) => {
    const name = member instanceof Map ? member.get('field') : null;
    if (typeof name !== 'string' || name === '')
      throw invalidSchema('each field of a struct needs its name in "field"');
    return { name, schema: readSchema(member) };
  });
  if (new Set(fields.map(({ name }) => name)).size < fields.length)
    throw invalidSchema('a struct has two fields of one name');
  return schemas.struct(fields);
}

function readParameters(json: Json | undefined): Map<string, string> {
  const parameters = new Map<string, string>();
  for (const [name, text] of json instanceof Map ? json : []) {
    if (typeof text !== 'string') throw invalidSchema("a schema's parameters must be strings");
    parameters.set(name, text);
  }
  return parameters;
}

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
