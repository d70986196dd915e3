// How a source's column and its column in the copy are brought to one spelling.
import {
  type CopyColumn,
  DataError,
  fieldIndex,
  type LiveColumn,
  type LiveRow,
  type RowCells,
  type Struct,
  type ValueKind,
} from '../../api/index.js';
import { textOf } from '../../support/value-text.js';
import { rowOf } from '../verify/change.js';
import {
  type PlainEnd,
  type PlainForm,
  plainArray,
  plainFloat32,
  plainFloat64,
  plainHex,
  plainInterval,
  plainJson,
  plainNumber,
  plainNumberEnd,
  plainTime,
  plainTimestamp,
  plainTimestampEnd,
  withoutPadding,
} from '../verify/plain-forms.js';

/** Stands for a value that the copy's column cannot hold, and so equals nothing in it. */
const UNFIT = '\0unfit';

type Family = 'text' | 'number' | 'timestamp' | 'time' | 'interval' | 'json' | 'bytes' | 'other';

const FAMILIES: Readonly<Record<ValueKind, Family>> = {
  text: 'text',
  paddedText: 'text',
  boolean: 'number',
  integer: 'number',
  decimal: 'number',
  float32: 'number',
  float64: 'number',
  date: 'timestamp',
  timestamp: 'timestamp',
  instant: 'timestamp',
  time: 'time',
  interval: 'interval',
  json: 'json',
  rawBytes: 'bytes',
  hexBytes: 'bytes',
  other: 'other',
};

const UTC_TIMESTAMP = plainTimestamp();
const WHOLE_TEXT: PlainEnd = (_bytes, _start, end) => end;
const NO_TEXT: PlainEnd = () => -1;

function plainEndOf(form: PlainForm | null): PlainEnd {
  if (form === plainNumber) return plainNumberEnd;
  return form === UTC_TIMESTAMP ? plainTimestampEnd : form ? NO_TEXT : WHOLE_TEXT;
}

/** Whether the two databases' own texts can be compared. A number column may count an interval's microseconds. */
function haveCommonForm(source: LiveColumn, copy: CopyColumn): boolean {
  const [from, to] = [FAMILIES[source.kind], FAMILIES[copy.kind]];
  if (source.isArray !== copy.isArray || from === 'other') return false;
  return (
    from === to || (to === 'text' && from !== 'bytes') || (from === 'interval' && (to === 'number' || to === 'time'))
  );
}

/** The form for a text of the kind `own`, where `kind` is that of the value which it should hold. */
function formOf(kind: ValueKind, own: ValueKind, isPadded: boolean, shift?: (ms: number) => number): PlainForm | null {
  switch (FAMILIES[kind]) {
    case 'number':
      if (kind === 'float32' || own === 'float32') return plainFloat32;
      return own === 'float64' ? plainFloat64 : plainNumber;
    case 'timestamp':
      return shift ? plainTimestamp(shift) : UTC_TIMESTAMP;
    case 'time':
      return plainTime;
    case 'interval':
      return plainInterval;
    case 'json':
      return plainJson;
    case 'bytes':
      return plainHex;
    default:
      return isPadded ? withoutPadding : null;
  }
}

/** Undoes what the sink's time zone does between instants and local times. */
function shiftOf({ kind }: LiveColumn, { kind: copyKind, zone }: CopyColumn): ((ms: number) => number) | undefined {
  if (!zone || (kind === 'instant') === (copyKind === 'instant') || FAMILIES[copyKind] !== 'timestamp')
    return undefined;
  return kind === 'instant' ? (ms) => zone.toInstant(ms) : (ms) => zone.toLocal(ms);
}

export function textAt(cells: RowCells, cell: number, encoding: 'utf8' | 'hex' = 'utf8'): string | null {
  const start = cells.start(cell);
  return start < 0 ? null : cells.bytes.toString(encoding, start, cells.end(cell));
}

export class ColumnPair {
  /** Whether equal values have the same bytes on both sides, so that they need not be decoded. */
  readonly isVerbatim: boolean;
  /**
   * Whether the source's own text is compared. Otherwise the two have no spelling in common, or the column is masked, and
   * the copy must have what the sink would write for the source's record before any transform or converter.
   */
  readonly isByText: boolean;
  /** Whether the two sides have the same plain form, and equal values nearly always have the same bytes, as JSON that is stored as it comes. */
  readonly isMostlyVerbatim: boolean;
  readonly sourceEnd: PlainEnd;
  readonly copyEnd: PlainEnd;
  private readonly sourceForm: PlainForm | null;
  private readonly copyForm: PlainForm | null;
  private readonly encode: (row: Struct) => string | null;

