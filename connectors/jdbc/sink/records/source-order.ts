// Partitions are read in no common order, and an at-least-once source repeats records. A change event says enough of
// itself to put it back in its place.
import { Float, type Value } from 'penstock/api';
import { member, type RowEvent } from './events.js';

/** When the source sent an event, in microseconds, and then its position in the database's log, which breaks ties. */
export type SendOrder = readonly [sentAt: number, logPosition: number];

/** Later than any event. */
export const UNKNOWN_ORDER: SendOrder = [Number.MAX_SAFE_INTEGER, 0];

function numberAt(parent: Value, name: string): number | null {
  const value = member(parent, name);
  if (value instanceof Float) return value.value;
  return typeof value === 'number' || typeof value === 'bigint' ? Number(value) : null;
}

/** In milliseconds, by the database. For a snapshot's row, it is the time of the snapshot. */
export const commitTimeOf = ({ envelope }: RowEvent): number => numberAt(member(envelope, 'source'), 'ts_ms') ?? 0;

export function sendOrderOf(event: RowEvent): SendOrder {
  const { envelope, record } = event;
  const source = member(envelope, 'source');
  const sentMs = numberAt(envelope, 'ts_ms') ?? (commitTimeOf(event) || (record.timestamp ?? 0));
  return [numberAt(envelope, 'ts_us') ?? 1000 * sentMs, numberAt(source, 'lsn') ?? numberAt(source, 'pos') ?? 0];
}

/** Negative if `one` is earlier, and 0 if the two cannot be told apart. */
export const compareOrders = (one: readonly [number, number], other: readonly [number, number]): number =>
  one[0] - other[0] || one[1] - other[1];

/** The LSNs of the commit before a change and of the change itself, which give the order of commits. */
export type Sequence = readonly [previousCommit: number, lsn: number];

const SEQUENCE = /^\[(?:null|"(\d+)"),"(\d+)"\]$/;

/** Null for a snapshot's row, and for a source other than Postgres. */
export function sequenceOf({ envelope }: RowEvent): Sequence | null {
  if (member(envelope, 'op') === 'r') return null;
  const match = SEQUENCE.exec(String(member(member(envelope, 'source'), 'sequence')));
  return match && [Number(match[1] ?? 0), Number(match[2])];
}

/** Changes each time that the source's task starts. Without the header, each record counts as a run of its own. */
export function runIdOf(event: RowEvent): string {
  const header = event.record.headers.find(({ key }) => key === '__debezium.context.runId');
  return String(header?.value ?? sendOrderOf(event)[0]);
}
