import {
  Decimal,
  decimalScale,
  LogicalName,
  PlainStruct,
  type PrimitiveType,
  type Schema,
  type StructSchema,
  schemas,
  type Value,
} from '../../api/index.js';
import { type Json, JsonNumber, parseExactJson } from '../../support/json.js';
import { unsupportedSchema } from '../common/error-codes.js';
import { readDefault } from './defaults.js';
import { readBlocks, readBytes, readFixed, readInt, readLong, readString, type Tap } from './input.js';
import { Confluent, DEFAULT_PRECISION, splitName } from './names.js';
import { validateAvro } from './validation.js';

type Definition = Map<string, Json>;
type Read = (tap: Tap) => Value;

/** An Avro type in Connect's terms. */
interface AvroReadType {
  readonly schema: Schema;
  /** The Avro type, or the full name of a named one. */
  readonly label: string;
  /** Makes the reader, once it is known which variant of `schema` its structs are to have. */
  readonly reader: (schema: Schema) => Read;
  /** The key and value, if this is the entry of a map. */
  readonly entry?: readonly AvroReadType[];
}

const PRIMITIVES = new Map<Json | undefined, [PrimitiveType, Read]>([
  ['boolean', ['boolean', (tap) => tap.readBoolean()]],
  ['int', ['int32', readInt]],
  ['long', ['int64', readLong]],
  ['float', ['float32', (tap) => tap.readFloat()]],
  ['double', ['float64', (tap) => tap.readDouble()]],
  ['string', ['string', readString]],
  ['bytes', ['bytes', readBytes]],
]);

const LOGICAL_NAMES = new Map([
  ['bytes decimal', LogicalName.decimal],
  ['fixed decimal', LogicalName.decimal],
  ['int date', LogicalName.date],
  ['int time-millis', LogicalName.time],
  ['long timestamp-millis', LogicalName.timestamp],
] as [string, string][]);

const UNNAMED_TIMES = /^(time-micros|(local-)?timestamp-(millis|micros|nanos))$/;

function textAt(definition: Definition, key: string): string | undefined {
  const json = definition.get(key);
  return json instanceof JsonNumber ? json.text : typeof json === 'string' ? json : undefined;
}

export const readerOf = ({ schema, reader }: AvroReadType): Read => reader(schema);
const isNull = (json: Json): boolean => (json instanceof Map ? json.get('type') : json) === 'null';

function withDefault(schema: Schema, json: Json | undefined): Schema {
  const defaultValue = readDefault(schema, json);
  return defaultValue === null ? schema : { ...schema, defaultValue };
}

function parametersOf(definition: Definition, base: Schema, name: string | undefined): Map<string, string> {
  const parameters = new Map<string, string>();
  if (name === LogicalName.decimal) {
    parameters.set('scale', textAt(definition, 'scale') ?? '0');
    const precision = textAt(definition, 'precision') ?? DEFAULT_PRECISION;
    if (precision !== DEFAULT_PRECISION) parameters.set(Confluent.precision, precision);
  }
  // Connect has no name for these, so a sink could not otherwise tell what the number counts.
  const logicalType = textAt(definition, 'logicalType') ?? '';
  if (name === undefined && UNNAMED_TIMES.test(logicalType)) parameters.set('avro.logical.type', logicalType);
  for (const [key, value] of base.parameters ?? []) parameters.set(key, value);
  const stored = definition.get('connect.parameters');
  if (stored instanceof Map) for (const key of stored.keys()) parameters.set(key, textAt(stored, key) ?? '');
  for (const [key, value] of definition)
    if (key.startsWith('avro') && typeof value === 'string') parameters.set(key, value);
  return parameters;
}

