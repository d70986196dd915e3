import type { LiveTable } from '../../api/index.js';
import { type KeyEntry, KeyFold, type KeyHistory, partsOf } from './key-fold.js';
import { OrderCheck, type OrderTally } from './order-check.js';
import type { ComparedTopic } from './probe.js';
import type { Spill } from './spill.js';

const EXAMPLES = 10;

export interface Differences {
  count: number;
  /** `fields` names the fields that differ. */
  readonly examples: { readonly key: string; readonly fields?: readonly string[] }[];
}

export interface SnapshotOrderFindings extends Readonly<OrderTally> {
  readonly table: string;
  /** Rows that a snapshot sent more than once. */
  readonly repeated: number;
}

export interface TopicFindings {
  readonly topic: string;
  readonly tables: readonly string[];
  /** If this is set, the counts are zero. */
  readonly notCompared: string | null;
  readonly rows: number;
  /** Rows that are in a table and not in the topic. */
  readonly missing: Differences;
  readonly extra: Differences;
  readonly different: Differences;
  /** One for each sorted table. */
  readonly order: readonly SnapshotOrderFindings[];
  readonly notes: readonly string[];
}

type Tally = Pick<TopicFindings, 'missing' | 'extra' | 'different'> & { rows: number };

const none = (): Differences => ({ count: 0, examples: [] });
const newTally = (): Tally => ({ rows: 0, missing: none(), extra: none(), different: none() });

export const hasDifferences = ({ missing, extra, different }: Tally): boolean =>
  missing.count + extra.count + different.count > 0;

function addDifference(tally: Tally, compared: ComparedTopic, key: string, { live, replayed }: KeyHistory): void {
  const kind = live && replayed ? tally.different : live ? tally.missing : tally.extra;
  if (kind.count++ >= EXAMPLES) return;
  const fields = live && replayed && compared.fields.filter((_, at) => live.cells[at] !== replayed[at]);
  kind.examples.push(fields ? { key, fields } : { key });
}

function notesOn(compared: ComparedTopic, tally: Tally): string[] {
  const { ignoredFields, marksSnapshot, tables, caveats } = compared;
  const notes = hasDifferences(tally) ? [...caveats] : [];
  if (ignoredFields.length > 0) {
    notes.push(`These fields vary between the events of a row, and were left out: ${ignoredFields.join(', ')}.`);
  }
  if (!marksSnapshot && tables.some((table) => table.isSorted)) {
    notes.push("The order was not checked: after the transforms, nothing marks the snapshot's records.");
  }
  return notes;
}

/** Entries refer to topics and tables by their indexes in the two lists. */
export function summarize(
  entries: Spill<KeyEntry>,
  comparedTopics: readonly ComparedTopic[],
  tables: readonly LiveTable[],
  limitBytes: number,
): TopicFindings[] {
  const tallies = comparedTopics.map(newTally);
  const repeats = tables.map(() => 0);
  const placeholders = comparedTopics.map((compared) => compared.placeholders);
  const orderCheck = new OrderCheck(limitBytes);
  const count = (group: string, history: KeyHistory): void => {
    const { topic, key } = partsOf(group);
    const [compared, tally] = [comparedTopics[topic] as ComparedTopic, tallies[topic] as Tally];
    const { live, liveRows, snapshotPosition, agrees } = history;
    if (liveRows > 1) compared.obstacle ??= `Several rows have the key ${key}, so a replay cannot give them all.`;
    tally.rows += liveRows;
    if (!agrees) addDifference(tally, compared, key, history);
    if (!live || !tables[live.table]?.isSorted) return;
    if (history.snapshotRecords > 1) repeats[live.table] = (repeats[live.table] ?? 0) + 1;
    if (agrees && snapshotPosition)
      orderCheck.add(live.table, snapshotPosition.partition, snapshotPosition.offset, live.rank);
  };
  try {
    for (const fold of entries.folds(() => new KeyFold(placeholders))) {
      for (const [group, history] of fold.histories) count(group, history);
    }
    const orders = orderCheck.tallies();
    const orderOf = (table: LiveTable): SnapshotOrderFindings => {
      const at = tables.indexOf(table);
      const tally = orders.get(at) ?? { checked: 0, outOfOrder: 0, firstOutOfOrder: null };
      return { table: table.name, ...tally, repeated: repeats[at] ?? 0 };
    };
    return comparedTopics.map((compared) => {
      const { topic, obstacle } = compared;
      const named = { topic, tables: compared.tables.map(({ name }) => name), notCompared: obstacle };
      if (obstacle) return { ...named, ...newTally(), order: [], notes: [] };
      const tally = tallies[compared.index] as Tally;
      const sorted = compared.tables.filter((table) => table.isSorted && compared.marksSnapshot);
      return { ...named, ...tally, order: sorted.map(orderOf), notes: notesOn(compared, tally) };
    });
  } finally {
    orderCheck.close();
  }
}
