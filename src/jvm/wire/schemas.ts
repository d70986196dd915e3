import type { Field, Schema } from '../../api/index.js';
import { WireReader } from './reader.js';
import { type SchemaIds, WireWriter } from './writer.js';

const MAX_DEFINITION_BYTES = 4 << 20;

/** Gives each schema an id, so that it crosses once. Equal schemas share one. */
export class SentSchemas implements SchemaIds {
  private idsByObject = new WeakMap<Schema, number>();
  private readonly idsByDefinition = new Map<string, number>();
  private definitionBytes = 0;
  private unsent: Buffer[] = [];

  /** The bodies of the schema frames that must go before the next frame. An empty one has Java forget every schema. */
  takeUnsent(): Buffer[] {
    return this.unsent.splice(0);
  }

  /** Keeps the table bounded. No frame may be half written, since ids are given anew. */
  forgetIfFull(): void {
    if (this.definitionBytes <= MAX_DEFINITION_BYTES) return;
    this.idsByObject = new WeakMap();
    this.idsByDefinition.clear();
    this.definitionBytes = 0;
    this.unsent = [Buffer.alloc(0)];
  }

  idOf(schema: Schema): number {
    let id = this.idsByObject.get(schema);
    if (id !== undefined) return id;
    const definition = this.define(schema);
    const text = definition.toString('latin1');
    id = this.idsByDefinition.get(text);
    if (id === undefined) {
      id = this.idsByDefinition.size;
      this.idsByDefinition.set(text, id);
      this.definitionBytes += definition.length;
      this.unsent.push(definition);
    }
    this.idsByObject.set(schema, id);
    return id;
  }

  private define(schema: Schema): Buffer {
    const out = new WireWriter(this, undefined, true);
    const { type, optional, name = null, version, doc = null, parameters, defaultValue = null } = schema;
    out.string(type).bool(optional).string(name).plain(version).string(doc);
    // Java's SchemaBuilder has null for no parameters, and converters tell that from an empty map.
    out.plain(parameters?.size ? parameters : null);
    if (schema.type === 'array') out.schema(schema.items);
    if (schema.type === 'map') out.schema(schema.keys).schema(schema.values);
    if (schema.type === 'struct') {
      out.int32(schema.fields.length);
      for (const field of schema.fields) out.string(field.name).schema(field.schema);
    }
    return out.value(schema, defaultValue).written();
  }
}

/** The schemas that Java has defined, by id. */
export class ReceivedSchemas {
  /** A reader keeps the list that its frame arrived with. */
  private byId: Schema[] = [];

  readerOf(body: Buffer): WireReader {
    return new WireReader(body, this.byId);
  }

  /** Takes the body of a schema frame. An empty one starts the ids anew. */
  define(body: Buffer): void {
    if (body.length === 0) this.byId = [];
    // A default would otherwise keep alive all the bytes that were received with it.
    else this.byId.push(readSchema(this.readerOf(Buffer.from(body))));
  }
}

function readSchema(reader: WireReader): Schema {
  const type = reader.string();
  const optional = reader.bool();
  const traits = {
    name: reader.optionalString(),
    version: reader.value(null),
    doc: reader.optionalString(),
    parameters: reader.value(null),
  };
  const present = Object.entries(traits).filter(([, trait]) => trait !== null);
  const schema = { type, ...readMembers(type, reader), optional, ...Object.fromEntries(present) } as Schema;
  const defaultValue = reader.value(schema);
  // A struct's default has this very schema, so the schema is completed in place.
  return defaultValue === null ? schema : Object.assign(schema, { defaultValue });
}

function readMembers(type: string, reader: WireReader): object {
  if (type === 'array') return { items: reader.schema() };
  if (type === 'map') return { keys: reader.schema(), values: reader.schema() };
  if (type !== 'struct') return {};
  const readField = (): Field => ({ name: reader.string(), schema: reader.schema() as Schema });
  return { fields: Array.from({ length: reader.int32() }, readField) };
}
