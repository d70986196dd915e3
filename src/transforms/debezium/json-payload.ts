import { PlainStruct, type PrimitiveType, type Schema, schemas, type Value } from '../../api/index.js';
import { type Json, JsonNumber, parseExactJson } from '../../support/json.js';
import { invalidEvent } from '../shared/error-codes.js';
import { memoizeByText } from '../shared/memoize.js';

export interface ExpansionOptions {
  readonly keepNulls: boolean;
  readonly keepEmptyArrays: boolean;
}

/** The inferred type of a JSON value. In an array, `null` takes the other items' type, and `empty` that of an earlier list. */
type JsonType = PrimitiveType | 'null' | 'empty' | { readonly items: JsonType } | Map<string, JsonType>;

const OPTIONAL = { optional: true };

function numberType({ text, isInteger }: JsonNumber): JsonType {
  if (!isInteger) return 'float64';
  const value = BigInt(text);
  if (BigInt.asIntN(32, value) === value) return 'int32';
  if (BigInt.asIntN(64, value) === value) return 'int64';
  throw invalidEvent('it holds an integer of more than 64 bits');
}

function merge(left: JsonType, right: JsonType): JsonType {
  if (left === right || right === 'null') return left;
  if (left === 'null') return right;
  if (left instanceof Map && right instanceof Map) {
    for (const [name, type] of right) left.set(name, merge(left.get(name) ?? 'null', type));
    return left;
  }
  if (isList(left) && isList(right)) return { items: merge(left.items, right.items) };
  if (isList(left) && right === 'empty') return left;
  if (left === 'empty') return merge({ items: 'string' }, right);
  throw invalidEvent('the items of an array differ in type');
}

const isList = (type: JsonType): type is { readonly items: JsonType } => typeof type === 'object' && 'items' in type;

function signature(type: JsonType): string {
  if (typeof type === 'string') return type;
  if (isList(type)) return `[${signature(type.items)}]`;
  let text = '{';
  for (const [name, member] of type) text += `${name.length}:${name}${signature(member)},`;
  return `${text}}`;
}

/** A struct is named by its path, except inside nested arrays, as in Debezium. */
function schemaOf(type: JsonType, path: string | undefined): Schema {
  if (type === 'null') return schemas.primitive('bytes', OPTIONAL);
  if (type === 'empty') return schemas.array(schemas.primitive('string', OPTIONAL), OPTIONAL);
  if (typeof type === 'string') return schemas.primitive(type, OPTIONAL);
  if (isList(type)) return schemas.array(schemaOf(type.items, type.items instanceof Map ? path : undefined), OPTIONAL);
  const fields = [...type].map(([name, member]) => ({
    name,
    schema: schemaOf(member, path ? `${path}.${name}` : name),
  }));
  return schemas.struct(fields, { optional: true, name: path });
}

function valueUnder(json: Json | undefined, schema: Schema): Value {
  if (json instanceof JsonNumber) {
    if (schema.type === 'int64') return BigInt(json.text);
    return schema.type === 'int32' ? Number(json.text) | 0 : Number(json.text);
  }
  if (schema.type === 'array' && Array.isArray(json)) return json.map((item) => valueUnder(item, schema.items));
  if (schema.type === 'struct' && json instanceof Map) {
    return new PlainStruct(
      schema,
      schema.fields.map((field) => valueUnder(json.get(field.name), field.schema)),
    );
  }
  return typeof json === 'string' || typeof json === 'boolean' ? json : null;
}

/** Gives JSON text a schema. Payloads of the same type get the very same schema, and so share an encoder. */
export class PayloadExpander {
  private readonly schemaFor: (signature: string, type: JsonType) => Schema;

  constructor(
    name: string,
    private readonly options: ExpansionOptions,
  ) {
    this.schemaFor = memoizeByText((_signature, type: JsonType) => schemaOf(type, name));
  }

  /** Throws a `DataError` with the reason if no schema can hold the text. */
  expand(text: string): { schema: Schema; value: Value } {
    if (!text.startsWith('{')) throw invalidEvent('it does not begin with {');
    const json = parseExactJson(text);
    const type = this.typeOf(json);
    const schema = this.schemaFor(signature(type), type);
    return { schema, value: valueUnder(json, schema) };
  }

  private typeOf(json: Json): JsonType {
    if (json === null) return 'null';
    if (json instanceof JsonNumber) return numberType(json);
    if (Array.isArray(json)) return json.length === 0 ? 'empty' : { items: this.itemType(json) };
    if (!(json instanceof Map)) return typeof json === 'string' ? 'string' : 'boolean';
    const members = new Map<string, JsonType>();
    for (const [name, member] of json) {
      const type = this.typeOf(member);
      if (this.isLeftOut(type)) continue;
      if (name === '') throw invalidEvent('a member has an empty name');
      members.set(name, type);
    }
    return members;
  }

  private itemType(items: readonly Json[]): JsonType {
    const types = items.map((item) => this.typeOf(item)).filter((type) => type !== 'null');
    const [first = 'null'] = types;
    if (this.isLeftOut(first)) throw invalidEvent('the first item of an array does not show its type');
    return types.reduce(merge, 'null');
  }

  private isLeftOut(type: JsonType): boolean {
    return type === 'null' ? !this.options.keepNulls : type === 'empty' && !this.options.keepEmptyArrays;
  }
}
