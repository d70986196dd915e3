import {
  type ConnectRecord,
  type Header,
  LazyStruct,
  type StructSchema,
  schemas,
  type Value,
  type ValueSink,
} from 'penstock/api';
import { adjustSchemaName } from '#src/java/index.js';
import { qualifiedName, type TableName } from '../config/filters.js';
import type { Lsn } from '../protocol/lsn.js';
import { NULL_CELL, type Tuple } from '../protocol/tuple.js';
import { type EmitValue, unrepresentable } from '../types/codec.js';
import { Envelope, type EnvelopeKind, type EnvelopeOp, envelopeKind, envelopeSchema } from './envelope.js';
import type { EventContext } from './event-context.js';
import { type SnapshotMarker, SourceBlock, type SourceInfo, SourceTemplate } from './source-block.js';
import type { MappedColumn, TableMapping } from './table-mapping.js';

interface FieldReader {
  /** -1 if the rows lack the column. */
  readonly cell: number;
  readonly emit: EmitValue;
  readonly missing: Value;
  readonly mapped: MappedColumn;
}

/** Where in a table's tuples each field of a struct is found. */
class RowLayout {
  readonly readers: readonly FieldReader[];
  readonly cells: readonly number[];

  constructor(
    readonly schema: StructSchema,
    columns: readonly MappedColumn[],
    cellNames: readonly string[],
  ) {
    this.readers = columns.map((mapped) => ({
      cell: cellNames.indexOf(mapped.column.name),
      emit: mapped.codec.emit,
      missing: mapped.missing,
      mapped,
    }));
    this.cells = this.readers.map((reader) => reader.cell);
  }
}

function placeholder({ codec, context }: MappedColumn): Value {
  if (codec.unavailable !== undefined) return codec.unavailable;
  throw unrepresentable(
    context,
    'a large value that an update left alone and Postgres did not send, and its type has no placeholder',
    'Set REPLICA IDENTITY FULL and take a new snapshot',
  );
}

/** A key or a row image, as a view of the bytes that Postgres sent. */
class RowStruct extends LazyStruct {
  constructor(
    private readonly layout: RowLayout,
    private readonly tuple: Tuple,
  ) {
    super();
  }

  get schema(): StructSchema {
    return this.layout.schema;
  }

  get constantFields(): null {
    return null;
  }

  emit(index: number, sink: ValueSink): void {
    const reader = this.layout.readers[index] as FieldReader;
    const { tuple } = this;
    const start = reader.cell < 0 ? NULL_CELL : tuple.start(reader.cell);
    if (start >= 0) reader.emit(tuple.bytes, start, tuple.end(reader.cell), sink);
    else sink.value(start === NULL_CELL ? reader.missing : placeholder(reader.mapped));
  }
}

/** Builds the records of one table, from tuples whose cells are `cellNames`. */
export class TableEvents {
  readonly value: RowLayout;
  readonly key: RowLayout | null;
  private readonly table: TableName;
  private readonly collection: string;
  private readonly topic: string;
  private readonly schema: StructSchema;
  private readonly kinds: Record<'c' | 'u' | 'd' | 't', EnvelopeKind>;
  private readonly streamed: SourceTemplate;

  constructor(
    private readonly context: EventContext,
    { table, topic, key, value }: TableMapping,
    cellNames: readonly string[],
  ) {
    const { settings } = context;
    this.table = table;
    this.collection = qualifiedName(table);
    this.topic = topic;
    const name = (suffix: string): string =>
      adjustSchemaName(`${topic}.${suffix}`, settings['schema.name.adjustment.mode']);
    const layout = (columns: typeof key, suffix: string, optional: boolean): RowLayout => {
      const fields = columns.map((column) => column.field);
      return new RowLayout(schemas.struct(fields, { name: name(suffix), optional }), columns, cellNames);
    };
    this.value = layout(value, 'Value', true);
    this.key = key.length > 0 ? layout(key, 'Key', false) : null;
    const schema = envelopeSchema(name('Envelope'), this.value.schema);
    this.schema = schema;
    const counted = context.transaction !== null;
    const kind = (op: EnvelopeOp): EnvelopeKind => envelopeKind(schema, op, counted);
    this.kinds = { c: kind('c'), u: kind('u'), d: kind('d'), t: kind('t') };
    this.streamed = new SourceTemplate(settings, table, null);
  }

