import { LazyStruct, type Struct, type StructSchema, type ValueSink } from 'penstock/api';
import { INT64, namedStruct, OPTIONAL_INT64, STRING } from '../types/codec.js';
import { ConstantFields } from './constant-fields.js';
import { TimeDigits } from './digits.js';
import { SOURCE_SCHEMA } from './source-block.js';

export type EnvelopeOp = 'r' | 'c' | 'u' | 'd' | 't';

export const TRANSACTION_SCHEMA = namedStruct(
  'event.block',
  { id: STRING, total_order: INT64, data_collection_order: INT64 },
  { optional: true },
);

const [BEFORE, AFTER, SOURCE, TRANSACTION, OP, TS_MS, TS_US, TS_NS] = [0, 1, 2, 3, 4, 5, 6, 7];

export function envelopeSchema(name: string, row: StructSchema): StructSchema {
  const times = { ts_ms: OPTIONAL_INT64, ts_us: OPTIONAL_INT64, ts_ns: OPTIONAL_INT64 };
  const fields = { before: row, after: row, source: SOURCE_SCHEMA, transaction: TRANSACTION_SCHEMA, op: STRING };
  return namedStruct(name, { ...fields, ...times }, { version: 2 });
}

/** The envelopes of one table and operation. */
export interface EnvelopeKind {
  readonly schema: StructSchema;
  readonly op: EnvelopeOp;
  /** The fields that stay constant while the read time does, which is for one batch. */
  readonly constants: ConstantFields<number>;
}

/** Reads must all be given the same source block. Only `counted` envelopes may have a transaction block. */
export function envelopeKind(schema: StructSchema, op: EnvelopeOp, counted = false): EnvelopeKind {
  const always = counted ? [OP] : [TRANSACTION, OP];
  if (op !== 'u' && op !== 'd') always.push(BEFORE);
  if (op === 'd' || op === 't') always.push(AFTER);
  if (op === 'r') always.push(SOURCE);
  return { schema, op, constants: new ConstantFields(always, [TS_MS, TS_US, TS_NS]) };
}

const readTime = new TimeDigits();

export class Envelope extends LazyStruct {
  readonly constantFields: ReadonlySet<number>;

  constructor(
    private readonly kind: EnvelopeKind,
    private readonly before: Struct | null,
    private readonly after: Struct | null,
    private readonly source: Struct,
    private readonly micros: number,
    private readonly transaction: Struct | null = null,
  ) {
    super();
    this.constantFields = kind.constants.next(micros);
  }

  get schema(): StructSchema {
    return this.kind.schema;
  }

  emit(index: number, sink: ValueSink): void {
    if (index === BEFORE) sink.value(this.before);
    else if (index === AFTER) sink.value(this.after);
    else if (index === SOURCE) sink.value(this.source);
    else if (index === TRANSACTION) sink.value(this.transaction);
    else if (index === OP) sink.value(this.kind.op);
    else readTime.emit(this.micros, index === TS_MS ? 'ms' : index === TS_US ? 'us' : 'ns', sink);
  }
}
