import type { LiveTable } from '../../api/index.js';
import { textOf } from '../../support/value-text.js';
import { type ComparedCell, NULL_CELL, type TopicChange } from './change.js';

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

/** A topic, and the tables that go to it. */
export class ComparedTopic {
  readonly tables: readonly LiveTable[];
  readonly fields: readonly string[];
  readonly ignoredFields: readonly string[];
  /** One for each of `fields`, or `NULL_CELL`. */
  readonly placeholders: readonly ComparedCell[];
  readonly marksSnapshot: boolean;
  /** Why the topic may differ from its tables by design. */
  readonly caveats: string[];
  /** Why the topic cannot be compared. The first reason that is found stays. */
  notCompared: string | null;
  /** The fields by which a record with no key is known. */
  readonly keyFields: readonly string[];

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
    const placeholders = new Map(shapes.flatMap((shape) => [...shape.placeholders]));
    this.placeholders = this.fields.map((name) => placeholders.get(name) ?? NULL_CELL);
    this.keyFields = keyFieldsOf(this.tables[0] as LiveTable);
    this.marksSnapshot = shapes.every((shape) => shape.marksSnapshot);
    this.caveats = distinct(this.tables.flatMap((table) => table.caveats));
  }

  /** The indexes of the fields that are compared for other tables of the topic only. */
  fieldsIgnoredIn(table: LiveTable): number[] {
    return this.fields.flatMap((name, at) => (this.isIgnored(table, name) ? at : []));
  }

  keyOf(change: TopicChange): string | null {
    return withRowKey(change, this.keyFields).key;
  }
}
