import type { ConnectRecord, SinkRecord } from '../../api/index.js';
import { Tag } from './format.js';
import type { WireReader } from './reader.js';
import type { WireWriter } from './writer.js';

/** Kafka's `RecordBatch.NO_TIMESTAMP`, which Connect takes as null. */
const NO_TIMESTAMP = -1;

/** For Java's `Records.readSource`. */
export function writeRecord(out: WireWriter, record: ConnectRecord): void {
  const start = out.beginLength();
  out.topic(record.topic).value(null, record.partition);
  if (record.timestamp === null) out.int8(Tag.NULL);
  else out.int8(Tag.INT64).int64(record.timestamp);
  out.headers(record.headers);
  out.schemaAndValue(record.keySchema, record.key).schemaAndValue(record.valueSchema, record.value);
  out.endLength(start);
}

/** For Java's `Records.readSink`. */
export function writeSinkRecord(out: WireWriter, record: SinkRecord): void {
  const { origin } = record;
  out.topic(origin.topic).int32(origin.partition).int64(origin.offset);
  out.bool('isLogAppendTime' in origin);
  writeRecord(out, record);
}

/** Reads what Java's `Records.write` wrote. */
export function readRecord(reader: WireReader): ConnectRecord {
  reader.endOfLength();
  const topic = reader.topic();
  const partition = reader.value(null) as number | null;
  const timestamp = reader.int8() === Tag.NULL ? NO_TIMESTAMP : reader.safeInteger();
  const headers = reader.headers();
  const keySchema = reader.schema();
  const key = reader.value(keySchema);
  const valueSchema = reader.schema();
  const value = reader.value(valueSchema);
  return {
    topic,
    partition,
    timestamp: timestamp === NO_TIMESTAMP ? null : timestamp,
    keySchema,
    key,
    valueSchema,
    value,
    headers,
  };
}
