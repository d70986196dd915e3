import type { ConnectRecord, OffsetMap, Struct } from 'penstock/api';

/** A batch ends at either limit, so that its records are garbage-collected in the young generation. */
export const BATCH_BYTES = 128 * 1024;
export const BATCH_RECORDS = 1024;

/** What one poll of the snapshot or of the stream gives. */
export interface TaskBatch {
  readonly records: readonly ConnectRecord[];
  readonly offset: OffsetMap | null;
  readonly storeNow: boolean;
  readonly endsTransaction?: boolean;
}

const NO_HEADERS = [] as const;

/** A record that is not about a table, and so has no headers. */
export function plainRecord(topic: string, key: Struct, value: Struct, partition: number | null = null): ConnectRecord {
  return {
    topic,
    partition,
    timestamp: null,
    keySchema: key.schema,
    key,
    valueSchema: value.schema,
    value,
    headers: NO_HEADERS,
  };
}
