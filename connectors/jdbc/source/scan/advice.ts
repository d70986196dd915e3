import type { PollingOptions } from '../config/options.js';
import { tableLabel } from './column-roles.js';
import { isResumable, type SelectLayout } from './layout.js';

/** What would make polling this table cheaper or safer. */
export function adviceFor(layout: SelectLayout, { settings }: PollingOptions): string[] {
  const { table, indexes } = layout.description;
  const { timestamps, id, order, range, key } = layout.roles;
  const label = tableLabel(table);
  const advice: string[] = [];
  const isIndexed = (name: string): boolean => indexes.some(({ columns }) => columns[0] === name);
  const cursor = timestamps[0] ?? id;
  if (table && table.type !== 'VIEW') {
    if (timestamps.length > 1) {
      advice.push(`Each poll scans all of ${label}, unless it has an index on ${layout.time?.sql}.`);
    } else if (cursor && !isIndexed(cursor.name)) {
      const columns = layout.pollOrder.terms.map(({ sql }) => sql).join(', ');
      advice.push(`No index of ${label} starts with ${cursor.name}, so each poll scans it. Add one on (${columns}).`);
    }
    const leading = order[0] ?? range;
    if (leading && leading !== cursor && !isIndexed(leading.name)) {
      advice.push(`No index of ${label} starts with ${leading.name}, so each page of a pass has to sort it.`);
    }
  }
  if (key.length === 0 && (timestamps.length > 0 || settings.mode === 'xmin')) {
    advice.push(
      `Rows of ${label} have no key, so one that returns to an earlier state within a clock tick is not sent ` +
        'again, and a restart may repeat rows. Set key.columns.',
    );
  }
  if (order.length > 0 && !isResumable(layout.passOrder)) {
    advice.push(`The sorted pass of ${label} is one statement, and starts over if it is interrupted.`);
  }
  if (timestamps.length > 0 && settings['timestamp.delay.interval.ms'] < 0) {
    advice.push('timestamp.delay.interval.ms is negative. If that makes up for a time zone, set db.timezone instead.');
  }
  return advice;
}
