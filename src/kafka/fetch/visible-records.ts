import { Attribute, decodeHeaders, NO_HEADERS, type RecordHeader } from '../records/batch-format.js';
import { readBatches, type StoredBatch } from '../records/batch-reader.js';
import type { FetchedPartition } from './fetch-request.js';

const ABORT_MARKER = 0;

export interface FetchedRecord {
  readonly topic: string;
  readonly partition: number;
  readonly offset: bigint;
  readonly timestamp: number;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  /** Consecutive records with equal headers share the array. */
  readonly headers: readonly RecordHeader[];
}

function endsAbortedTransaction(marker: StoredBatch): boolean {
  return marker.records()[0]?.key?.readInt16BE(2) === ABORT_MARKER;
}

/**
 * For each fetched batch, the records from `from` on that a consumer should see, and the offset to fetch next. That
 * offset moves past transaction markers, aborted records and what compaction removed.
 */
export function* visibleRecords(
  { topic, partition, aborted, batches }: FetchedPartition,
  from: bigint,
): Generator<{ records: FetchedRecord[]; next: bigint }> {
  const upcoming = aborted.toSorted((a, b) => Number(b.firstOffset - a.firstOffset));
  const aborting = new Set<bigint>();
  let [encoded, decoded] = [NO_HEADERS, [] as RecordHeader[]];
  for (const batch of readBatches(batches)) {
    for (let last = upcoming.at(-1); last && last.firstOffset <= batch.lastOffset; last = upcoming.at(-1)) {
      aborting.add(last.producerId);
      upcoming.pop();
    }
    const records: FetchedRecord[] = [];
    if (batch.has(Attribute.CONTROL)) {
      if (endsAbortedTransaction(batch)) aborting.delete(batch.producerId);
    } else if (!(batch.has(Attribute.TRANSACTIONAL) && aborting.has(batch.producerId))) {
      for (const { offsetDelta, timestamp, key, value, headers } of batch.records()) {
        const offset = batch.baseOffset + BigInt(offsetDelta);
        if (!headers.equals(encoded)) [encoded, decoded] = [headers, decodeHeaders(headers)];
        if (offset >= from) records.push({ topic, partition, offset, timestamp, key, value, headers: decoded });
      }
    }
    if (batch.lastOffset >= from) yield { records, next: batch.lastOffset + 1n };
  }
}
