import { LazyStruct, type StructSchema, schemas, type ValueSink } from 'penstock/api';
import { jdbcError } from '../../common/error-codes.js';
import type { JdbcColumn } from '../../db/dialect.js';
import type { RowMaker } from '../../db/result.js';
import type { PollingOptions } from '../config/options.js';
import { readTimestamp } from '../values/civil-time.js';
import { codecFor, type JdbcCodec } from '../values/codecs.js';

/** Which cells make a struct, and how they are read. */
export class RowFormat {
  readonly schema: StructSchema;
  readonly codecs: readonly JdbcCodec[];
  /** The required fields that can still be null, through an outer join or as a zero date. */
  private readonly possiblyNull: readonly number[];
  private readonly relaxed: StructSchema;

  /** `table` is null for a query. Field `i` is cell `cellIndexes[i]`. */
  constructor(
    table: string | null,
    columns: readonly JdbcColumn[],
    readonly cellIndexes: readonly number[],
    options: PollingOptions,
  ) {
    this.codecs = columns.map((column) => codecFor({ table: table ?? 'the query', column, options }));
    this.possiblyNull = columns.flatMap(({ nullable }, index) =>
      !nullable && (table === null || this.codecs[index]?.readsAsNull) ? index : [],
    );
    const struct = (optional: readonly number[]): StructSchema => {
      const fields = columns.map(({ name, nullable }, index) => ({
        name,
        schema: { ...(this.codecs[index] as JdbcCodec).schema, optional: nullable || optional.includes(index) },
      }));
      return schemas.struct(fields, table === null ? {} : { name: table });
    };
    this.schema = struct([]);
    this.relaxed = struct(this.possiblyNull);
  }

  /** A row with a null in a required field, on which the JVM connectors fail, gets a schema that allows it. */
  readonly makeRow: RowMaker<JdbcRow> = (bytes, cells, base) => {
    for (const index of this.possiblyNull) {
      const start = cells[base + 2 * (this.cellIndexes[index] as number)] as number;
      if (start < 0 || this.codecs[index]?.readsAsNull?.(bytes, start)) {
        return new JdbcRow(this.relaxed, this, bytes, cells, base);
      }
    }
    return new JdbcRow(this.schema, this, bytes, cells, base);
  };

  /** Makes a struct from the text of its fields. */
  fromCells(fields: readonly (Buffer | null)[]): JdbcRow {
    const cells = new Int32Array(2 * Math.max(...this.cellIndexes) + 2);
    let at = 0;
    for (const [index, field] of fields.entries()) {
      cells.set([field ? at : -1, at + (field?.length ?? 0)], 2 * (this.cellIndexes[index] as number));
      at += field?.length ?? 0;
    }
    return this.makeRow(Buffer.concat(fields.flatMap((field) => field ?? [])), cells, 0, 0);
  }
}

/** A row as the server sent it. It may have more cells than fields: those that only the poller needs. */
export class JdbcRow extends LazyStruct {
  readonly constantFields = null;

  constructor(
    readonly schema: StructSchema,
    private readonly format: RowFormat,
    readonly bytes: Buffer,
    private readonly cells: Int32Array,
    private readonly base: number,
  ) {
    super();
  }

  emit(index: number, sink: ValueSink): void {
    const cell = this.format.cellIndexes[index] as number;
    const start = this.start(cell);
    if (start < 0) sink.value(null);
    else (this.format.codecs[index] as JdbcCodec).emit(this.bytes, start, this.end(cell), sink);
  }

  /** Other cells of the same row as a struct. */
  as(format: RowFormat): JdbcRow {
    return format.makeRow(this.bytes, this.cells, this.base, 0);
  }

  isNull(cell: number): boolean {
    return this.start(cell) < 0;
  }

  text(cell: number, encoding: 'utf8' | 'hex' | 'latin1' = 'utf8'): string | null {
    return this.isNull(cell) ? null : this.bytes.toString(encoding, this.start(cell), this.end(cell));
  }

  /** NaN unless the cell is all digits. */
  naturalNumber(cell: number): number {
    let value = this.isNull(cell) ? Number.NaN : 0;
    for (let at = this.start(cell), end = this.end(cell); at < end && value >= 0; at++) {
      const digit = (this.bytes[at] as number) - 0x30;
      value = digit >= 0 && digit <= 9 ? 10 * value + digit : Number.NaN;
    }
    return value;
  }

  /** Microseconds on the column's own clock. NULL is before every time. */
  timestamp(cell: number): number {
    return this.isNull(cell) ? Number.NEGATIVE_INFINITY : readTimestamp(this.bytes, this.start(cell), this.end(cell));
  }

  /** An estimate of the memory that the row keeps alive. */
  size(width: number): number {
    let size = 64;
    for (let cell = 0; cell < width; cell++) size += 8 + (this.isNull(cell) ? 0 : this.end(cell) - this.start(cell));
    return size;
  }

  /**
   * A 53-bit hash. Hashes are stored, so the function must never change. NULL cells add nothing, so that a new column
   * does not change a row's hash.
   */
  hash(cellIndexes: readonly number[]): number {
    const { bytes } = this;
    let low = 0x811c9dc5;
    let high = 0x2545f491;
    for (let place = 0; place < cellIndexes.length; place++) {
      const cell = cellIndexes[place] as number;
      const start = this.start(cell);
      if (start < 0) continue;
      const end = this.end(cell);
      for (let at = start; at <= end; at++) {
        const unit = at < end ? (bytes[at] as number) : 256 + place;
        low = Math.imul(low ^ unit, 0x9e3779b1);
        low ^= low >>> 15;
        high = Math.imul(high ^ unit, 0x85ebca6b) + low;
        high ^= high >>> 13;
      }
    }
    return (high >>> 11) * 2 ** 32 + (low >>> 0);
  }

  start(cell: number): number {
    return this.cells[this.base + 2 * cell] as number;
  }

  end(cell: number): number {
    return this.cells[this.base + 2 * cell + 1] as number;
  }
}

export function parseId(text: string | null | undefined, column: JdbcColumn): bigint {
  const id = text && /^-?\d+$/.test(text) ? BigInt(text) : null;
  if (id !== null && BigInt.asIntN(64, id) === id) return id;
  throw jdbcError.JDBC_UNREADABLE_VALUE(
    `Column ${column.name} holds ${text ?? 'NULL'}, which cannot be tracked as an int64. Track another column.`,
  );
}
