import { type ConnectRecord, type Header, type Struct, type StructSchema, schemas } from 'penstock/api';
import type { TableName } from '../config/filters.js';
import type { Lsn } from '../protocol/lsn.js';
import type { Tuple } from '../protocol/tuple.js';
import { Envelope, type EnvelopeKind, envelopeKind, envelopeSchema } from './envelope.js';
import type { EventContext } from './event-context.js';
import { schemaName, topicName } from './names.js';
import { Row, RowLayout } from './row.js';
import { type Provenance, type SnapshotMarker, SourceBlock, SourceTemplate } from './source-block.js';
import type { TableMapping } from './table-mapping.js';

/** Builds the records of one table, from tuples whose cells are `cellNames`. */
export class TableEvents {
  readonly value: RowLayout;
  readonly key: RowLayout | null;
  private readonly table: TableName;
  private readonly topic: string;
  private readonly schema: StructSchema;
  private readonly kinds: Record<'c' | 'u' | 'd' | 't', EnvelopeKind>;
  private readonly streamed: SourceTemplate;

  constructor(
    private readonly context: EventContext,
    { table, key, value }: TableMapping,
    cellNames: readonly string[],
  ) {
    const { settings } = context;
    this.table = table;
    this.topic = topicName(settings, settings['topic.prefix'], table.schema, table.name);
    const name = (suffix: string): string => schemaName(settings, `${this.topic}.${suffix}`);
    const layout = (columns: typeof key, suffix: string, optional: boolean): RowLayout => {
      const fields = columns.map((column) => column.field);
      return new RowLayout(schemas.struct(fields, { name: name(suffix), optional }), columns, cellNames);
    };
    this.value = layout(value, 'Value', true);
    this.key = key.length > 0 ? layout(key, 'Key', false) : null;
    const schema = envelopeSchema(name('Envelope'), this.value.schema);
    this.schema = schema;
    this.kinds = {
      c: envelopeKind(schema, 'c'),
      u: envelopeKind(schema, 'u'),
      d: envelopeKind(schema, 'd'),
      t: envelopeKind(schema, 't'),
    };
    this.streamed = new SourceTemplate(settings, table, null);
  }

  /** Returns the builder of a scan's records that bear this marker. */
  reads(marker: SnapshotMarker, provenance: Provenance, lsn: Lsn): (row: Tuple) => ConnectRecord {
    const { context } = this;
    const kind = envelopeKind(this.schema, 'r', true);
    const source = new SourceBlock(new SourceTemplate(context.settings, this.table, marker), provenance, lsn);
    return (row) =>
      this.record(this.keyOf(row), new Envelope(kind, null, new Row(this.value, row), source, context.micros));
  }

  source(provenance: Provenance, lsn: Lsn): Struct {
    return new SourceBlock(this.streamed, provenance, lsn);
  }

  insert(records: ConnectRecord[], source: Struct, after: Tuple, headers = this.context.headers): void {
    records.push(this.record(this.keyOf(after), this.envelope(this.kinds.c, null, after, source), headers));
  }

  update(records: ConnectRecord[], source: Struct, before: Tuple | null, after: Tuple): void {
    records.push(this.record(this.keyOf(after), this.envelope(this.kinds.u, before, after, source)));
  }

  delete(records: ConnectRecord[], source: Struct, before: Tuple, headers = this.context.headers): void {
    const key = this.keyOf(before);
    records.push(this.record(key, this.envelope(this.kinds.d, before, null, source), headers));
    if (this.context.settings['tombstones.on.delete']) records.push(this.record(key, null, headers));
  }

  /** An update that changes the key deletes the old key and creates the new one. */
  changeKey(records: ConnectRecord[], source: Struct, before: Tuple, after: Tuple): void {
    const naming = (key: string, row: Tuple): Header[] => [
      { key, schema: this.key?.schema ?? null, value: this.keyOf(row) },
      ...this.context.headers,
    ];
    this.delete(records, source, before, naming('__debezium.newkey', after));
    this.insert(records, source, after, naming('__debezium.oldkey', before));
  }

  truncate(records: ConnectRecord[], source: Struct): void {
    records.push(this.record(null, this.envelope(this.kinds.t, null, null, source)));
  }

  private keyOf(row: Tuple): Row | null {
    return this.key && new Row(this.key, row);
  }

  private envelope(kind: EnvelopeKind, before: Tuple | null, after: Tuple | null, source: Struct): Envelope {
    const { value } = this;
    return new Envelope(
      kind,
      before && new Row(value, before),
      after && new Row(value, after),
      source,
      this.context.micros,
    );
  }

  private record(key: Row | null, value: Envelope | null, headers = this.context.headers): ConnectRecord {
    return {
      topic: this.topic,
      partition: null,
      timestamp: null,
      keySchema: key ? key.schema : null,
      key,
      valueSchema: value ? this.schema : null,
      value,
      headers,
    };
  }
}
