import { ConnectError, type LiveRow, type LiveTable } from '../../api/index.js';
import { textOf } from '../../support/value-text.js';
import { type ComparedCell, DELETED_FIELD, type TopicChange } from './change.js';
import type { VerificationContext } from './context.js';
import type { Placeholders } from './key-history.js';
import { SpillError } from './scratch-file.js';

/** How a table's rows look in its topic. */
export interface RowShape {
  readonly topic: string;
  /** The fields that depend on the row alone. */
  readonly fields: readonly string[];
  /** The fields that also depend on the event, such as on its time. */
  readonly ignoredFields: readonly string[];
  /** What a field holds in an update that leaves its value out. */
  readonly placeholders: ReadonlyMap<string, ComparedCell>;
  /** Whether a snapshot's records can be told from the others. */
  readonly marksSnapshot: boolean;
  /** Whether a delete becomes a row with `DELETED_FIELD` set. */
  readonly marksDeletes: boolean;
}

export interface NotComparable {
  readonly topic: string;
  readonly reason: string;
}

/** A record with no key is known by the fields of its table's key. */
export function withRowKey(change: TopicChange, keyFields: readonly string[]): TopicChange {
  const { key, row } = change;
  if (key !== null || keyFields.length === 0 || !keyFields.every((name) => row.has(name))) return change;
  return { ...change, key: textOf(new Map(keyFields.map((name) => [name, row.get(name) ?? null]))) };
}

export const keyFieldsOf = ({ layout }: LiveTable): string[] => layout?.key.map(({ field }) => field) ?? [];

const distinct = <T>(items: readonly T[]): T[] => [...new Set(items)];

interface TableKey {
  readonly table: string;
  readonly keyFields: readonly string[];
  /** All the fields of the table's records. */
  readonly fields: ReadonlySet<string>;
}

/** Null if the keys have different fields. */
function commonKeyOf(tables: readonly TableKey[]): readonly string[] | null {
  const keys = distinct(tables.map(({ keyFields }) => JSON.stringify(keyFields.toSorted())));
  return keys.length > 1 ? null : (tables[0]?.keyFields ?? []);
}

/** A topic, and the tables that go to it. */
export class ComparedTopic {
  readonly tables: readonly LiveTable[];
  readonly fields: readonly string[];
  readonly ignoredFields: readonly string[];
  readonly placeholders: Placeholders;
  /** If not, `DELETED_FIELD` marks a delete, also in records from before a change of the transforms. */
  readonly hasDeletedColumn: boolean;
  readonly marksSnapshot: boolean;
  /** Why the topic may differ from its tables by design. */
  readonly caveats: string[];
  /** Why the topic cannot be compared. The first reason that is found stays. */
  notCompared: string | null;
  private readonly tableKeys: readonly TableKey[];
  /** The key's fields, if all the tables have the same. */
  private readonly commonKey: readonly string[] | null;

  constructor(
    readonly index: number,
    readonly topic: string,
    probes: readonly (readonly [LiveTable, RowShape | NotComparable])[],
    private readonly isIgnored: (table: LiveTable, field: string) => boolean,
  ) {
    const shapes = probes.flatMap(([, found]) => ('reason' in found ? [] : [found]));
    this.tables = probes.map(([table]) => table);
    this.notCompared = probes.flatMap(([, found]) => ('reason' in found ? [found.reason] : []))[0] ?? null;
    this.ignoredFields = distinct(shapes.flatMap((shape) => shape.ignoredFields));
    this.fields = distinct(shapes.flatMap((shape) => shape.fields))
      .filter((name) => !this.ignoredFields.includes(name) && !this.tables.every((table) => isIgnored(table, name)))
      .sort();
    this.placeholders = this.fields.map((name) =>
      distinct(shapes.flatMap((shape) => shape.placeholders.get(name) ?? [])),
    );
    this.hasDeletedColumn =
      shapes.some((shape) => shape.fields.includes(DELETED_FIELD)) && !shapes.some((shape) => shape.marksDeletes);
    this.tableKeys = probes.map(([table, found]) => ({
      table: table.name,
      keyFields: keyFieldsOf(table),
      fields: new Set('reason' in found ? [] : [...found.fields, ...found.ignoredFields]),
    }));
    this.commonKey = commonKeyOf(this.tableKeys);
    this.marksSnapshot = shapes.every((shape) => shape.marksSnapshot);
    this.caveats = distinct(this.tables.flatMap((table) => table.caveats));
  }

  /** The indexes of the fields that are compared for other tables of the topic only. */
  fieldsIgnoredIn(table: LiveTable): number[] {
    return this.fields.flatMap((name, at) => (this.isIgnored(table, name) ? at : []));
  }

  /** An item that cannot be understood ends the comparison of this topic, and of no other. */
  async readEach<Item>(
    { trip, signal }: VerificationContext,
    items: readonly Item[],
    take: (item: Item) => void,
    failure: (item: Item) => string,
  ): Promise<void> {
    if (this.notCompared !== null) return;
    let current = items[0] as Item;
    try {
      await trip.forEach(items, (item) => {
        current = item;
        take(item);
      });
    } catch (error) {
      if (!(error instanceof ConnectError) || error instanceof SpillError || signal.aborted) throw error;
      this.notCompared ??= `${failure(current)}: ${error.message}`;
    }
  }

  readRows(
    context: VerificationContext,
    table: LiveTable,
    rows: readonly LiveRow[],
    take: (row: LiveRow) => void,
  ): Promise<void> {
    const failure = (): string => `A transform or converter makes comparison impossible for a row of ${table.name}`;
    return this.readEach(context, rows, take, failure);
  }

  /** The fields by which a record with this row and no key is known. Null if it fits tables with different keys. */
  keyFieldsFor(row: ReadonlyMap<unknown, unknown>): readonly string[] | null {
    return this.commonKey ?? commonKeyOf(this.closestTables(row));
  }

  /** Ends the topic's comparison if the key cannot be told. */
  keyOf(change: TopicChange): string | null {
    if (change.key !== null) return change.key;
    const keyFields = this.keyFieldsFor(change.row);
    if (keyFields) return withRowKey(change, keyFields).key;
    const tables = this.closestTables(change.row).map(({ table }) => table);
    this.notCompared ??= `A record with no key could be a row of ${tables.join(' or ')}, whose keys differ. Give the records keys, or each table its own topic.`;
    return null;
  }

  /** The tables whose fields differ least from the row's. An older record may lack a column, or have a dropped one. */
  private closestTables(row: ReadonlyMap<unknown, unknown>): TableKey[] {
    const candidates = this.tableKeys.filter(({ keyFields }) => keyFields.every((name) => row.has(name)));
    const distances = candidates.map(({ fields }) => {
      const shared = [...fields].filter((name) => row.has(name)).length;
      return fields.size + row.size - 2 * shared;
    });
    const least = Math.min(...distances);
    return candidates.filter((_, at) => distances[at] === least);
  }
}
