import { readBatches, type StoredBatch } from '../records/batch-reader.js';
import { decodeHeaders, type RecordHeader } from '../records/headers.js';
import { Attribute } from '../records/layout.js';
import type { FetchedPartition } from './fetch-request.js';

const ABORT_MARKER = 0;

export interface FetchedRecord {
  readonly partition: number;
  readonly offset: bigint;
  readonly timestamp: number;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly headers: readonly RecordHeader[];
}

function endsAbortedTransaction(marker: StoredBatch): boolean {
  return marker.records()[0]?.key?.readInt16BE(2) === ABORT_MARKER;
}

/**
 * For each fetched batch, the records from `from` on that a consumer should see, and where to fetch next. That moves
 * on past markers, aborted records and what compaction removed.
 */
export function* visibleRecords(
  { partition, aborted, batches }: FetchedPartition,
  from: bigint,
): Generator<{ records: FetchedRecord[]; next: bigint }> {
  const upcoming = aborted.toSorted((a, b) => Number(b.firstOffset - a.firstOffset));
  const aborting = new Set<bigint>();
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
        if (offset >= from) records.push({ partition, offset, timestamp, key, value, headers: decodeHeaders(headers) });
      }
    }
    if (batch.lastOffset >= from) yield { records, next: batch.lastOffset + 1n };
  }
}
