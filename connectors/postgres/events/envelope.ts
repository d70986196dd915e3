import { LazyStruct, type Struct, type StructSchema, schemas, type ValueSink } from 'penstock/api';
import { ConstantFields } from './constant-fields.js';
import { TimeDigits } from './digits.js';
import { SOURCE_SCHEMA } from './source-block.js';

export type EnvelopeOp = 'r' | 'c' | 'u' | 'd' | 't';

const optionalInt64 = schemas.primitive('int64', { optional: true });

export const TRANSACTION_SCHEMA = schemas.struct(
  [
    { name: 'id', schema: schemas.primitive('string') },
    { name: 'total_order', schema: schemas.primitive('int64') },
    { name: 'data_collection_order', schema: schemas.primitive('int64') },
  ],
  { optional: true, name: 'event.block', version: 1 },
);

const [BEFORE, AFTER, SOURCE, TRANSACTION, OP, TS_MS, TS_US, TS_NS] = [0, 1, 2, 3, 4, 5, 6, 7];

export function envelopeSchema(name: string, row: StructSchema): StructSchema {
  return schemas.struct(
    [
      { name: 'before', schema: row },
      { name: 'after', schema: row },
      { name: 'source', schema: SOURCE_SCHEMA },
      { name: 'transaction', schema: TRANSACTION_SCHEMA },
      { name: 'op', schema: schemas.primitive('string') },
      { name: 'ts_ms', schema: optionalInt64 },
      { name: 'ts_us', schema: optionalInt64 },
      { name: 'ts_ns', schema: optionalInt64 },
    ],
    { name, version: 2 },
  );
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
