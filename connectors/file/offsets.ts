import { ConnectError, type OffsetMap, type SourceOffset } from 'penstock/api';

export function partitionOf(file: string): OffsetMap {
  return { filename: file };
}

export function offsetAt(file: string, position: number): SourceOffset {
  return { partition: partitionOf(file), offset: { position: BigInt(position) } };
}

export function positionOf(offset: OffsetMap): number {
  const { position } = offset;
  if (typeof position === 'bigint' && position >= 0n) return Number(position);
  throw new ConnectError('An offset of a file must be {"position":n}, where n is a whole number of bytes, 0 or more');
}

/** Any partition may be removed, so that a mistaken one can be cleared away. */
export function checkOffsets(offsets: readonly SourceOffset[]): void {
  for (const { partition, offset } of offsets) {
    if (offset === null) continue;
    if (typeof partition.filename !== 'string') {
      throw new ConnectError(
        'A partition of a file must be {"filename":"…"}, with the path as the file setting has it',
      );
    }
    positionOf(offset);
  }
}
