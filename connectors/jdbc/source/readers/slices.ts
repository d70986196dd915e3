import type { OffsetMap, SourceTaskContext } from 'penstock/api';
import { isInteger } from '../../db/dialect.js';
import type { SelectLayout } from '../scan/layout.js';
import type { PolledTable } from '../scan/polled-table.js';
import type { TableScanner } from '../scan/scanner.js';
import { type Bookmark, OWN_MEMBER } from '../tracking/progress.js';

/** The offset of one slice of a split first pass. */
export interface SliceProgress {
  readonly epoch: string;
  readonly bookmark?: Bookmark;
  readonly done?: boolean;
}

export const slicePartition = ({ partitions }: PolledTable, slice: number): OffsetMap => ({
  ...partitions[0],
  slice: String(slice),
});

export const sliceOffset = (progress: SliceProgress): OffsetMap => ({
  [OWN_MEMBER.name]: JSON.stringify({ ...progress, version: OWN_MEMBER.version }),
});

export async function sliceProgress(
  polled: PolledTable,
  slice: number,
  epoch: string,
  context: SourceTaskContext,
): Promise<SliceProgress> {
  const offset = await context.storedOffset(slicePartition(polled, slice));
  // An offset without a version, which Penstock 0.1 wrote, has the first format.
  const progress = OWN_MEMBER.readJson<SliceProgress>(offset);
  return progress?.epoch === epoch ? progress : { epoch };
}

/**
 * Divides the range of the first key column evenly. Undefined if the column is not an integer, or has too few values.
 */
export async function planSliceBounds(scanner: TableScanner, slices: number): Promise<string[] | undefined> {
  const [key] = scanner.layout.key;
  if (!key || key.nullable || !isInteger(key.column) || slices < 2) return undefined;
  const [least, most] = await scanner.first(`MIN(${key.sql}), MAX(${key.sql})`, []);
  const width = (BigInt(most ?? 0) - BigInt(least ?? 0) + 1n) / BigInt(slices);
  if (width === 0n) return undefined;
  return Array.from({ length: slices - 1 }, (_, index) => String(BigInt(least ?? 0) + width * BigInt(index + 1)));
}

export function sliceConditions({ key: [key] }: SelectLayout, cuts: readonly string[], slice: number): string[] {
  const [from, to] = [cuts[slice - 1], cuts[slice]];
  return [from && `${key?.sql} >= ${BigInt(from)}`, to && `${key?.sql} < ${BigInt(to)}`].flatMap((sql) => sql || []);
}
