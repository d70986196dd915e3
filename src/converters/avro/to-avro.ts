import { LogicalName, type Schema, type StructSchema } from '../../api/index.js';
import { type Json, JsonNumber } from '../../support/json.js';
import { unsupportedSchema } from '../common/error-codes.js';
import { defaultJson, isAvroDefault } from './defaults.js';
import { Confluent, DEFAULT_PRECISION, splitName, validFullName, validName } from './names.js';
import type { AvroSettings } from './settings.js';
import type { AvroShape } from './shapes.js';
import { validateAvro } from './validation.js';

type Members = Record<string, Json | undefined>;

export interface AvroSchema {
  readonly text: string;
  /** The full name, if it is a record. */
  readonly recordName: string | null;
}

const PRIMITIVES: Partial<Record<Schema['type'], string>> = {
  int8: 'int',
  int16: 'int',
  int32: 'int',
  int64: 'long',
  float32: 'float',
  float64: 'double',
};

const LOGICAL_TYPES = new Map<string | undefined, string>([
  [LogicalName.decimal, 'decimal'],
  [LogicalName.date, 'date'],
  [LogicalName.time, 'time-millis'],
  [LogicalName.timestamp, 'timestamp-millis'],
]);

const object = (members: Members): Json =>
  new Map(Object.entries(members).filter((member): member is [string, Json] => member[1] !== undefined));

const number = (value: number): Json => new JsonNumber(String(value), true);

function stringify(json: Json): string {
  if (json instanceof JsonNumber) return json.text;
  if (Array.isArray(json)) return `[${json.map(stringify).join(',')}]`;
  if (!(json instanceof Map)) return JSON.stringify(json);
  return `{${[...json].map(([key, value]) => `${JSON.stringify(key)}:${stringify(value)}`).join(',')}}`;
}

/** Maps one Connect schema. `outerNamespace` is that of the enclosing record. */
class ConnectToAvro {
  /** The layout of each named type so far, in the order met. */
  readonly defined = new Map<string, string>();
  private readonly unnamed = new Map<string, string>();

  constructor(private readonly values: AvroSettings) {}

  typeOf(shape: AvroShape, outerNamespace: string): Json {
    const branches = (shape.kind === 'union' ? shape.parts : [shape]).map((part) =>
      this.branchOf(part, outerNamespace),
    );
    if (shape.schema.optional) return shape.nullTag === 0 ? ['null', ...branches] : [...branches, 'null'];
    return shape.kind === 'union' ? branches : (branches[0] as Json);
  }

  private branchOf(shape: AvroShape, outerNamespace: string): Json {
    const { schema, kind, size } = shape;
    const properties = this.propertiesOf(shape);
    if (schema.type === 'struct') {
      const doc = schema.parameters?.get(Confluent.recordDoc);
      return this.named('record', schema.name ?? this.nameFor(shape), shape, outerNamespace, (inner) => ({
        doc,
        fields: schema.fields.map(({ name }, at) => this.fieldOf(name, shape.parts[at] as AvroShape, inner, schema)),
        ...properties,
      }));
    }
    if (kind === 'enum') {
      const name = schema.parameters?.get(Confluent.enum) as string;
      return this.named('enum', name, shape, outerNamespace, () => ({ symbols: [...shape.symbols], ...properties }));
    }
    if (size !== null) {
      return this.named('fixed', schema.name as string, shape, outerNamespace, () => ({
        size: number(size),
        ...properties,
      }));
    }
    if (shape.parts.length > 0) return object({ ...this.containerOf(shape, outerNamespace), ...properties });
    const type = PRIMITIVES[schema.type] ?? schema.type;
    return Object.values(properties).some((value) => value !== undefined) ? object({ type, ...properties }) : type;
  }

