import { type ConnectRecord, type OffsetMap, PlainStruct, type Struct, schemas, type Value } from 'penstock/api';
import { javaHashMapOrder } from '#src/java/index.js';
import { topicName } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import type { Lsn } from '../protocol/lsn.js';
import type { Begin } from '../protocol/pgoutput.js';
import { plainRecord } from './batch.js';
import { TRANSACTION_SCHEMA } from './envelope.js';

const string = schemas.primitive('string');
const int64 = schemas.primitive('int64');

const KEY = schemas.struct([{ name: 'id', schema: string }], {
  name: 'io.debezium.connector.common.TransactionMetadataKey',
  version: 1,
});

const COLLECTION = schemas.struct(
  [
    { name: 'data_collection', schema: string },
    { name: 'event_count', schema: int64 },
  ],
  { optional: true, name: 'event.collection', version: 1 },
);

const VALUE = schemas.struct(
  [
    { name: 'status', schema: string },
    { name: 'id', schema: string },
    { name: 'event_count', schema: schemas.primitive('int64', { optional: true }) },
    { name: 'data_collections', schema: schemas.array(COLLECTION, { optional: true }) },
    { name: 'ts_ms', schema: int64 },
  ],
  { name: 'io.debezium.connector.common.TransactionMetadataValue', version: 1 },
);

/** Counts the events of the open transaction, for `provide.transaction.metadata`. */
export class TransactionMetadata {
  private readonly topic: string;
  private readonly counts = new Map<string, bigint>();
  private total = 0n;
  private open: Begin | null = null;

  constructor(settings: PostgresSettings) {
    this.topic = topicName(settings, settings['topic.prefix'], settings['topic.transaction']);
  }

  begin(begin: Begin, lsn: Lsn): ConnectRecord {
    this.open = begin;
    this.total = 0n;
    this.counts.clear();
    return this.record('BEGIN', lsn, null, null);
  }

  /** Counts an event, and returns its `transaction` block. Null between transactions. */
  count(collection: string, lsn: Lsn): Struct | null {
    if (!this.open) return null;
    const order = (this.counts.get(collection) ?? 0n) + 1n;
    this.counts.set(collection, order);
    return new PlainStruct(TRANSACTION_SCHEMA, [this.idAt(lsn), ++this.total, order]);
  }

  end(lsn: Lsn): ConnectRecord {
    const collections = javaHashMapOrder([...this.counts.keys()]).map(
      (name) => new PlainStruct(COLLECTION, [name, this.counts.get(name) ?? 0n]),
    );
    const record = this.record('END', lsn, this.total, collections);
    this.open = null;
    return record;
  }

  /** What Debezium needs in an offset to go on counting. Penstock counts the transaction again instead. */
  offsetMembers(): OffsetMap {
    if (!this.open) return {};
    const counts = [...this.counts].map(([name, count]) => [`transaction_data_collection_order_${name}`, count]);
    return { transaction_id: String(this.open.xid), ...Object.fromEntries(counts) };
  }

  private idAt(lsn: Lsn): string {
    return `${this.open?.xid}:${lsn}`;
  }

  private record(status: string, lsn: Lsn, total: Value, collections: Value): ConnectRecord {
    const id = this.idAt(lsn);
    const millis = BigInt(Math.floor((this.open?.micros ?? 0) / 1000));
    const value = new PlainStruct(VALUE, [status, id, total, collections, millis]);
    return plainRecord(this.topic, new PlainStruct(KEY, [id]), value);
  }
}
