import type { LiveRow, RowCells } from '../../api/index.js';
import type { VerificationContext } from '../verify/context.js';
import { newTally, type Tally } from '../verify/findings.js';
import { type CopiedTable, copyColumnsOf } from './plan.js';
import type { SinkPath } from './sink-path.js';

export interface CopyContext extends VerificationContext {
  readonly path: SinkPath;
  /** The topics that got records between the last two times that the connectors caught up. */
  readonly busyTopics: Set<string>;
  /** How long the connectors last took to catch up. */
  lagMs: number;
}

/**
 * The comparison of one table of the copy with the source's tables that go to it. Neither side stands still, so a first
 * reading only finds suspects. Each is a difference once it has stayed one while the connectors caught up.
 */
export abstract class Comparison {
  tally: Tally = newTally();
  /** Rows that a repair must not send yet, because other rows of the copy hold their unique values. */
  blocked = 0;
  readonly notes = new Set<string>();
  /** Why the comparison had to end. */
  obstacle: string | null = null;

  constructor(
    protected readonly context: CopyContext,
    readonly sources: readonly [CopiedTable, ...CopiedTable[]],
  ) {}

  abstract get hasSuspects(): boolean;

  /** Reads both sides whole. */
  abstract findSuspects(): Promise<void>;

  /**
   * Call it once the connectors have caught up with the last reading. With `isBehind` they have not, and every suspect
   * that remains is counted.
   */
  abstract recheck(isBehind: boolean): Promise<void>;

  /** Has the source send what differs, and resolves to the number of rows. */
  abstract repair(): Promise<number>;

  /** Makes suspects of the differences again, and counts afresh. */
  abstract doubtDifferences(): Promise<void>;

  abstract close(): void;

  /** Rows of a table that other connectors write to as well are not this source's to judge. */
  protected get hasForeignRows(): boolean {
    return this.sources[0].copy.isShared && this.sources.length === 1;
  }

  protected async readCopy(take: (row: RowCells) => void): Promise<void> {
    const [first] = this.sources;
    const { meter } = this.context;
    if (!first.copy.exists) return;
    meter.begin(`Reading the copy ${first.copy.name}`, first.layout.estimatedRows);
    for await (const rows of first.copy.read(copyColumnsOf(first))) {
      for (const row of rows) take(row);
      meter.add(rows.length);
    }
  }

  /** Resolves to the number of rows. */
  protected async readSources(taker: (source: CopiedTable, index: number) => (row: LiveRow) => void): Promise<number> {
    const { source, meter } = this.context;
    let count = 0;
    for (const [index, copied] of this.sources.entries()) {
      const take = taker(copied, index);
      meter.begin(`Reading ${copied.table.name}`, copied.layout.estimatedRows);
      for await (const { rows } of source.live.read([copied.table], true)) {
        for (const row of rows) take(row);
        count += rows.length;
        meter.add(rows.length);
      }
    }
    return count;
  }
}
