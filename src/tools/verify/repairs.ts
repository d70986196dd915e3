import type { LiveTable, RowKey } from '../../api/index.js';
import type { VerificationContext } from './context.js';
import { lookupBatches, type WantedRow } from './row-keys.js';
import { SpilledList } from './spilled-list.js';

/** The keys that the source is to send again, by table. */
export class Repairs {
  private readonly deletions = new Map<LiveTable, SpilledList<WantedRow>>();
  private readonly rows = new Map<LiveTable, SpilledList<WantedRow>>();

  addRow(table: LiveTable, row: WantedRow): void {
    listIn(this.rows, table).add(row);
  }

  /** The source looks the key up once more, and sends its row instead if it has one by then. */
  addDeletion(table: LiveTable, key: RowKey): void {
    listIn(this.deletions, table).add({ key, bytes: 0 });
  }

  /** Deletions go first, since an extra row may hold a unique value that a missing one needs. Gives the count. */
  async send(tables: readonly LiveTable[], { source, meter }: VerificationContext): Promise<number> {
    let sent = 0;
    for (const table of tables) {
      const [deletions, rows] = [listIn(this.deletions, table), listIn(this.rows, table)];
      meter.begin(`Sending what differs in ${table.name}`, deletions.length + rows.length);
      for (const batch of lookupBatches(deletions.items())) {
        const unreadable = new Set<RowKey>();
        await source.find(
          table,
          batch.map(({ key }) => key),
          (key) => unreadable.add(key),
        );
        sent += await source.resend(
          table,
          batch.filter(({ key }) => !unreadable.has(key)),
          meter,
        );
      }
      sent += await source.resend(table, rows.items(), meter);
    }
    return sent;
  }

  close(): void {
    for (const list of [...this.deletions.values(), ...this.rows.values()]) list.close();
  }
}

function listIn(lists: Map<LiveTable, SpilledList<WantedRow>>, table: LiveTable): SpilledList<WantedRow> {
  const list = lists.get(table) ?? new SpilledList<WantedRow>();
  lists.set(table, list);
  return list;
}
