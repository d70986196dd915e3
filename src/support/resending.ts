// What the sources that send rows again have in common.
import type { RequestedSnapshot, RequestedTable, RowKey } from '../api/index.js';
import { commonError } from './error-codes.js';

/** A snapshot that went well is listed for this long, so that whoever waits for it sees its end. */
const KEPT_FOR_MS = 600_000;
/** The outcomes are part of every offset. */
const MAX_ENDED_SNAPSHOTS = 10;
const MAX_ERROR_LENGTH = 500;
const MAX_LISTED_TABLES = 20;
/** The snapshots that are waiting are part of every offset, which must stay far below the size of a Kafka message. */
const MAX_STATE_BYTES = 400 * 1024;

/** One table of a snapshot, in a form that offsets store. */
export interface SnapshotEntry extends RequestedTable {
  readonly id: string;
  readonly requestedAt: string;
  readonly endedAt?: string;
  readonly isFiltered?: boolean;
}

/** In place of the table of a signal that named none. */
export const NO_TABLE = '';

function stateOf(tables: readonly RequestedTable[]): RequestedSnapshot['state'] {
  const has = (state: RequestedTable['state']): boolean => tables.some((table) => table.state === state);
  if (has('waiting') || has('reading')) return 'running';
  return has('failed') ? 'failed' : has('cancelled') ? 'cancelled' : 'finished';
}

/** The oldest first. */
export function groupSnapshots(entries: readonly SnapshotEntry[]): RequestedSnapshot[] {
  const byId = new Map<string, SnapshotEntry[]>();
  for (const entry of entries) if (!byId.get(entry.id)?.push(entry)) byId.set(entry.id, [entry]);
  const snapshots = [...byId].map(([id, members]): RequestedSnapshot => {
    const state = stateOf(members);
    const ends = members.map(({ endedAt }) => endedAt ?? '').sort();
    return {
      id,
      state,
      requestedAt: members[0]?.requestedAt ?? '',
      endedAt: state === 'running' ? null : (ends.at(-1) ?? null),
      tables: members.map(({ table, state, rowsDone, estimatedRows, error }) => ({
        table,
        state,
        rowsDone,
        estimatedRows,
        ...(error !== undefined && { error }),
      })),
    };
  });
  return snapshots.sort((one, other) => one.requestedAt.localeCompare(other.requestedAt));
}

/** Joins the lists of a connector's tasks, which each have some of the tables. */
export function mergeSnapshots(snapshots: readonly RequestedSnapshot[]): RequestedSnapshot[] {
  return groupSnapshots(
    snapshots.flatMap(({ id, requestedAt, endedAt, tables }) =>
      tables.map((table) => ({ ...table, id, requestedAt, endedAt: endedAt ?? undefined })),
    ),
  );
}

/** Adds a table's outcome. One that has been read makes good the earlier failures to read as much of it. */
export function withOutcome(ended: readonly SnapshotEntry[], outcome: SnapshotEntry): SnapshotEntry[] {
  const isMadeGood = ({ state, table, isFiltered }: SnapshotEntry): boolean =>
    outcome.state === 'finished' &&
    state === 'failed' &&
    (table === NO_TABLE || (table === outcome.table && (isFiltered === true || !outcome.isFiltered)));
  const error = outcome.error?.slice(0, MAX_ERROR_LENGTH);
  return [...ended.filter((entry) => !isMadeGood(entry)), { ...outcome, error, endedAt: new Date().toISOString() }];
}

/** The outcomes that are still worth storing. A failure stays until it is made good or dismissed. */
export function outcomesToKeep(ended: readonly SnapshotEntry[], runningIds: ReadonlySet<string>): SnapshotEntry[] {
  const longAgo = new Date(Date.now() - KEPT_FOR_MS).toISOString();
  const idsOf = (entries: readonly SnapshotEntry[]): string[] =>
    [...new Set(entries.map(({ id }) => id))].slice(-MAX_ENDED_SNAPSHOTS);
  const recent = new Set(idsOf(ended.filter(({ endedAt = '' }) => endedAt > longAgo)));
  const failed = new Set(idsOf(ended.filter(({ state }) => state === 'failed')));
  return ended.filter(
    ({ id, state }) => runningIds.has(id) || recent.has(id) || (state === 'failed' && failed.has(id)),
  );
}

/** Refuses a request if an offset could not hold `state`, which is all that would be stored of the snapshots with it. */
export function requireRoomInOffset(state: unknown): void {
  if (Buffer.byteLength(JSON.stringify(state)) <= MAX_STATE_BYTES) return;
  throw commonError.INVALID_SNAPSHOT('too many tables or conditions would be waiting. Ask for fewer at a time');
}

/** The `schema.table` names that a user means. The schema may be left out where that is clear. */
export function resolveTables(given: readonly string[], known: readonly string[]): string[] {
  const resolved = given.map((text) => {
    const name = known.includes(text) ? text : text.replace(/["`]/g, '');
    if (known.includes(name)) return name;
    const [only, ...others] = known.filter((each) => each.endsWith(`.${name}`));
    if (only !== undefined && others.length === 0) return only;
    if (only !== undefined) {
      throw commonError.INVALID_SNAPSHOT(`${text} may be any of ${[only, ...others].join(', ')}. Add its schema.`);
    }
    const more = known.length > MAX_LISTED_TABLES ? ` and ${known.length - MAX_LISTED_TABLES} more` : '';
    const listed = `${known.slice(0, MAX_LISTED_TABLES).join(', ') || 'none'}${more}`;
    throw commonError.INVALID_SNAPSHOT(`The connector reads no table ${text}. It reads ${listed}.`);
  });
  return [...new Set(resolved)];
}

/** The same for keys that some database may take for equal, as by ignoring case, accents, padding or a scale. */
export function looseKey(key: RowKey): string {
  const loose = (text: string): string =>
    text
      .normalize('NFKD')
      .replace(/[\p{M} ]|\+00$/gu, '')
      .replace(/(\.\d*[1-9])0+$|\.0+$/, '$1')
      .toUpperCase();
  return JSON.stringify(key.map((text) => text && loose(text)));
}
