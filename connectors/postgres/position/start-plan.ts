import type { ConnectError } from 'penstock/api';
import type { Scope } from '../config/scope.js';
import type { PostgresSettings } from '../config/settings.js';
import { postgresError } from '../errors/error-codes.js';
import { formatLsn, type Lsn, laterLsn } from '../protocol/lsn.js';
import type { ServerInfo } from '../server/catalog.js';
import type { Slot } from '../server/slot.js';
import type { TimelineSwitch } from '../server/timelines.js';
import { type PostgresOffset, TABLES_MEMBER } from './stored-offset.js';
import type { StreamStart } from './stream-position.js';

export interface StartPlan {
  readonly snapshot: boolean;
  /** Whether changes have been lost, so that the topics may hold rows which are gone. */
  readonly followsGap?: boolean;
  /** `new`: from a slot that is yet to be created. `now`: from the snapshot's position, in the existing slot. */
  readonly streamFrom: StreamStart | 'new' | 'now';
}

/** Whether the mode and the offset call for a snapshot, whatever has become of the slot. */
export function isSnapshotDue(settings: PostgresSettings, stored: PostgresOffset | null): boolean {
  const { reads, snapshotsAfterGap } = settings.snapshotPolicy;
  if (reads === 'never') return snapshotsAfterGap && stored?.snapshot === 'unfinished';
  return reads === 'always' || stored?.snapshot !== 'finished';
}

export function startingAt(lsn: Lsn): StreamStart {
  return { lsn, previousCommit: null, delivered: null };
}

export function trustsSlot(settings: PostgresSettings): boolean {
  const strategy = settings['offset.mismatch.strategy'];
  return strategy === 'trust_slot' || strategy === 'trust_greater_lsn';
}

/** Why the slot cannot give every change since the offset, or null if it can. */
function gapIn(slot: Slot | null, stored: PostgresOffset | null, { settings, log }: Scope): string | null {
  if (slot?.invalidated) return 'has been invalidated by the server (see max_slot_wal_keep_size)';
  if (!stored) return null;
  if (!slot) return 'does not exist';
  if (slot.confirmedLsn <= stored.limitLsn) return null;
  const ahead = `is at ${formatLsn(slot.confirmedLsn)}, past the stored offset ${formatLsn(stored.limitLsn)}`;
  // A slot that still holds the WAL of the offset cannot have been made after it.
  const mayBeAhead = stored.limitIsRow || settings['lsn.flush.mode'] === 'connector_and_driver';
  if (mayBeAhead && slot.restartLsn <= stored.limitLsn) return null;
  if (!trustsSlot(settings)) return `${ahead}: it was recreated, or something else has read it`;
  log.warn(`The replication slot ${settings['slot.name']} ${ahead}. Going on from there, by offset.mismatch.strategy.`);
  return null;
}

/**
 * The failover, if any, at which the stream had read further than the promoted standby. A slot that is past a switch
 * has been read on the new timeline.
 */
function switchBeforeOffset(
  stored: PostgresOffset | null,
  slot: Slot | null,
  switches: readonly TimelineSwitch[],
): TimelineSwitch | undefined {
  if (!stored || !slot || slot.invalidated) return undefined;
  const { timeline, resumeLsn } = stored;
  return switches.find(
    (failover) => failover.timeline > timeline && slot.confirmedLsn <= failover.lsn && failover.lsn < (resumeLsn ?? 0),
  );
}

function lostInFailover({ lsn }: TimelineSwitch): ConnectError {
  return postgresError.OFFSET_NOT_IN_WAL(
    `Postgres failed over at ${formatLsn(lsn)}, before the stored offset. Changes may have been sent that this server ` +
      'never had, and its own would be passed over. Set snapshot.mode=when_needed to take a new snapshot, or set the ' +
      `connector's offset to {"lsn":${lsn}}, keeping its member ${TABLES_MEMBER.name}, to go on from the failover.`,
  );
}

function lostChanges(settings: PostgresSettings, slot: Slot | null, gap: string): ConnectError {
  const orAccept = slot && !slot.invalidated ? ', or offset.mismatch.strategy=trust_slot to go on without them' : '';
  return postgresError.SLOT_LOST(
    `The replication slot ${settings['slot.name']} ${gap}, so changes may be missing. ` +
      `Set snapshot.mode=when_needed to take a new snapshot${orAccept}.`,
  );
}

/** Decides how a task that streams begins. Throws rather than pass over changes unasked. */
export function planStart(
  scope: Scope,
  stored: PostgresOffset | null,
  slot: Slot | null,
  server: ServerInfo,
  switches: readonly TimelineSwitch[],
): StartPlan {
  const { settings, log } = scope;
  const mode = settings['snapshot.mode'];
  const snapshot = isSnapshotDue(settings, stored);
  if (!snapshot && stored?.snapshot === 'unfinished') {
    throw postgresError.SNAPSHOT_UNFINISHED(
      `The stored offset is that of an unfinished snapshot, which snapshot.mode=${mode} would leave incomplete. ` +
        'Set snapshot.mode=initial, or delete the offset.',
    );
  }
  const { snapshotsAfterGap } = settings.snapshotPolicy;
  const failover = switchBeforeOffset(stored, slot, switches);
  if (failover && !snapshotsAfterGap) throw lostInFailover(failover);
  // If no new snapshot is allowed, `checkWithinWal` refuses an offset beyond the end of the WAL.
  const isRestored = failover || (snapshotsAfterGap && !server.isStandby && (stored?.resumeLsn ?? 0) > server.walEnd);
  const gap = isRestored ? 'is on a server that has gone back to before the stored offset' : gapIn(slot, stored, scope);
  if (gap) {
    const wasDropped = !slot && snapshot && settings['slot.drop.on.stop'];
    if (!snapshotsAfterGap && !wasDropped) throw lostChanges(settings, slot, gap);
    const deletedRows = settings['skipped.operations'].has('t')
      ? 'Truncates are skipped, so rows that were deleted meanwhile stay in the topics.'
      : 'Each topic gets a truncate first.';
    log.warn(`The replication slot ${settings['slot.name']} ${gap}. Taking a new snapshot. ${deletedRows}`);
    return { snapshot: true, followsGap: true, streamFrom: !slot || slot.invalidated ? 'new' : 'now' };
  }
  if (!slot) return { snapshot, streamFrom: 'new' };
  if (!stored) return { snapshot, streamFrom: snapshot ? 'now' : startingAt(slot.confirmedLsn) };
  if (stored.hadBlockingSnapshot)
    log.warn('The blocking snapshot that Debezium began is not continued. Signal it again.');
  // The stream starts here after a repeated snapshot too, so that rows deleted since they were sent get their deletes.
  const lsn = laterLsn(stored.resumeLsn ?? 0, slot.confirmedLsn);
  const { previousCommit, delivered, rereadUntil } = stored;
  const start = snapshot ? startingAt(lsn) : { lsn, previousCommit, delivered };
  return { snapshot, streamFrom: { ...start, ...(rereadUntil !== null && { rereadToastUntil: rereadUntil }) } };
}

/** Checks again, once the task holds the slot, that nobody has moved it. That may be hours after `planStart`. */
export function checkHeldSlot(settings: PostgresSettings, slot: Slot | null, start: Lsn): void {
  if (!slot || slot.confirmedLsn <= start || trustsSlot(settings)) return;
  throw lostChanges(settings, slot, `has been moved from ${formatLsn(start)} to ${formatLsn(slot.confirmedLsn)}`);
}
