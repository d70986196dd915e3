import type { ConnectRecord, Header, SinkRecord } from '../../api/index.js';
import { Tag } from './format.js';
import type { WireReader } from './reader.js';
import type { WireWriter } from './writer.js';

const NO_HEADERS: readonly Header[] = [];

/** For Java's `Records.readSource`. */
export function writeRecord(out: WireWriter, record: ConnectRecord): void {
  const start = out.beginLength();
  out.topic(record.topic).value(null, record.partition);
  if (record.timestamp === null) out.int8(Tag.NULL);
  else out.int8(Tag.INT64).int64(record.timestamp);
  out.schemaAndValue(record.keySchema, record.key).schemaAndValue(record.valueSchema, record.value);
  for (const { key, schema, value } of record.headers) out.string(key).schemaAndValue(schema, value);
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
  const end = reader.endOfLength();
  const topic = reader.topic();
  const partition = reader.value(null) as number | null;
  const millis = reader.value(null);
  const keySchema = reader.schema();
  const key = reader.value(keySchema);
  const valueSchema = reader.schema();
  const value = reader.value(valueSchema);
  const headers = reader.position < end ? readHeaders(reader, end) : NO_HEADERS;
  return {
    topic,
    partition,
    timestamp: millis === null ? null : Number(millis),
    keySchema,
    key,
    valueSchema,
    value,
    headers,
  };
}

function readHeaders(reader: WireReader, end: number): Header[] {
  const headers: Header[] = [];
  while (reader.position < end) {
    const key = reader.string();
    const schema = reader.schema();
    headers.push({ key, schema, value: reader.value(schema) });
  }
  return headers;
}
