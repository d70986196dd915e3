import { LazyStruct, type StructSchema, type Value, type ValueSink } from 'penstock/api';
import { NULL_CELL, type Tuple } from '../protocol/tuple.js';
import { type EmitValue, unrepresentable } from '../types/codec.js';
import type { MappedColumn } from './table-mapping.js';

interface FieldReader {
  /** -1 if the rows lack the column. */
  readonly cell: number;
  readonly emit: EmitValue;
  readonly missing: Value;
  readonly mapped: MappedColumn;
}

/** Where in a table's tuples each field of a struct is found. */
export class RowLayout {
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
export class RowStruct extends LazyStruct {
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
