import type { LiveTable } from '../../api/index.js';
import { type ComparedCell, cellOf, type RowFields } from './change.js';
import type { ComparisonObstacle, RowShape } from './probe.js';

const distinct = <T>(items: readonly T[]): T[] => [...new Set(items)];

/** A topic, and the tables that go to it. */
export class ComparedTopic {
  readonly tables: readonly LiveTable[];
  readonly fields: readonly string[];
  readonly ignoredFields: readonly string[];
  /** One for each of `fields`, or null. */
  readonly placeholders: readonly ComparedCell[];
  readonly marksSnapshot: boolean;
  /** Why the topic may differ from its tables by design. */
  readonly caveats: string[];
  /** Why the topic cannot be compared. The first reason that is found stays. */
  obstacle: string | null;

  constructor(
    readonly index: number,
    readonly topic: string,
    probes: readonly (readonly [LiveTable, RowShape | ComparisonObstacle])[],
  ) {
    const shapes = probes.flatMap(([, found]) => ('reason' in found ? [] : [found]));
    this.tables = probes.map(([table]) => table);
    this.obstacle = probes.flatMap(([, found]) => ('reason' in found ? [found.reason] : []))[0] ?? null;
    this.ignoredFields = distinct(shapes.flatMap((shape) => shape.ignoredFields));
    this.fields = distinct(shapes.flatMap((shape) => shape.fields))
      .filter((name) => !this.ignoredFields.includes(name))
      .sort();
    const placeholders = new Map(shapes.flatMap((shape) => [...shape.placeholders]));
    this.placeholders = this.fields.map((name) => placeholders.get(name) ?? null);
    this.marksSnapshot = shapes.every((shape) => shape.marksSnapshot);
    this.caveats = distinct(this.tables.flatMap((table) => table.caveats));
  }

  cellsOf(row: RowFields): ComparedCell[] {
    return this.fields.map((name) => cellOf(row, name));
  }
}