  private containerOf(shape: AvroShape, outerNamespace: string): Members {
    const [first, second] = shape.parts as [AvroShape, AvroShape];
    if (shape.kind === 'array') return { type: 'array', items: this.typeOf(first, outerNamespace) };
    if (shape.hasStringKeys) return { type: 'map', values: this.typeOf(second, outerNamespace) };
    const { name } = shape.schema;
    const items = this.named('record', name ?? Confluent.mapEntry, shape, outerNamespace, (inner) => ({
      fields: [this.fieldOf('key', first, inner), this.fieldOf('value', second, inner)],
      'connect.internal.type': name === undefined ? undefined : 'MapEntry',
    }));
    return { type: 'array', items };
  }

  private fieldOf(name: string, shape: AvroShape, outerNamespace: string, owner?: StructSchema): Json {
    const fallback = shape.schema.defaultValue ?? null;
    return object({
      name: validName(name, this.values['scrub.invalid.names']),
      type: this.typeOf(shape, outerNamespace),
      doc: owner?.parameters?.get(Confluent.fieldDoc + name),
      default: isAvroDefault(shape, fallback) ? defaultJson(shape, fallback) : undefined,
    });
  }

  private nameFor(shape: AvroShape): string {
    const layout = JSON.stringify(shape.layout());
    const name = this.unnamed.get(layout) ?? Confluent.unnamed + (this.unnamed.size > 0 ? this.unnamed.size + 1 : '');
    this.unnamed.set(layout, name);
    return name;
  }

  /** Gives a named type's definition at its first use, and its name after that. */
  private named(
    type: string,
    given: string,
    shape: AvroShape,
    outerNamespace: string,
    rest: (outerNamespace: string) => Members,
  ): Json {
    const fullName = validFullName(given, this.values['scrub.invalid.names']);
    const [namespace, name] = splitName(fullName);
    const layout = JSON.stringify(shape.layout());
    const known = this.defined.get(fullName);
    if (known === layout) return namespace === outerNamespace ? name : fullName;
    if (known !== undefined) {
      throw unsupportedSchema(`Two different schemas are named ${fullName}, which Avro does not allow. Rename one`);
    }
    this.defined.set(fullName, layout);
    return object({ type, name, namespace: namespace === outerNamespace ? undefined : namespace, ...rest(namespace) });
  }

  private propertiesOf(shape: AvroShape): Members {
    const { name, parameters } = shape.schema;
    const precision = Number(parameters?.get(Confluent.precision) ?? DEFAULT_PRECISION);
    return {
      ...(shape.kind === 'decimal' && { scale: number(shape.scale), precision: number(precision) }),
      ...(this.values['connect.meta.data'] && metadataOf(shape)),
      logicalType: LOGICAL_TYPES.get(name),
      ...Object.fromEntries([...(parameters ?? [])].filter(([key]) => key.startsWith('avro'))),
    };
  }
}

function metadataOf(shape: AvroShape): Members {
  const { type, name, doc, version, parameters, defaultValue } = shape.schema;
  const kept = [...(parameters ?? [])].filter(([key]) => key !== Confluent.fieldDefault);
  const ownDefault = defaultValue !== undefined && !parameters?.has(Confluent.fieldDefault);
  return {
    'connect.doc': doc,
    'connect.version': version === undefined ? undefined : number(version),
    'connect.parameters': kept.length > 0 ? new Map(kept) : undefined,
    'connect.default': ownDefault ? defaultJson(shape, defaultValue) : undefined,
    'connect.name': name,
    'connect.type': type === 'int8' || type === 'int16' ? type : undefined,
  };
}

/** The Avro schema that Confluent's converter makes of a Connect schema. */
export function toAvro(shape: AvroShape, values: AvroSettings): AvroSchema {
  const mapping = new ConnectToAvro(values);
  const text = stringify(mapping.typeOf(shape, ''));
  validateAvro([text]);
  const [outermost = null] = mapping.defined.keys();
  return { text, recordName: shape.kind === 'struct' ? outermost : null };
}