  /** `sample` is a row of the source's records. With no `copy`, every value of the copy is NULL. */
  constructor(
    readonly source: LiveColumn,
    readonly copy: CopyColumn | null,
    sample: Struct,
  ) {
    const isSameType = source.type === copy?.type && source.kind !== 'rawBytes';
    this.isByText = !source.isMasked && (!copy || isSameType || haveCommonForm(source, copy));
    const [from, to] = [source.kind, copy?.kind ?? source.kind];
    const isPadded = from === 'paddedText' || to === 'paddedText';
    // Numbers of one type may still differ in scale, intervals in units, texts in padding, and MySQL's times in zeros.
    const isSpeltAlike =
      (isSameType && source.type.startsWith('postgres') && from !== 'decimal' && from !== 'interval' && !isPadded) ||
      (from === to && (from === 'integer' || from === 'text') && source.isArray === copy?.isArray);
    this.isVerbatim = this.isByText && isSpeltAlike;
    const wrap = (form: PlainForm | null, isArray = false): PlainForm | null =>
      this.isVerbatim ? null : isArray ? plainArray(form) : form;
    if (this.isByText) {
      this.sourceForm = wrap(formOf(from, from, isPadded), source.isArray);
      this.copyForm = wrap(formOf(from, to, isPadded, copy ? shiftOf(source, copy) : undefined), copy?.isArray);
    } else {
      this.copyForm = wrap(formOf(to, to, isPadded), copy?.isArray);
      this.sourceForm = this.copyForm;
    }
    const keepsText = to === 'text' || copy?.type === 'postgres json';
    this.isMostlyVerbatim = this.isByText && this.sourceForm === plainJson && this.copyForm === plainJson && keepsText;
    this.sourceEnd = this.isByText && from !== 'rawBytes' ? plainEndOf(this.sourceForm) : NO_TEXT;
    this.copyEnd = plainEndOf(this.copyForm);
    const index = fieldIndex(sample.schema, source.field);
    const encoder = copy?.encoder(sample.schema.fields[index]?.schema ?? null) ?? textOf;
    this.encode = (row) => {
      const value = row.at(index);
      return value === null ? null : encoder(value);
    };
  }

  ofSource(row: LiveRow): string | null {
    const { cell, kind } = this.source;
    const text = this.isByText
      ? textAt(row.cells as RowCells, cell, kind === 'rawBytes' ? 'hex' : 'utf8')
      : this.asWritten(row);
    return text === null || !this.sourceForm ? text : this.sourceForm(text);
  }

  /** `text` is as the copy has it, or as the sink would write it. */
  ofCopy(text: string | null): string | null {
    return text === null || !this.copyForm ? text : this.copyForm(text);
  }

  /** Whether the copy would be right with a text that the sink writes, which the database may then spell otherwise. */
  wouldMatch(written: string | null, row: LiveRow): boolean {
    const [text, wanted] = [this.ofCopy(written), this.ofSource(row)];
    if (!this.isVerbatim || text === null || wanted === null) return text === wanted;
    const { kind, isArray } = this.source;
    const element = formOf(kind, kind, false);
    const form = isArray ? plainArray(element) : element;
    return form ? form(text) === form(wanted) : text === wanted;
  }

  /** The text by which the copy finds the row. Undefined if its column cannot hold the value. */
  keyInCopy(row: LiveRow): string | null | undefined {
    const text = this.asWritten(row);
    return text === UNFIT ? undefined : text;
  }

  /** The text by which the source finds a value in its plain form. Undefined if that cannot be told. */
  keyInSource(plain: string | null): string | null | undefined {
    if (!this.isByText || this.source.kind === 'interval') return undefined;
    return this.source.kind === 'date' ? (plain?.replace(' 00:00:00', '') ?? null) : plain;
  }

  private asWritten({ record }: LiveRow): string | null {
    try {
      return this.encode(rowOf(record));
    } catch (error) {
      if (error instanceof DataError) return UNFIT;
      throw error;
    }
  }
}
