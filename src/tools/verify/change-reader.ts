// Turns a topic's records, and its tables' rows, into keys and cells that can be compared.
import type { ConnectRecord, LiveTable, Schema, Struct } from '../../api/index.js';
import { valueForNull } from '../../api/struct.js';
import { partsOf } from '../../converters/common/schema-layout.js';
import { toolError } from '../error-codes.js';
import { alteredFields, traceStages } from './alterations.js';
import {
  applyDeleteMark,
  type ChangeMetadata,
  cellOf,
  IGNORED_CELL,
  NULL_CELL,
  readValue,
  rowStructOf,
  type TopicChange,
} from './change.js';
import type { ComparedTopic } from './compared-topic.js';
import { type JsonFormat, JsonKeyReader, JsonRowReader } from './json-reader.js';
import { KeyedCells } from './key-log.js';
import type { RoundTrip } from './round-trip.js';

const TOMBSTONE: ChangeMetadata = { kind: 'delete', table: undefined };

/** The fields of a row in which JsonConverter would put a default for a null. Null if it would do so within a field. */
function fieldsWithDefaults(schema: Schema, { useDefaults }: JsonFormat): number[] | null {
  const hasDefault = (part: Schema): boolean => valueForNull(part, useDefaults) !== null;
  const hasDefaultWithin = (whole: Schema): boolean =>
    partsOf(whole).some((part) => hasDefault(part) || hasDefaultWithin(part));
  const fields = partsOf(schema);
  return fields.some(hasDefaultWithin) ? null : fields.flatMap((field, at) => (hasDefault(field) ? at : []));
}

/** `key` and `cells` are those of the last record or row. */
export class ChangeReader extends KeyedCells {
  /** The fields of the last row that a transform or the converter changed, each with that plugin. */
  readonly altered: [field: string, plugin: string][] = [];
  private readonly jsonKeys: JsonKeyReader | null;
  private readonly jsonRows: JsonRowReader | null;
  private readonly ignored: readonly number[];
  private readonly defaults = new WeakMap<Schema, number[] | null>();

  /** `table` is the one whose rows will be read, if any. */
  constructor(
    private readonly trip: RoundTrip,
    private readonly compared: ComparedTopic,
    table?: LiveTable,
  ) {
    super(compared.index, compared.fields.length);
    this.ignored = table ? compared.fieldsIgnoredIn(table) : [];
    const { key, value } = trip.jsonFormats;
    this.jsonKeys = key && new JsonKeyReader(key, compared.topic);
    this.jsonRows = value && new JsonRowReader(value, compared);
  }

  readRecord(key: Uint8Array | null, value: Uint8Array | null): ChangeMetadata {
    return this.readJson(key, value) ?? this.take(this.interpret(this.trip.receive(this.compared.topic, key, value)));
  }

  readRow(record: ConnectRecord): void {
    const { trip, compared, altered } = this;
    if (altered.length > 0) altered.length = 0;
    const transformed = traceStages(record, trip.stages, this.noteAltered);
    if (transformed?.topic !== compared.topic)
      throw toolError.NOT_COMPARABLE('it is dropped, or goes to another topic.');
    if (!this.readRowAsJson(transformed)) this.readRowByDecoding(transformed);
    for (const at of this.ignored) this.cells[at] = IGNORED_CELL;
  }

  /** A converter is not meant to change values, so where it does, the cell is that of the value before conversion. */
  private readRowByDecoding(transformed: ConnectRecord): void {
    const { trip, compared, altered } = this;
    const change = this.interpret(trip.convert(transformed));
    if (change.kind === 'delete') {
      throw toolError.NOT_COMPARABLE("its record reads as a delete, since it has no value or __deleted is 'true'.");
    }
    this.take(change);
    const { row } = readValue(transformed.value);
    for (const field of alteredFields(row, change.row)) {
      const at = compared.fields.indexOf(field);
      if (at >= 0) this.cells[at] = cellOf(row, field);
      altered.push([field, `The value converter (${trip.pipeline.choices.value.className})`]);
    }
  }

  private readonly noteAltered = (field: string, plugin: string): void => {
    this.altered.push([field, plugin]);
  };

  private interpret(change: TopicChange): TopicChange {
    return this.compared.hasDeletedColumn ? change : applyDeleteMark(change);
  }

  private take(change: TopicChange): ChangeMetadata {
    this.key.clear().addText(String(this.compared.keyOf(change)));
    for (const [at, name] of this.compared.fields.entries()) this.cells[at] = cellOf(change.row, name);
    return change;
  }

  /** Null if the record must be decoded. */
  private readJson(key: Uint8Array | null, value: Uint8Array | null): ChangeMetadata | null {
    if (!this.jsonRows || (key !== null && !this.readKey(key))) return null;
    if (value !== null) return this.jsonRows.read(value, this.cells, key === null ? this.key : null);
    this.cells.fill(NULL_CELL);
    return key === null ? null : TOMBSTONE;
  }

  /** False if the bytes stand for no key. */
  private readKey(bytes: Uint8Array): boolean {
    if (this.jsonKeys?.read(bytes, this.key)) return true;
    const { key } = this.trip.receive(this.compared.topic, bytes, null);
    if (key !== null) this.key.clear().addText(key);
    return key !== null;
  }

  /** Encodes the row without its envelope. JsonConverter changes no value of a struct but a null that has a default. */
  private readRowAsJson(record: ConnectRecord): boolean {
    const format = this.trip.jsonFormats.value;
    const row = format && rowStructOf(record);
    if (!format || !row || this.mayGetDefault(row, format)) return false;
    const encoders = this.trip.pipeline.encoders(record.topic);
    const key = encoders.key.encode(record.keySchema, record.key);
    const metadata = this.readJson(key, encoders.value.encode(row.schema, row));
    // A row's own columns may be named like the fields of an envelope, or like the mark of a deleted row.
    return metadata !== null && metadata.table === undefined && metadata.kind !== 'delete';
  }

  private mayGetDefault(row: Struct, format: JsonFormat): boolean {
    let fields = this.defaults.get(row.schema);
    if (fields === undefined) {
      fields = fieldsWithDefaults(row.schema, format);
      this.defaults.set(row.schema, fields);
    }
    return fields === null || fields.some((field) => row.at(field) === null);
  }
}
