import type { OffsetMap, SourceOffset, StateEntry } from 'penstock/api';
import type { SnapshotEntry } from '#src/support/resending.js';
import { VersionedMember } from '#src/support/stored-state.js';
import { jdbcError } from '../../common/error-codes.js';
import type { ScanOrder } from '../scan/layout.js';
import type { KeysetPosition } from '../scan/scanner.js';

export const OWN_MEMBER = new VersionedMember('penstock');
/** Ends the `basis` of a table whose tracked column is text. */
export const TRACKED_AS_TEXT = 'as text';
const JVM_MEMBERS = ['timestamp', 'timestamp_nanos', 'incrementing'] as const;

/** A position in a scan, with the order that it belongs to. The position is ignored if the order has changed. */
export interface Bookmark {
  readonly order: string;
  readonly at: KeysetPosition;
}

const nameOf = (order: ScanOrder): string => order.terms.map(({ sql }) => sql).join();

export const bookmark = (order: ScanOrder, at: KeysetPosition): Bookmark => ({ order: nameOf(order), at });

export const positionIn = (order: ScanOrder, mark: Bookmark | undefined): KeysetPosition | null =>
  mark?.order === nameOf(order) ? mark.at : null;

/** Like `positionIn`, for the order of polls: the tracked column leads it, whatever becomes of the key. */
export const trackedPositionIn = (order: ScanOrder, mark: Bookmark): KeysetPosition =>
  positionIn(order, mark) ?? mark.at.slice(0, 1);

/** An unfinished first pass. */
export interface FirstPass {
  /** The pass reads only the rows whose tracked column is NULL, since polls read the others. */
  readonly nullsOnly?: boolean;
  readonly bookmark?: Bookmark;
  /** If the pass is split among tasks, the value of the first key column at which each slice but the first begins. */
  readonly cuts?: readonly string[];
}

/** A snapshot of the table that was asked for, and is not over. */
export interface SnapshotJob {
  readonly id: string;
  readonly requestedAt: string;
  readonly where: string | null;
  readonly rows: number;
  readonly bookmark?: Bookmark;
}

export interface StoredSnapshots {
  readonly jobs: readonly SnapshotJob[];
  readonly ended: readonly SnapshotEntry[];
}

/** What Penstock keeps in a table's offset, beside the JVM connectors' members. The names of its members are stored. */
export interface PollingProgress {
  /**
   * A random id, made when reading starts without an offset of Penstock's. Stored state from other epochs is deleted.
   */
  readonly epoch: string;
  /** The mode and the tracked columns. */
  readonly basis: string;
  readonly tracker: unknown;
  readonly pass: FirstPass | undefined;
  readonly reconciledAt: number | undefined;
  readonly snapshots?: StoredSnapshots | undefined;
}

const invalidOffset = (message: string): Error => jdbcError.JDBC_INVALID_OFFSET(message);

const fingerprint = (offset: OffsetMap): string => JVM_MEMBERS.map((name) => offset[name] ?? '').join();

export function writeOffset(members: OffsetMap, progress: PollingProgress): OffsetMap {
  const { name, version } = OWN_MEMBER;
  return { ...members, [name]: JSON.stringify({ version, beside: fingerprint(members), ...progress }) };
}

/** Null if the offset has no member of Penstock's, or if someone has edited the other members since. */
export function readProgress(offset: OffsetMap | null): PollingProgress | null {
  const parsed = OWN_MEMBER.readJson<PollingProgress & { beside?: unknown }>(offset);
  if (!offset || !parsed) return null;
  if (parsed.version !== OWN_MEMBER.version || typeof parsed.epoch !== 'string' || !parsed.tracker) {
    throw OWN_MEMBER.damaged();
  }
  return parsed.beside === fingerprint(offset) ? parsed : null;
}

export function integerMember(offset: OffsetMap | null, name: (typeof JVM_MEMBERS)[number]): bigint | null {
  const value = offset?.[name] ?? null;
  if (value === null || typeof value === 'bigint') return value;
  throw invalidOffset(`The member "${name}" of an offset must be an integer, but is ${JSON.stringify(value)}.`);
}

export function checkOffsets(offsets: readonly SourceOffset[]): void {
  for (const { partition, offset } of offsets) {
    if (offset === null) continue;
    if (typeof partition.table !== 'string' && partition.query !== 'query') {
      throw invalidOffset('A partition must be {"protocol":"1","table":"schema.table"} or {"query":"query"}.');
    }
    if (partition.slice !== undefined) continue;
    const [millis = null, nanos, id] = JVM_MEMBERS.map((name) => integerMember(offset, name));
    if (readProgress(offset) === null && millis === null && id === null) {
      throw invalidOffset('An offset needs "incrementing", "timestamp" (epoch milliseconds), or both.');
    }
    if (millis !== null && (millis < -62_135_596_800_000n || millis > 253_402_214_400_000n)) {
      throw invalidOffset('"timestamp" must be in epoch milliseconds, within the years 1 to 9999.');
    }
    if (nanos && (nanos < 0n || nanos > 999_999_999n)) {
      throw invalidOffset('"timestamp_nanos" is the fraction of a second, from 0 to 999999999.');
    }
  }
}

/** One table's share of the connector's stored state, and the changes to it that no batch has carried yet. */
export class PollingTableState {
  private readonly prefix: string;
  private readonly stored = new Map<string, Uint8Array>();
  private readonly changes = new Map<string, StateEntry['value']>();

  constructor(table: string, epoch: string, all: ReadonlyMap<string, Uint8Array>) {
    const ofTable = `${JSON.stringify(table)}/`;
    this.prefix = `${ofTable}${epoch}/`;
    for (const [key, value] of all) {
      if (key.startsWith(this.prefix)) this.stored.set(key.slice(this.prefix.length), value);
      else if (key.startsWith(ofTable)) this.changes.set(key, null);
    }
  }

  /** Hands over the stored entries named `kind/…`, by the rest of their names. */
  take(kind: string): [name: string, value: Buffer][] {
    const taken = [...this.stored].filter(([name]) => name.startsWith(`${kind}/`));
    for (const [name] of taken) this.stored.delete(name);
    return taken.map(([name, value]) => [name.slice(kind.length + 1), Buffer.from(value)]);
  }

  /** `value` is called later, and must give the entry as it is when the next batch is made. */
  set(kind: string, name: string | number | bigint, value: StateEntry['value']): void {
    this.changes.set(this.entry(kind, name, value).key, value);
  }

  /** An entry for a batch of its own, apart from the other changes. */
  entry(kind: string, name: string | number | bigint, value: StateEntry['value']): StateEntry {
    return { key: `${this.prefix}${kind}/${name}`, value };
  }

  drain(): StateEntry[] {
    // An entry that nothing took belongs to a feature that is now off, and would be stale by the time that is on again.
    for (const name of this.stored.keys()) this.changes.set(this.prefix + name, null);
    this.stored.clear();
    const entries = [...this.changes].map(([key, value]) => ({ key, value }));
    this.changes.clear();
    return entries;
  }
}
