import type { KafkaRecord } from './topic-reader.js';

/** Numbers are kept as their digits, since a double cannot hold them all. */
export type Row = Readonly<Record<string, unknown>>;

/** A row that is there once, or with -1, one that a record without a key took away. */
export interface SignedRow {
  readonly row: Row;
  readonly sign: 1 | -1;
}

interface Envelope {
  readonly op: string;
  readonly before?: Row | null;
  readonly after?: Row | null;
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

const envelopes = new WeakMap<KafkaRecord, Envelope>();

function envelopeOf(record: KafkaRecord, json: string): Envelope {
  const quote = (token: string): string => (token.startsWith('"') ? token : `"${token}"`);
  const envelope = envelopes.get(record) ?? (JSON.parse(json.replace(STRING_OR_NUMBER, quote)) as Envelope);
  envelopes.set(record, envelope);
  return envelope;
}

function replayPartition(records: readonly KafkaRecord[]): SignedRow[] {
  const keyed = new Map<string, SignedRow>();
  let keyless: SignedRow[] = [];
  for (const record of records.filter(({ aborted }) => !aborted)) {
    const { key, value } = record;
    const { op, before, after }: Envelope = value === null ? { op: 'tombstone' } : envelopeOf(record, value);
    if (op === 't') {
      keyed.clear();
      keyless = [];
    } else if (key === null) {
      if (before) keyless.push({ row: before, sign: -1 });
      if (after) keyless.push({ row: after, sign: 1 });
    } else if (op === 'd' || op === 'tombstone') keyed.delete(key);
    else keyed.set(key, { row: after ?? {}, sign: 1 });
  }
  return [...keyed.values(), ...keyless];
}

/** What a consumer holds after it has applied each partition's committed records in order. */
export const replay = (partitions: readonly (readonly KafkaRecord[])[]): SignedRow[] =>
  partitions.flatMap(replayPartition);
