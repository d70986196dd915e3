import { DAY_MS } from '#src/support/calendar.js';
import { isInteger, isTemporal } from '../../db/dialect.js';
import type { SelectLayout, SelectTerm } from '../scan/layout.js';
import type { JdbcRow } from '../scan/row.js';
import { parseTimestamp } from '../values/civil-time.js';
import { FINGERPRINT_LIMIT } from './row-set.js';

/** In microseconds. It is a day ago, and as much again for the zone of a local time. */
export const recentSince = (): number => 1000 * (Date.now() - 2 * DAY_MS);

export type Fingerprinter = (row: JdbcRow) => number;

const wrapped = (value: number): number => value - Math.floor(value / FINGERPRINT_LIMIT) * FINGERPRINT_LIMIT;

/** Whether the tracked and key columns say which row it is. */
export const hasIdentity = ({ key, id, pollOrder }: SelectLayout): boolean =>
  key.length > 0 || id !== null || pollOrder.unique;

/** Whether the fingerprint of a row with this tracked value has to cover all its values. */
export function needsWholeRow(layout: SelectLayout, trackedValue: string | null | undefined): boolean {
  const { time, roles } = layout;
  if (!time) return false;
  if (!hasIdentity(layout) || !isTemporal(time.column)) return true;
  // Two versions of a row can share a tick of a coarse clock, and the second can commit late.
  const isCoarse = roles.timestamps.some(({ scale }) => scale < 6);
  return isCoarse && Boolean(trackedValue) && parseTimestamp(trackedValue ?? '') > recentSince();
}

/** The values that a fingerprint is made of. The terms of the polls' order come first. */
export function fingerprintTerms(layout: SelectLayout, wholeRows: boolean): SelectTerm[] {
  const identity = [...layout.pollOrder.terms, ...(layout.time && !layout.pollOrder.unique ? layout.key : [])];
  return [...new Set([...identity, ...(wholeRows ? layout.stableTerms : [])])];
}

/** `selected` is the select list of the rows that it will be given. Fingerprints are stored, so they must not change. */
export function fingerprinter(
  layout: SelectLayout,
  wholeRows: boolean,
  selected: readonly SelectTerm[] = layout.selected,
): Fingerprinter {
  const terms = fingerprintTerms(layout, wholeRows);
  const cells = terms.map((term) => selected.indexOf(term));
  const [first, ...others] = cells as [number, ...number[]];
  const { column } = terms[0] as SelectTerm;
  const hashOf = (row: JdbcRow, of: readonly number[]): number => Math.floor(row.hash(of) / 32);
  if (isTemporal(column)) {
    // The time counts as a number, since its text changes with the column's precision.
    return (row) => wrapped(hashOf(row, others) + wrapped(row.timestamp(first)));
  }
  if (!isInteger(column) || others.length > 0) return (row) => hashOf(row, cells);
  // Ids stand for themselves, since a list of them takes far less room than one of hashes.
  return (row) => {
    const id = row.naturalNumber(first);
    return id < FINGERPRINT_LIMIT ? id : hashOf(row, cells);
  };
}
