// When the settings allow a table to be sent again, and in which way.

import type { TableName } from '../config/filters.js';
import { qualifiedName, snapshotsTable } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import type { CapturedTable } from './captured-table.js';

/**
 * How a table whose rows changed without events is put right. `rows` sends them again beside the stream, which is enough
 * where every key stays. `truncate` empties the topic first.
 */
export type Resend = 'rows' | 'truncate';

export function stronger(one: Resend | null, other: Resend | null): Resend | null {
  return one === 'truncate' || other === 'truncate' ? 'truncate' : (one ?? other);
}

/** Whether the topic is meant to have the table's rows, as opposed to its changes alone. */
export function wantsHistory(settings: PostgresSettings, table: TableName): boolean {
  return settings.snapshotPolicy.reads !== 'never' && snapshotsTable(settings, table);
}

export const sendsTruncates = (settings: PostgresSettings): boolean => !settings['skipped.operations'].has('t');

/** The kind of resend that the settings allow, or null. Skipping truncates also opts out of resends after DDL. */
export function allowedResend(settings: PostgresSettings, table: CapturedTable, resend: Resend): Resend | null {
  if (!sendsTruncates(settings) || !wantsHistory(settings, table)) return null;
  // An incremental snapshot heeds no select override, needs a key for a row to replace its earlier self, and finds its
  // table by `schema.table`, which a further dot makes ambiguous.
  const name = qualifiedName(table);
  const isIncremental =
    !settings.selectOverrides.has(name) && table.recordKey.length > 0 && name.split('.').length === 2;
  return isIncremental ? resend : 'truncate';
}
