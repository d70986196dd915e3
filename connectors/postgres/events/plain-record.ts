import type { ConnectRecord, Struct } from 'penstock/api';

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
