// Offsets cross as the JSON that Connect stores, so that a Java source's keys keep their bytes.
import type { ConnectorContext, OffsetMap, SourceOffset } from '../../api/index.js';
import { formatOffsetMap, parseOffset } from '../../storage/offset-codec.js';
import type { JavaSession } from '../host/session.js';
import type { WireReader } from '../wire/reader.js';

/** A Java source may have null for its partition. The contract's types do not, but the worker's storage takes it. */
const parsePartition = (json: string): OffsetMap => parseOffset(json) as OffsetMap;

export function readOffsets(reader: WireReader): SourceOffset[] {
  const offsets: SourceOffset[] = [];
  while (reader.hasMore) {
    const json = { partition: reader.string(), offset: reader.optionalString() };
    offsets.push({ partition: parsePartition(json.partition), offset: parseOffset(json.offset ?? 'null'), json });
  }
  return offsets;
}

export const offsetPairs = (offsets: readonly SourceOffset[]): string[][] =>
  offsets.map(({ partition, offset }) => [formatOffsetMap(partition), formatOffsetMap(offset)]);

export function serveStoredOffsets(session: JavaSession, context: ConnectorContext): void {
  session.serve('storedOffsets', async (reader) => {
    const partitions = reader.plain<string[]>().map(parsePartition);
    const offsets = await Promise.all(partitions.map((partition) => context.storedOffset(partition)));
    return (out) => out.plain(offsets.map(formatOffsetMap));
  });
}
