import {
  type ConnectRecord,
  type Field,
  fieldIndex,
  type Header,
  type Logger,
  Struct,
  type StructSchema,
  schemas,
  type TransformationPlugin,
  type Value,
} from '../../api/index.js';
import { transformError, wrongType } from '../shared/error-codes.js';
import { envelopeOf, findField, requireField } from '../shared/fields.js';
import { memoize, memoizeByText } from '../shared/memoize.js';
import { Projection, projectedFields, schemaBasics } from '../shared/projection.js';
import { isBlank } from '../shared/settings.js';
import {
  type DeleteHandling,
  deleteHandling,
  type FieldReference,
  type UnwrapSettings,
  unwrapSettings,
} from './unwrap-settings.js';

/** Removes the fields that a record's own header lists. */
class FieldDropper {
  private readonly projections = memoize((schema: StructSchema) =>
    memoizeByText((_text, names: readonly unknown[]) => this.project(schema, names)),
  );

  constructor(private readonly settings: UnwrapSettings) {}

  namesIn({ headers }: ConnectRecord): readonly unknown[] | null {
    const name = this.settings['drop.fields.header.name'];
    const names = headers.find(({ key }) => key === name)?.value ?? null;
    if (names === null) return null;
    if (Array.isArray(names) && names.every((item) => typeof item === 'string')) return names.length > 0 ? names : null;
    throw wrongType(`The header ${name}, which drop.fields.header.name names, must hold a list of field names`);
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

const DELETED_COLUMN = { name: '__deleted', schema: schemas.primitive('string', { optional: true }) };
const DELETED = ['true'];
const NOT_DELETED = ['false'];
const STRING = schemas.primitive('string');

/** A field of an envelope, under the name and schema with which it is added. */
interface MetadataField extends Field {
  read(envelope: Struct): Value;
}

/** What `add.fields` or `add.headers` finds in envelopes of this schema. */
function findMetadata(
  envelope: StructSchema,
  key: 'add.fields' | 'add.headers',
  references: readonly FieldReference[],
  prefix: string,
  log: Logger,
): MetadataField[] {
  return references.flatMap(({ block, field, label }): MetadataField[] => {
    const holder = block === null ? null : requireField(envelope, block, key, 'struct');
    const nested = holder && findField(holder.schema, field);
    // An earlier transform may have put the field in the envelope itself.
    const found = nested ?? findField(envelope, field);
    if (!found) {
      log.warn(`${key} names ${field}, which ${envelope.name} does not have, so it is left out.`);
      return [];
    }
    const read = (value: Struct): Value => {
      const parent = holder ? holder.raw(value) : value;
      return parent instanceof Struct ? found.raw(nested ? parent : value) : null;
    };
    return [{ name: prefix + label, schema: { ...found.schema, optional: true, defaultValue: undefined }, read }];
  });
}

/** Finds the fields once for each envelope schema. */
function layoutOf(envelope: StructSchema, settings: UnwrapSettings, log: Logger) {
  const fields = findMetadata(envelope, 'add.fields', settings['add.fields'], settings['add.fields.prefix'], log);
  return {
    before: requireField(envelope, 'before', 'ExtractNewRecordState'),
    after: requireField(envelope, 'after', 'ExtractNewRecordState'),
    headers: findMetadata(envelope, 'add.headers', settings['add.headers'], settings['add.headers.prefix'], log),
    fields,
    withFields: memoize(
      (row: StructSchema) => new Projection([...projectedFields(row, false), ...fields], schemaBasics(row)),
    ),
  };
}

type EnvelopeFields = ReturnType<typeof layoutOf>;

function readAll(metadata: readonly MetadataField[], envelope: Struct): Value[] | undefined {
  if (metadata.length === 0) return undefined;
  const values: Value[] = [];
  for (const { read } of metadata) values.push(read(envelope));
  return values;
}

function headersWith(
  headers: readonly Header[],
  metadata: readonly MetadataField[],
  envelope: Struct,
): readonly Header[] {
  if (metadata.length === 0) return headers;
  const all = [...headers];
  for (const { name, schema, read } of metadata) all.push({ key: name, schema, value: read(envelope) });
  return all;
}

class Unwrapper {
  private readonly layoutFor: (envelope: StructSchema) => EnvelopeFields;
  private readonly tombstoneHeaders: readonly Header[];
  private readonly dropper: FieldDropper | null;
  /** In a Debezium source a delete and its tombstone share one set of headers, so what is added to one is on both. */
  private lastDelete: { readonly given: readonly Header[]; readonly extended: readonly Header[] } | null = null;
  private readonly withDeleted = memoize((row: StructSchema) => {
    const columns = projectedFields(row, this.settings['replace.null.with.default']);
    return new Projection([...columns, DELETED_COLUMN], schemaBasics(row));
  });
  private readonly routeField = memoize((row: StructSchema) =>
    requireField(row, this.settings['route.by.field'], 'route.by.field', 'string'),
  );

  constructor(
    private readonly settings: UnwrapSettings,
    private readonly handling: DeleteHandling,
    log: Logger,
  ) {
    this.layoutFor = memoize((envelope) => layoutOf(envelope, settings, log));
    this.dropper = settings['drop.fields.header.name'] ? new FieldDropper(settings) : null;
    this.tombstoneHeaders = settings['add.headers']
      .filter(({ field }) => field === 'op')
      .map(({ label }) => ({ key: settings['add.headers.prefix'] + label, schema: STRING, value: 'd' }));
  }

  apply(record: ConnectRecord): ConnectRecord | null {
    if (record.value === null) return this.tombstone(record);
    const envelope = envelopeOf(record);
    if (envelope === null) return record;
    const layout = this.layoutFor(envelope.schema);
    const after = layout.after.raw(envelope);
    const isDelete = after === null;
    const row = after ?? layout.before.raw(envelope);
    const { deletes } = this.handling;
    const headers = headersWith(record.headers, layout.headers, envelope);
    this.lastDelete = isDelete && !('origin' in record) ? { given: record.headers, extended: headers } : null;
    // A truncate has neither image.
    if (row === null && envelope.at(fieldIndex(envelope.schema, 'op')) === 't') this.checkTruncate(record.topic);
    if (!(row instanceof Struct) || (isDelete && deletes === 'drop')) return null;

    const dropped = this.dropper?.namesIn(record) ?? null;
    const base = (dropped && this.dropper?.fromKey(record, dropped)) ?? record;
    const value = isDelete && deletes !== 'rewrite' ? null : this.flatRow(layout, envelope, row, isDelete, dropped);
    const valueSchema = value?.schema ?? (deletes === 'tombstone' ? null : layout.after.schema);
    return { ...base, topic: this.topicOf(row, isDelete) ?? record.topic, valueSchema, value, headers };
  }

  private checkTruncate(topic: string): void {
    if (this.settings['truncate.handling.mode'] === 'drop') return;
    throw transformError.TRANSFORM_DROPS_TRUNCATE(
      `A flat row cannot say that the table of ${topic} was truncated, so its readers would keep the old rows. ` +
        "To accept that, set this transform's truncate.handling.mode=drop.",
    );
  }

  private tombstone(record: ConnectRecord): ConnectRecord | null {
    if (!this.handling.keepTombstones) return null;
    if (this.settings['add.headers'].length === 0) return record;
    const inherited = this.lastDelete?.given === record.headers ? this.lastDelete.extended : record.headers;
    return { ...record, headers: [...inherited, ...this.tombstoneHeaders] };
  }

  private topicOf(row: Struct, isDelete: boolean): string | null {
    if (this.settings['route.by.field'] === '') return null;
    const field = this.routeField(row.schema);
    // Debezium routes a delete by the old row as it came, and the others by the row as it is sent.
    const useDefault = !isDelete && this.handling.deletes === 'rewrite' && this.settings['replace.null.with.default'];
    const topic = field.read(row, useDefault);
    return typeof topic === 'string' && !isBlank(topic) ? topic : null;
  }

  private flatRow(
    layout: EnvelopeFields,
    envelope: Struct,
    image: Struct,
    isDelete: boolean,
    dropped: readonly unknown[] | null,
  ): Struct {
    const { dropper } = this;
    let row = image;
    if (this.handling.deletes === 'rewrite')
      row = this.withDeleted(row.schema).apply(row, isDelete ? DELETED : NOT_DELETED);
    // Debezium lets the header remove an added field, except from a delete.
    if (dropper && dropped && isDelete) row = dropper.from(row, dropped);
    row = layout.withFields(row.schema).apply(row, readAll(layout.fields, envelope));
    return dropper && dropped && !isDelete ? dropper.from(row, dropped) : row;
  }
}

export const extractNewRecordState: TransformationPlugin = {
  settings: unwrapSettings,
  create(config, { log }) {
    const settings = unwrapSettings.read(config);
    const handling = deleteHandling(settings, 'delete.tombstone.handling.mode' in config, log);
    const unwrapper = new Unwrapper(settings, handling, log);
    return (record) => unwrapper.apply(record);
  },
};
