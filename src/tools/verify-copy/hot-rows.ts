// A row that is written all the time is never at rest on both sides, since its copy is always some versions behind.
import type { CopyContext } from './comparison.js';

/** The connectors catch up between two watches. A row that has agreed in none of this many is not watched again. */
export const MAX_WATCHES = 3;
/** A watch lasts this long on top of twice the connectors' lag, and for at least so many lookups. */
const MIN_WATCH_MS = 1000;
const MIN_LOOKUPS = 20;
/** The copy gets the versions in their order, so the first ones are those that it can be seen to reach. */
const MAX_VERSIONS = 500;

export interface WatchedRow {
  watches: number;
  /** What was wrong in the same way at every lookup of every watch. Null before the first. */
  lastingMismatches: string[] | null;
}

/** A row's digest on each side, which is empty if the side lacks it. */
export interface RowStates<Row> {
  readonly suspect: Row;
  readonly inSource: string;
  readonly inCopy: string;
}

/**
 * Looks the rows up on both sides without a pause, until the copy of each equals a version that the source had meanwhile.
 * Resolves to the last readings of those for which that did not happen.
 */
export async function watchHotRows<Row extends WatchedRow, Reading extends RowStates<Row>>(
  rows: readonly Row[],
  lookUp: (rows: readonly Row[]) => Promise<readonly Reading[]>,
  mismatchesIn: (reading: Reading) => string[],
  { lagMs, signal }: Pick<CopyContext, 'lagMs' | 'signal'>,
): Promise<readonly Reading[]> {
  const deadline = performance.now() + MIN_WATCH_MS + 2 * lagMs;
  const versions = new Map(rows.map((row) => [row, new Set<string>()]));
  let watched = rows;
  let unmatched: Reading[] = [];
  for (const row of rows) row.watches++;
  for (let lookups = 0; watched.length > 0 && (lookups < MIN_LOOKUPS || performance.now() < deadline); lookups++) {
    signal.throwIfAborted();
    const readings = await lookUp(watched);
    unmatched = [];
    for (const reading of readings) {
      const { suspect, inSource, inCopy } = reading;
      const seen = versions.get(suspect) as Set<string>;
      if (seen.size < MAX_VERSIONS) seen.add(inSource);
      if (inCopy === inSource || seen.has(inCopy)) continue;
      const mismatches = mismatchesIn(reading);
      suspect.lastingMismatches = suspect.lastingMismatches?.filter((one) => mismatches.includes(one)) ?? mismatches;
      unmatched.push(reading);
    }
    watched = unmatched.map(({ suspect }) => suspect);
  }
  return unmatched;
}
