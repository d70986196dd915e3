import { DataError, PlainStruct, type PrimitiveType, type Schema, schemas, type Value } from '../../api/index.js';
import { type Json, JsonNumber, parseExactJson } from '../../support/json.js';
import { perText } from '../per-text.js';

export interface ExpansionOptions {
  readonly keepNulls: boolean;
  readonly keepEmptyArrays: boolean;
}

/** The form of a JSON value. `null` gives way to any other, and `empty` is an array of strings unless another came first. */
type Form = PrimitiveType | 'null' | 'empty' | { readonly items: Form } | Map<string, Form>;

const OPTIONAL = { optional: true };

function numberForm({ text, isInteger }: JsonNumber): Form {
  if (!isInteger) return 'float64';
  const value = BigInt(text);
  if (BigInt.asIntN(32, value) === value) return 'int32';
  if (BigInt.asIntN(64, value) === value) return 'int64';
  throw new DataError('it holds an integer of more than 64 bits');
}

function merge(left: Form, right: Form): Form {
  if (left === right || right === 'null') return left;
  if (left === 'null') return right;
  if (left instanceof Map && right instanceof Map) {
    for (const [name, form] of right) left.set(name, merge(left.get(name) ?? 'null', form));
    return left;
  }
  if (isList(left) && isList(right)) return { items: merge(left.items, right.items) };
  if (isList(left) && right === 'empty') return left;
  if (left === 'empty') return merge({ items: 'string' }, right);
  throw new DataError('the items of an array differ in type');
}

const isList = (form: Form): form is { readonly items: Form } => typeof form === 'object' && 'items' in form;

function signature(form: Form): string {
  if (typeof form === 'string') return form;
  if (isList(form)) return `[${signature(form.items)}]`;
  let text = '{';
  for (const [name, member] of form) text += `${name.length}:${name}${signature(member)},`;
  return `${text}}`;
}

/** Arrays lose the path that names their structs when they nest, as in Debezium. */
function schemaOf(form: Form, path: string | undefined): Schema {
  if (form === 'null') return schemas.primitive('bytes', OPTIONAL);
  if (form === 'empty') return schemas.array(schemas.primitive('string', OPTIONAL), OPTIONAL);
  if (typeof form === 'string') return schemas.primitive(form, OPTIONAL);
  if (isList(form)) return schemas.array(schemaOf(form.items, form.items instanceof Map ? path : undefined), OPTIONAL);
  const fields = [...form].map(([name, member]) => ({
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

/** Gives JSON text a schema. Payloads of the same form get the very same schema, and so share an encoder. */
export class PayloadExpander {
  private readonly schemaFor: (signature: string, form: Form) => Schema;

  constructor(
    name: string,
    private readonly options: ExpansionOptions,
  ) {
    this.schemaFor = perText((_signature, form: Form) => schemaOf(form, name));
  }

  /** Throws a `DataError` with the reason if no schema can hold the text. */
  expand(text: string): { schema: Schema; value: Value } {
    if (!text.startsWith('{')) throw new DataError('it does not begin with {');
    const json = parseExactJson(text);
    const form = this.formOf(json);
    const schema = this.schemaFor(signature(form), form);
    return { schema, value: valueUnder(json, schema) };
  }

  private formOf(json: Json): Form {
    if (json === null) return 'null';
    if (json instanceof JsonNumber) return numberForm(json);
    if (Array.isArray(json)) return json.length === 0 ? 'empty' : { items: this.itemForm(json) };
    if (!(json instanceof Map)) return typeof json === 'string' ? 'string' : 'boolean';
    const members = new Map<string, Form>();
    for (const [name, member] of json) {
      const form = this.formOf(member);
      if (this.isLeftOut(form)) continue;
      if (name === '') throw new DataError('a member has an empty name');
      members.set(name, form);
    }
    return members;
  }

  private itemForm(items: readonly Json[]): Form {
    const forms = items.map((item) => this.formOf(item)).filter((form) => form !== 'null');
    const [first = 'null'] = forms;
    if (this.isLeftOut(first)) throw new DataError('the first item of an array does not show its type');
    return forms.reduce(merge, 'null');
  }

  private isLeftOut(form: Form): boolean {
    return form === 'null' ? !this.options.keepNulls : form === 'empty' && !this.options.keepEmptyArrays;
  }
}