  /** Returns the builder of a scan's records that bear this marker. */
  reads(
    marker: SnapshotMarker,
    sourceInfo: SourceInfo,
    lsn: Lsn,
  ): (row: Tuple, timestamp?: number | null) => ConnectRecord {
    const { context } = this;
    const kind = envelopeKind(this.schema, 'r');
    const source = new SourceBlock(new SourceTemplate(context.settings, this.table, marker), sourceInfo, lsn);
    return (row, timestamp = null) => {
      const envelope = new Envelope(kind, null, new RowStruct(this.value, row), source, context.micros);
      return this.record(this.keyOf(row), envelope, context.headers, timestamp);
    };
  }

  source(sourceInfo: SourceInfo, lsn: Lsn): SourceBlock {
    return new SourceBlock(this.streamed, sourceInfo, lsn);
  }

  insert(records: ConnectRecord[], source: SourceBlock, after: Tuple, headers = this.context.headers): void {
    records.push(this.record(this.keyOf(after), this.envelope(this.kinds.c, null, after, source), headers));
  }

  update(records: ConnectRecord[], source: SourceBlock, before: Tuple | null, after: Tuple): void {
    records.push(this.record(this.keyOf(after), this.envelope(this.kinds.u, before, after, source)));
  }

  delete(records: ConnectRecord[], source: SourceBlock, before: Tuple, headers = this.context.headers): void {
    const key = this.keyOf(before);
    records.push(this.record(key, this.envelope(this.kinds.d, before, null, source), headers));
    if (this.context.settings['tombstones.on.delete']) records.push(this.record(key, null, headers));
  }

  /** A delete that stands for no change, and so is part of no transaction. `row` has only the key. */
  absence(records: ConnectRecord[], source: SourceBlock, row: Tuple): void {
    const { context } = this;
    const key = this.keyOf(row);
    records.push(
      this.record(key, new Envelope(this.kinds.d, new RowStruct(this.value, row), null, source, context.micros)),
    );
    if (context.settings['tombstones.on.delete']) records.push(this.record(key, null));
  }

  /** The headers with which each half of a key change names the other's key. */
  headersNaming(which: 'oldkey' | 'newkey', row: Tuple): Header[] {
    const header = { key: `__debezium.${which}`, schema: this.key?.schema ?? null, value: this.keyOf(row) };
    return [header, ...this.context.headers];
  }

  truncate(records: ConnectRecord[], source: SourceBlock): void {
    const broadcast = {
      id: `truncate ${this.topic}`,
      keySchema: this.key?.schema ?? null,
      remedy: `It is a truncate of ${this.collection}. With skipped.operations=t none is sent, and consumers keep the old rows.`,
    };
    records.push({ ...this.record(null, this.envelope(this.kinds.t, null, null, source)), broadcast });
  }

  private keyOf(row: Tuple): RowStruct | null {
    return this.key && new RowStruct(this.key, row);
  }

  private envelope(kind: EnvelopeKind, before: Tuple | null, after: Tuple | null, source: SourceBlock): Envelope {
    const { value } = this;
    return new Envelope(
      kind,
      before && new RowStruct(value, before),
      after && new RowStruct(value, after),
      source,
      this.context.micros,
      this.context.transaction?.count(this.collection, source.lsn),
    );
  }

  private record(
    key: RowStruct | null,
    value: Envelope | null,
    headers = this.context.headers,
    timestamp: number | null = null,
  ): ConnectRecord {
    return {
      topic: this.topic,
      partition: null,
      timestamp,
      keySchema: key ? key.schema : null,
      key,
      valueSchema: value ? this.schema : null,
      value,
      headers,
      keepsOrder: key === null,
    };
  }
}