/** Adds what the definition's properties say. */
function withProperties(base: Schema, definition: Definition): Schema {
  const logical = LOGICAL_NAMES.get(`${definition.get('type')} ${definition.get('logicalType')}`);
  const name = logical ?? textAt(definition, 'connect.name') ?? base.name;
  const version = textAt(definition, 'connect.version') ?? (logical && '1');
  const doc = textAt(definition, 'connect.doc');
  const parameters = parametersOf(definition, base, name);
  const narrow = textAt(definition, 'connect.type');
  const { name: _name, parameters: _parameters, ...bare } = base;
  const schema = {
    ...bare,
    ...(base.type === 'int32' && (narrow === 'int8' || narrow === 'int16') && { type: narrow }),
    ...(name !== undefined && !name.startsWith(Confluent.unnamed) && { name }),
    ...(version !== undefined && { version: Number(version) }),
    ...(doc !== undefined && { doc }),
    ...(parameters.size > 0 && { parameters }),
  } as Schema;
  return withDefault(schema, definition.get('connect.default'));
}

function scalar(schema: Schema, label: string, read: Read): AvroReadType {
  if (schema.type !== 'bytes' || schema.name !== LogicalName.decimal) return { schema, label, reader: () => read };
  const scale = decimalScale(schema);
  return { schema, label, reader: () => (tap) => Decimal.fromBytes(read(tap) as Uint8Array, scale) };
}

function mapOf(keys: AvroReadType, values: AvroReadType, label: string, definition: Definition): AvroReadType {
  const [readKey, readValue] = [readerOf(keys), readerOf(values)];
  const readEntry = (tap: Tap) => [readKey(tap), readValue(tap)] as const;
  const schema = withProperties(schemas.map(keys.schema, values.schema), definition);
  return { schema, label, reader: () => (tap) => new Map(readBlocks(tap, readEntry)) };
}

/** Maps Avro schemas that avsc has found valid. `outerNamespace` is that of the enclosing record. */
class AvroToConnect {
  /** Null while the type's own fields are being read. */
  private readonly named = new Map<string, AvroReadType | null>();

  constructor(private readonly fullNames: boolean) {}

  read(json: Json | undefined, outerNamespace: string): AvroReadType {
    if (Array.isArray(json)) return this.union(json, outerNamespace);
    const definition: Definition = json instanceof Map ? json : new Map([['type', json ?? null]]);
    const type = definition.get('type');
    if (typeof type !== 'string') return this.read(type, outerNamespace);
    const primitive = PRIMITIVES.get(type);
    if (primitive) return scalar(withProperties(schemas.primitive(primitive[0]), definition), type, primitive[1]);
    if (type === 'null') throw unsupportedSchema('Connect has no type for an Avro null outside a union');
    if (type === 'array') return this.array(definition, outerNamespace);
    if (type === 'map')
      return mapOf(this.read('string', ''), this.read(definition.get('values'), outerNamespace), type, definition);
    if (['record', 'error', 'enum', 'fixed'].includes(type)) return this.define(definition, outerNamespace);
    const known = this.named.get(this.named.has(`${outerNamespace}.${type}`) ? `${outerNamespace}.${type}` : type);
    if (!known)
      throw unsupportedSchema(`The Avro type ${type} contains itself, and Penstock reads no recursive schema`);
    return known;
  }

  private array(definition: Definition, outerNamespace: string): AvroReadType {
    const items = this.read(definition.get('items'), outerNamespace);
    const [keys, values] = items.entry ?? [];
    if (keys && values) return mapOf(keys, values, 'array', definition);
    const readItem = readerOf(items);
    const schema = withProperties(schemas.array(items.schema), definition);
    return { schema, label: 'array', reader: () => (tap) => readBlocks(tap, readItem) };
  }

  private define(definition: Definition, outerNamespace: string): AvroReadType {
    const given = definition.get('name') as string;
    const namespace = textAt(definition, 'namespace') ?? outerNamespace;
    const name = given.includes('.') || namespace === '' ? given : `${namespace}.${given}`;
    this.named.set(name, null);
    const type = definition.get('type');
    let readType: AvroReadType;
    if (type === 'enum') readType = enumOf(name, definition);
    else if (type === 'fixed') readType = fixedOf(name, definition);
    else readType = this.record(name, definition);
    this.named.set(name, readType);
    return readType;
  }

