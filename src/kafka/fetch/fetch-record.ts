import type { KafkaClient } from '../client/client.js';
import { type Position, partitionName } from '../protocol/addresses.js';
import { kafkaError } from '../protocol/error-codes.js';
import { type FetchedBatch, Fetcher } from './fetcher.js';
import type { FetchedRecord } from './visible-records.js';

/** Reads the one record at an offset that has been read before. */
export async function fetchRecord(
  client: KafkaClient,
  { topic, partition, offset }: Position,
  signal: AbortSignal,
): Promise<FetchedRecord> {
  const passed = kafkaError.KAFKA_OFFSET_MISSING(
    `Kafka no longer has the record at offset ${offset} of ${partitionName({ topic, partition })}.`,
  );
  let found: FetchedRecord | undefined;
  const onReply = (batches: Iterable<FetchedBatch>): void => {
    for (const { records, next } of batches) {
      found = records.find((record) => record.offset === offset);
      // An error of its reader ends a fetcher.
      if (next.offset > offset) throw passed;
    }
  };
  const fetcher = new Fetcher(client, [{ topic, partition, offset }], {
    isolation: 'read_uncommitted',
    reset: 'none',
    onReply,
  });
  return fetcher.run(signal).catch((error: unknown) => found ?? Promise.reject(error));
}
