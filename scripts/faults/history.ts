const QUOTED = 5;

export const quote = (numbers: readonly number[], what: string): string[] =>
  numbers.length > 0 ? [`${numbers.length} ${what}, such as ${numbers.slice(0, QUOTED).join(', ')}`] : [];

/** What a reader saw of one table, whose rows are numbered from 1 without a gap. */
export class History {
  /** The highest number seen. */
  newest = 0;
  /** How often each row came. */
  readonly counts = new Map<number, number>();
  private readonly byKey = new Map<number, { highest: number; last: number }>();
  private readonly late: number[] = [];
  private readonly excused: { first: number; last: number }[] = [];

  get repeats(): number {
    return [...this.counts.values()].reduce((sum, count) => sum + count - 1, 0);
  }

  /** A repeat may come at any time. A row's first arrival must follow those of its key's earlier rows. */
  add(row: number, key: number): void {
    const count = this.counts.get(row) ?? 0;
    const highest = this.byKey.get(key)?.highest ?? 0;
    this.counts.set(row, count + 1);
    this.byKey.set(key, { highest: Math.max(highest, row), last: row });
    this.newest = Math.max(this.newest, row);
    if (count === 0 && row < highest) this.late.push(row);
  }

  /**
   * Kafka may lose the rows that have not been read yet, up to the one that the returned function is given. A
   * transaction's marker may be lost with them, so they may also come twice or out of order.
   */
  excuseUnread(): (last: number) => void {
    const range = { first: this.missing(this.newest)[0] ?? this.newest + 1, last: Number.POSITIVE_INFINITY };
    this.excused.push(range);
    return (last) => {
      range.last = last;
    };
  }

  isExcused(row: number): boolean {
    return this.excused.some(({ first, last }) => row >= first && row <= last);
  }

  violations(written: number, mayRepeat: boolean): string[] {
    const counted = (row: number): boolean => !this.isExcused(row);
    const rows = [...this.counts.keys()];
    const repeated = mayRepeat ? [] : rows.filter((row) => this.counts.get(row) !== 1 && counted(row));
    const stale = [...this.byKey].filter(([, { highest, last }]) => last !== highest && counted(highest));
    return [
      ...quote(this.missing(written), 'rows were lost'),
      ...quote(
        rows.filter((row) => !(row >= 1 && row <= written)),
        'rows were never written',
      ),
      ...quote(this.late.filter(counted), 'rows came after a later row of their key'),
      ...quote(repeated, 'rows were repeated'),
      ...quote(
        stale.map(([key]) => key),
        'keys end with an old value',
      ),
    ];
  }

  private missing(last: number): number[] {
    const rows: number[] = [];
    for (let row = 1; row <= last; row++) if (!this.counts.has(row) && !this.isExcused(row)) rows.push(row);
    return rows;
  }
}

/** The table that a topic of changes gives when it is replayed. */
export class LastValues {
  newest = 0;
  /** The keys that have had a record since this was last cleared. */
  readonly touched = new Set<number>();
  private readonly rows = new Map<number, { readonly n: number; readonly partition: number }>();

  get values(): Map<number, number> {
    return new Map([...this.rows].map(([key, { n }]) => [key, n]));
  }

  /** A null value deletes the key. */
  set(partition: number, key: number, n: number | null): void {
    this.touched.add(key);
    this.newest = Math.max(this.newest, n ?? 0);
    if (n === null) this.rows.delete(key);
    else this.rows.set(key, { n, partition });
  }

  truncate(partition: number): void {
    for (const [key, row] of this.rows) if (row.partition === partition) this.rows.delete(key);
  }
}

export function differences(source: ReadonlyMap<number, number>, copy: ReadonlyMap<number, number>): string[] {
  const keys = [...source.keys()];
  return [
    ...quote(
      keys.filter((key) => !copy.has(key)),
      'keys are missing',
    ),
    ...quote(
      keys.filter((key) => copy.has(key) && copy.get(key) !== source.get(key)),
      'keys end with a wrong value',
    ),
    ...quote(
      [...copy.keys()].filter((key) => !source.has(key)),
      'deleted keys are back',
    ),
  ];
}
