import { type Lsn, parseLsn } from '../protocol/lsn.js';
import type { Begin } from '../protocol/pgoutput.js';
import { Visibility } from '../server/visibility.js';

/** Tells the transactions that a snapshot saw from those that it did not. */
export interface Cutoff {
  /** It saw none that commit from this LSN on. */
  readonly until: string;
  /** Its `txid_current_snapshot()`. Null if it saw every transaction before `until`, as one tied to a slot does. */
  readonly visibility: string | null;
}

export function seenBy({ until, visibility }: Cutoff): (transaction: Begin) => boolean {
  const end: Lsn = parseLsn(until);
  const running = visibility === null ? null : new Visibility(visibility);
  return ({ commitLsn, xid }) => commitLsn < end && (running?.sees(xid) ?? true);
}
