import { Attribute, decodeHeaders, NO_HEADERS, type RecordHeader } from '../records/batch-format.js';
import { readBatches, type StoredBatch } from '../records/batch-reader.js';
import type { FetchedPartition } from './fetch-request.js';

/** In the order of their numbers in a control record's key. */
const MARKERS = ['abort', 'commit'] as const;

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

/** How the records of a batch that belongs to a transaction are settled. */
export interface TransactionPart {
  readonly producerId: bigint;
  /** Set on the marker that ends the transaction, which has no records. */
  readonly outcome: 'commit' | 'abort' | null;
}

interface VisibleRecords {
  readonly records: FetchedRecord[];
  readonly next: bigint;
  readonly leaderEpoch: number | undefined;
  readonly transaction: TransactionPart | null;
  /** The bytes that were decompressed for these records. */
  readonly size: number;
}

function outcomeOf(marker: StoredBatch, maxBytes: number): TransactionPart['outcome'] {
  const [part] = marker.parts(maxBytes);
  return MARKERS[part?.records[0]?.key?.readInt16BE(2) ?? -1] ?? null;
}

/**
 * For each fetched batch, the records from `from` on that a consumer should see, and the offset to fetch next. That
 * offset moves past transaction markers, aborted records and what compaction removed.
 */
export function* visibleRecords(
  { topic, partition, aborted, batches }: Pick<FetchedPartition, 'topic' | 'partition' | 'aborted' | 'batches'>,
  from: bigint,
  maxBatchBytes: number,
): Generator<VisibleRecords> {
  const upcoming = aborted.toSorted((a, b) => Number(b.firstOffset - a.firstOffset));
  const aborting = new Set<bigint>();
  let [encoded, decoded] = [NO_HEADERS, [] as RecordHeader[]];
  for (const batch of readBatches(batches)) {
    const { producerId, leaderEpoch, lastOffset } = batch;
    for (let last = upcoming.at(-1); last && last.firstOffset <= lastOffset; last = upcoming.at(-1)) {
      aborting.add(last.producerId);
      upcoming.pop();
    }
    const outcome = batch.has(Attribute.CONTROL) ? outcomeOf(batch, maxBatchBytes) : null;
    if (outcome === 'abort') aborting.delete(producerId);
    if (lastOffset < from) continue;
    const transaction = batch.has(Attribute.TRANSACTIONAL) ? { producerId, outcome } : null;
    if (batch.has(Attribute.CONTROL) || (transaction && aborting.has(producerId))) {
      yield { records: [], next: lastOffset + 1n, leaderEpoch, transaction, size: 0 };
      continue;
    }
    for (const { records: stored, size, isLast } of batch.parts(maxBatchBytes)) {
      const records: FetchedRecord[] = [];
      for (const { offsetDelta, timestamp, key, value, headers } of stored) {
        const offset = batch.baseOffset + BigInt(offsetDelta);
        if (!headers.equals(encoded)) [encoded, decoded] = [headers, decodeHeaders(headers)];
        if (offset >= from) records.push({ topic, partition, offset, timestamp, key, value, headers: decoded });
      }
      const last = isLast ? lastOffset : records.at(-1)?.offset;
      if (last !== undefined) yield { records, next: last + 1n, leaderEpoch, transaction, size };
    }
  }
}
