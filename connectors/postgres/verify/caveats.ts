import { qualifiedName, snapshotsTable } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import { OVERRIDES } from '../config/snapshot-settings.js';
import type { CatalogTable } from '../server/catalog.js';
import type { TableFacts } from '../snapshot/table-facts.js';

/** Why the table's topic may differ from it although the connector does as it is told. */
export function caveatsOf(settings: PostgresSettings, table: CatalogTable, facts: TableFacts): string[] {
  const { reads, streams } = settings.snapshotPolicy;
  const name = qualifiedName(table);
  const skipped = settings['skipped.operations'];
  const caveats: [applies: boolean, text: string][] = [
    [reads === 'never' || !snapshotsTable(settings, table), `The connector takes no first snapshot of ${name}.`],
    [settings.selectOverrides.has(name), `The snapshot of ${name} is only what ${OVERRIDES} selects.`],
    [!streams, `Changes to ${name} since its snapshot are not streamed.`],
    [streams && !facts.isPublished, `The publication leaves out some or all changes to ${name}.`],
    [streams && facts.hasHeirs, `Changes to the tables that inherit from ${name} go to their own topics.`],
    [streams && ['c', 'u', 'd'].some((op) => skipped.has(op)), 'skipped.operations leaves out some changes.'],
    [streams && skipped.has('t'), 'A TRUNCATE is not sent (skipped.operations), and would leave extra keys.'],
  ];
  return caveats.filter(([applies]) => applies).map(([, text]) => text);
}
