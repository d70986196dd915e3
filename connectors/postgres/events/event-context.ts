import { randomUUID } from 'node:crypto';
import {
  type ConnectRecord,
  type Header,
  type OffsetMap,
  PlainStruct,
  type Struct,
  schemas,
  type Value,
} from 'penstock/api';
import { javaHashMapOrder } from '#src/java/index.js';
import { topicName } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import type { Lsn } from '../protocol/lsn.js';
import type { Begin } from '../protocol/pgoutput.js';
import { INT64, namedStruct, OPTIONAL_INT64, STRING } from '../types/codec.js';
import { plainRecord } from './batch.js';
import { TRANSACTION_SCHEMA } from './envelope.js';

const KEY = namedStruct('io.debezium.connector.common.TransactionMetadataKey', { id: STRING });
const COLLECTION = namedStruct('event.collection', { data_collection: STRING, event_count: INT64 }, { optional: true });
const VALUE = namedStruct('io.debezium.connector.common.TransactionMetadataValue', {
  status: STRING,
  id: STRING,
  event_count: OPTIONAL_INT64,
  data_collections: schemas.array(COLLECTION, { optional: true }),
  ts_ms: INT64,
});

/** Counts the events of the open transaction, for `provide.transaction.metadata`. */
class TransactionMetadata {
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

/** What all the events of one run of a task share. */
export class EventContext {
  readonly headers: readonly Header[];
  readonly transaction: TransactionMetadata | null;
  /** The worker's time, as of the last `readClock`. */
  micros = 0;

  constructor(
    readonly settings: PostgresSettings,
    taskId: number,
  ) {
    this.transaction = settings['provide.transaction.metadata'] ? new TransactionMetadata(settings) : null;
    const context = {
      connectorLogicalName: settings['topic.prefix'],
      taskId: String(taskId),
      connectorName: 'postgresql',
      runId: randomUUID(),
    };

    this.headers = settings['extended.headers.enabled']
      ? Object.entries(context).map(([name, value]) => ({ key: `__debezium.context.${name}`, schema: STRING, value }))
      : [];
  }

  /** Called once for each batch. */
  readClock(): void {
    this.micros = Date.now() * 1000;
  }
}
