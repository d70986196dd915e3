import type { OffsetMap } from 'penstock/api';
import { type Lsn, toLsn } from '../protocol/lsn.js';
import { shortXid } from '../server/txid-snapshot.js';

/** How far Debezium got in a transaction: through the changes before `lsn`, and this many rows or truncates at it. */
export interface DebeziumProgress {
  readonly xid: number;
  readonly lsn: Lsn;
  readonly rowsAtLsn: number;
}

function wholeNumber(value: OffsetMap[string] | undefined): Lsn | null {
  return typeof value === 'bigint' || Number.isSafeInteger(value) ? toLsn(BigInt(value as bigint | number)) : null;
}

/** Null if the offset lies between transactions, or does not tell. */
export function deliveredByDebezium(offset: OffsetMap): DebeziumProgress | null {
  const [lsn, txId] = [wholeNumber(offset.lsn), wholeNumber(offset.txId)];
  if (lsn === null || txId === null) return null;
  const xid = shortXid(txId);
  const isProcessed = lsn === wholeNumber(offset.lsn_proc);
  const counted = wholeNumber(offset.lsn_events_processed);
  switch (offset.messageType) {
    case 'BEGIN':
      return { xid, lsn: 0, rowsAtLsn: 0 };
    case 'MESSAGE':
      return { xid, lsn, rowsAtLsn: 0 };
    case 'TRUNCATE':
      // Only the last table of a truncate moves lsn_proc.
      return { xid, lsn, rowsAtLsn: isProcessed ? Number.POSITIVE_INFINITY : 0 };
    case 'INSERT':
      // Before 3.7 there is no count, and the rows of a COPY share an LSN: all those at it are sent again.
      return isProcessed ? { xid, lsn, rowsAtLsn: Number(counted ?? 0) } : null;
    case 'UPDATE':
    case 'DELETE':
      return isProcessed ? { xid, lsn, rowsAtLsn: 1 } : null;
    default:
      return null;
  }
}
