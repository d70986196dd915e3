const QUOTED = 5;

/** What a reader saw of one table, whose rows are numbered from 1 without a gap. */
export class History {
  repeats = 0;
  /** The highest number seen. */
  newest = 0;
  private readonly seen = new Set<number>();
  private readonly newestByKey = new Map<number, number>();
  private readonly late: number[] = [];

  get size(): number {
    return this.seen.size;
  }

  /** A repeat may come at any time. A row's first arrival must follow those of its key's earlier rows. */
  add(row: number, key: number): void {
    if (this.seen.has(row)) {
      this.repeats++;
      return;
    }
    this.seen.add(row);
    this.newest = Math.max(this.newest, row);
    if (row < (this.newestByKey.get(key) ?? 0)) this.late.push(row);
    else this.newestByKey.set(key, row);
  }

  hasAll(first: number, last: number): boolean {
    return this.missing(first, last).length === 0;
  }

  violations(written: number, mayRepeat: boolean): string[] {
    const quote = (rows: number[], what: string): string[] =>
      rows.length > 0 ? [`${rows.length} rows ${what}, such as ${rows.slice(0, QUOTED).join(', ')}`] : [];
    const invented = [...this.seen].filter((row) => !(row >= 1 && row <= written));
    return [
      ...quote(this.missing(1, written), 'were lost'),
      ...quote(invented, 'were never written'),
      ...quote(this.late, 'came after a later row of their key'),
      ...(this.repeats > 0 && !mayRepeat ? [`${this.repeats} rows were repeated`] : []),
    ];
  }

  private missing(first: number, last: number): number[] {
    return Array.from({ length: last - first + 1 }, (_, index) => first + index).filter((row) => !this.seen.has(row));
  }
}
