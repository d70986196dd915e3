import type { RecordOrigin, SinkRecord } from '../../api/index.js';

const MAX_BYTES = 8 * 1024 * 1024;
/** What a record's objects are taken to cost beyond its bytes. */
const RECORD_BYTES = 400;
const HEADER_BYTES = 100;

type ReadBytes = {
  readonly key?: Uint8Array | null;
  readonly value?: Uint8Array | null;
  readonly headers?: readonly { readonly key: string; readonly value: Uint8Array | null }[];
};

interface Put {
  readonly origins: readonly RecordOrigin[];
  readonly bytes: number;
  /** Made when a record is first looked for, which for most puts is never. */
  byPlace?: Map<string, RecordOrigin>;
}

const placeOf = ({ topic, partition, offset }: RecordOrigin): string => `${topic} ${partition} ${offset}`;

/** The latest records as they were read, for the dead letters of a task that names a record only by its place. */
export class RecentRecords {
  private readonly puts: Put[] = [];
  private bytes = 0;

  add(records: readonly SinkRecord[]): void {
    if (records.length === 0) return;
    const origins = records.map(({ origin }) => origin);
    let bytes = 0;
    for (const { key, value, headers = [] } of origins as ReadBytes[]) {
      bytes += RECORD_BYTES + (key?.length ?? 0) + (value?.length ?? 0);
      for (const header of headers) bytes += HEADER_BYTES + header.key.length + (header.value?.length ?? 0);
    }
    this.puts.push({ origins, bytes });
    this.bytes += bytes;
    while (this.bytes > MAX_BYTES && this.puts.length > 1) this.bytes -= (this.puts.shift() as Put).bytes;
  }

  /** Gives back the bare place if the record is too old. The worker then reads it from Kafka again. */
  find(place: RecordOrigin): RecordOrigin {
    for (const put of this.puts.toReversed()) {
      put.byPlace ??= new Map(put.origins.map((origin) => [placeOf(origin), origin]));
      const found = put.byPlace.get(placeOf(place));
      if (found) return found;
    }
    return place;
  }
}
