import type { CapturedTable } from '../capture/plan.js';
import { qualifiedName, snapshotsTable } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import { OVERRIDES } from '../config/snapshot-settings.js';

/** Why the table's topic may differ from it although the connector does as it is told. */
export function caveatsOf(settings: PostgresSettings, table: CapturedTable): string[] {
  const { reads, streams } = settings.snapshotPolicy;
  const name = qualifiedName(table);
  const skipped = settings['skipped.operations'];
  const caveats: [applies: boolean, text: string][] = [
    [reads === 'never' || !snapshotsTable(settings, table), `The connector takes no first snapshot of ${name}.`],
    [settings.selectOverrides.has(name), `The snapshot of ${name} is only what ${OVERRIDES} selects.`],
    [!streams, `Changes to ${name} since its snapshot are not streamed.`],
    [streams && table.leaves.some(({ coverage }) => !coverage), `The publication leaves out changes to ${name}.`],
    [streams && ['c', 'u', 'd'].some((op) => skipped.has(op)), 'skipped.operations leaves out some changes.'],
    [streams && skipped.has('t'), 'With skipped.operations=t, neither a TRUNCATE nor what DDL does to rows is sent.'],
  ];
  return caveats.filter(([applies]) => applies).map(([, text]) => text);
}
