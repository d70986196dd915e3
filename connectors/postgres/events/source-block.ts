import { LazyStruct, type StructSchema, type Value, type ValueSink } from 'penstock/api';
import { DEBEZIUM_VERSION } from '#src/support/versions.js';
import type { TableName } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import type { Lsn } from '../protocol/lsn.js';
import { INT64, namedStruct, OPTIONAL_INT64, OPTIONAL_STRING, STRING, semantic } from '../types/codec.js';
import { ConstantFields } from './constant-fields.js';
import { TimeDigits, writeDigits } from './digits.js';

export type SnapshotMarker =
  'incremental' | 'true' | 'first' | 'first_in_data_collection' | 'last_in_data_collection' | 'last';

/** What the events of one transaction, or of one table's scan, have in common. */
export interface SourceInfo {
  readonly micros: number;
  readonly xid: number | bigint | null;
  readonly previousCommit: Lsn | null;
  readonly xmin?: number | null;
  readonly origin: { readonly name: string; readonly lsn: Lsn } | null;
}

const MARKERS = 'true,first,first_in_data_collection,last_in_data_collection,last,false,incremental';

const FIELDS = {
  version: STRING,
  connector: STRING,
  name: STRING,
  ts_ms: INT64,
  snapshot: { ...semantic('string', 'data.Enum', { allowed: MARKERS }), optional: true, defaultValue: 'false' },
  db: STRING,
  sequence: OPTIONAL_STRING,
  ts_us: OPTIONAL_INT64,
  ts_ns: OPTIONAL_INT64,
  schema: STRING,
  table: STRING,
  txId: OPTIONAL_INT64,
  lsn: OPTIONAL_INT64,
  xmin: OPTIONAL_INT64,
  origin: OPTIONAL_STRING,
  origin_lsn: OPTIONAL_INT64,
};

type FieldName = keyof typeof FIELDS;
const NAMES = Object.keys(FIELDS) as FieldName[];
const SAME_IN_A_TRANSACTION = (['ts_ms', 'ts_us', 'ts_ns', 'txId'] as const).map((name) => NAMES.indexOf(name));

export const SOURCE_SCHEMA = namedStruct('io.debezium.connector.postgresql.Source', FIELDS);

/** The part of the source block that is the same for all events of a table. */
export class SourceTemplate {
  readonly hasLsn: boolean;
  readonly values: readonly Value[];
  readonly constants: ConstantFields<SourceInfo>;

  constructor(settings: PostgresSettings, table: TableName, snapshot: SnapshotMarker | null) {
    const constants: Partial<Record<FieldName, Value>> = {
      version: DEBEZIUM_VERSION,
      connector: 'postgresql',
      name: settings['topic.prefix'],
      // Debezium leaves a null here, which reads as the schema's default only if the converter replaces nulls.
      snapshot: snapshot ?? 'false',
      db: settings['database.dbname'],
      schema: table.schema,
      table: table.name,
      xmin: null,
      origin: null,
      origin_lsn: null,
      ...(snapshot === 'incremental' && { lsn: null }),
    };
    this.hasLsn = !('lsn' in constants);
    this.values = NAMES.map((name) => constants[name] ?? null);
    const always = NAMES.flatMap((name, index) => (name in constants ? [index] : []));
    this.constants = new ConstantFields(always, SAME_IN_A_TRANSACTION);
  }
}

const commitTime = new TimeDigits();
const sequence = Buffer.alloc(64, '[');
let sequenceCommit: Lsn | null | undefined;
let sequenceHeadEnd = 0;
const QUOTE = 0x22;

/** `["<previous commit>","<lsn>"]`. The first half is kept from one event to the next. */
function emitSequence(previousCommit: Lsn | null, lsn: Lsn, sink: ValueSink): void {
  if (previousCommit !== sequenceCommit) {
    sequenceCommit = previousCommit;
    if (previousCommit === null) {
      sequenceHeadEnd = 1 + sequence.write('null', 1);
    } else {
      sequence[1] = QUOTE;
      sequenceHeadEnd = writeDigits(sequence, 2, previousCommit);
      sequence[sequenceHeadEnd++] = QUOTE;
    }
    sequence[sequenceHeadEnd++] = 0x2c; // ,
    sequence[sequenceHeadEnd++] = QUOTE;
  }
  const end = writeDigits(sequence, sequenceHeadEnd, lsn);
  sequence[end] = QUOTE;
  sequence[end + 1] = 0x5d; // ]
  sink.utf8(sequence, 0, end + 2);
}

function emitInt64(value: number | bigint | null, sink: ValueSink): void {
  if (typeof value === 'number') sink.integer(value);
  else sink.value(value);
}

export class SourceBlock extends LazyStruct {
  readonly constantFields: ReadonlySet<number> | null;

  constructor(
    private readonly template: SourceTemplate,
    private readonly sourceInfo: SourceInfo,
    readonly lsn: Lsn,
  ) {
    super();
    this.constantFields = sourceInfo.origin || sourceInfo.xmin ? null : template.constants.next(sourceInfo);
  }

  get schema(): StructSchema {
    return SOURCE_SCHEMA;
  }

  emit(index: number, sink: ValueSink): void {
    const { sourceInfo } = this;
    switch (NAMES[index]) {
      case 'ts_ms':
        commitTime.emit(sourceInfo.micros, 'ms', sink);
        break;
      case 'sequence':
        emitSequence(sourceInfo.previousCommit, this.lsn, sink);
        break;
      case 'ts_us':
        commitTime.emit(sourceInfo.micros, 'us', sink);
        break;
      case 'ts_ns':
        commitTime.emit(sourceInfo.micros, 'ns', sink);
        break;
      case 'txId':
        emitInt64(sourceInfo.xid, sink);
        break;
      case 'lsn':
        emitInt64(this.template.hasLsn ? this.lsn : null, sink);
        break;
      case 'xmin':
        emitInt64(sourceInfo.xmin ?? null, sink);
        break;
      case 'origin':
        sink.value(sourceInfo.origin?.name ?? null);
        break;
      case 'origin_lsn':
        emitInt64(sourceInfo.origin?.lsn ?? null, sink);
        break;
      default:
        sink.value(this.template.values[index] ?? null);
    }
  }
}
