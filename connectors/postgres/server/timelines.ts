import { messageOf } from 'penstock/api';
import { isRetriable } from '#src/support/error-codes.js';
import type { Scope } from '../config/scope.js';
import { postgresError } from '../errors/error-codes.js';
import { type Lsn, parseLsn } from '../protocol/lsn.js';
import { type Queryable, withConnection } from './connection.js';

/** A promotion: where the server left the WAL of the one that it had followed. */
export interface TimelineSwitch {
  readonly lsn: Lsn;
  /** The timeline that begins there. */
  readonly timeline: number;
}

interface Timelines {
  readonly current: number;
  /** Oldest first. */
  readonly switches: readonly TimelineSwitch[];
}

/** Each line of a history has a timeline, and the position at which it was left for that of the next line. */
async function readSwitches(replication: Queryable, current: number): Promise<TimelineSwitch[]> {
  const [history] = await replication.query<{ content: unknown }>('list its timelines', `TIMELINE_HISTORY ${current}`);
  const lines = [...String(history?.content).matchAll(/^\s*(\d+)\s+([\dA-F]+\/[\dA-F]+)/gm)];
  return lines.map(([, , lsn = ''], index) => ({
    lsn: parseLsn(lsn),
    timeline: Number(lines[index + 1]?.[1] ?? current),
  }));
}

/** The switches are read only if the server has left the timeline `known`. */
export function readTimelines(scope: Scope, known: number | undefined, trustsSlot: boolean): Promise<Timelines> {
  return withConnection(scope, 'replication', async (replication) => {
    const [system] = await replication.query<{ timeline: unknown }>('identify itself', 'IDENTIFY_SYSTEM');
    const current = Number(system?.timeline ?? 1);
    if (known === undefined || known >= current) return { current, switches: [] };
    try {
      return { current, switches: await readSwitches(replication, current) };
    } catch (error) {
      if (scope.signal.aborted || isRetriable(error)) throw error;
      const problem = `${messageOf(error)} Whether a failover has lost changes cannot be checked.`;
      const remedy = 'To go on regardless, set offset.mismatch.strategy=trust_slot, and then run penstock verify.';
      if (!trustsSlot) throw postgresError.OFFSET_NOT_IN_WAL(`${problem} ${remedy}`, { cause: error });
      scope.log.warn(problem);
      return { current, switches: [] };
    }
  });
}