  private record(name: string, definition: Definition): AvroReadType {
    const parameters = new Map<string, string>();
    const keepDoc = (key: string, owner: Definition): void => {
      const doc = textAt(owner, 'doc');
      if (doc !== undefined) parameters.set(key, doc);
    };
    keepDoc(Confluent.recordDoc, definition);
    const fields = (definition.get('fields') as Definition[]).map((field) => {
      keepDoc(Confluent.fieldDoc + field.get('name'), field);
      return { name: field.get('name') as string, ...this.field(field, splitName(name)[0]) };
    });
    const reads = fields.map(readerOf);
    const bare = fields.map(({ name, schema }) => ({ name, schema }));
    const isEntry = name === Confluent.mapEntry || definition.get('connect.internal.type') === 'MapEntry';
    return {
      schema: withProperties(schemas.struct(bare, { name, parameters }), definition),
      label: name,
      entry: isEntry && fields.length === 2 ? fields : undefined,
      reader: (schema) => (tap) => {
        const values: Value[] = [];
        for (const read of reads) values.push(read(tap));
        return new PlainStruct(schema as StructSchema, values);
      },
    };
  }

  private field(field: Definition, outerNamespace: string): AvroReadType {
    const readType = this.read(field.get('type'), outerNamespace);
    const { schema } = readType;
    const fallback = field.get('default') ?? null;
    if (fallback === null || schema.defaultValue !== undefined || Array.isArray(field.get('type'))) return readType;
    const parameters = new Map(schema.parameters).set(Confluent.fieldDefault, 'true');
    return { ...readType, schema: withDefault({ ...schema, parameters }, fallback) };
  }

  private union(members: Json[], outerNamespace: string): AvroReadType {
    const nullAt = members.findIndex(isNull);
    const optional = nullAt >= 0;
    const last = members.length - 1;
    const branches = members.filter((member) => !isNull(member)).map((member) => this.read(member, outerNamespace));
    const [only] = branches;
    if (!only) return this.read('null', outerNamespace);
    if (branches.length === 1) {
      const reader = (schema: Schema): Read => {
        const read = only.reader(schema);
        return (tap) => (readInt(tap, 0, last) === nullAt ? null : read(tap));
      };
      return { schema: { ...only.schema, optional }, label: 'union', reader };
    }
    const fields = branches.map(({ label, schema }) => ({
      name: this.fullNames ? label : splitName(label)[1],
      schema: { ...schema, optional: true },
    }));
    if (new Set(fields.map(({ name }) => name)).size < fields.length) {
      throw unsupportedSchema(
        "Two types in a union share a short name. Set the converter's enhanced.avro.schema.support=true",
      );
    }
    const reads = branches.map((branch, at) => branch.reader(fields[at]?.schema as Schema));
    const reader = (schema: Schema) => (tap: Tap) => {
      const tag = readInt(tap, 0, last);
      if (tag === nullAt) return null;
      const chosen = optional && tag > nullAt ? tag - 1 : tag;
      const values = reads.map((read, at) => (at === chosen ? read(tap) : null));
      return new PlainStruct(schema as StructSchema, values);
    };
    return { schema: schemas.struct(fields, { name: Confluent.union, optional }), label: 'union', reader };
  }
}

function enumOf(name: string, definition: Definition): AvroReadType {
  const symbols = definition.get('symbols') as string[];
  const parameters = new Map<string, string>([[Confluent.enum, name]]);
  for (const symbol of symbols) parameters.set(`${Confluent.enum}.${symbol}`, symbol);
  const schema = withProperties(schemas.primitive('string', { name, parameters }), definition);
  return scalar(schema, name, (tap) => symbols[readInt(tap, 0, symbols.length - 1)] as string);
}

function fixedOf(name: string, definition: Definition): AvroReadType {
  const size = Number(textAt(definition, 'size'));
  const parameters = new Map([[Confluent.fixedSize, String(size)]]);
  const schema = withProperties(schemas.primitive('bytes', { name, parameters }), definition);
  return scalar(schema, name, (tap) => readFixed(tap, size));
}

/** Maps an Avro schema, which may use the names that the `referred` ones define. */
export function fromAvro(text: string, referred: readonly string[], fullNames: boolean): AvroReadType {
  validateAvro([...referred, text]);
  const mapping = new AvroToConnect(fullNames);
  for (const other of referred) mapping.read(parseExactJson(other), '');
  return mapping.read(parseExactJson(text), '');
}
