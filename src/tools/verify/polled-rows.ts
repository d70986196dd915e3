// A poll may never see a row as verify read it. So a key that differs counts only if its row has not changed since, and
// any other is watched until its topic shows a version that the table was seen to have.
import type { LiveTable, RowKey } from '../../api/index.js';
import type { ComparedCell } from './change.js';
import { ChangeReader } from './change-reader.js';
import type { ComparedTopic } from './compared-topic.js';
import type { VerificationContext } from './context.js';
import type { KeyHistory } from './key-history.js';
import type { KeyLog } from './key-log.js';
import { sourceKeyFrom } from './record-key.js';
import { batchesOf, SpilledList } from './spilled-list.js';

/** A key that has agreed in none of this many watches stays undecided. */
export const MAX_WATCHES = 5;
/** A watch lasts for this many polls, and at least so many lookups. */
const POLLS_PER_WATCH = 5;
const MIN_LOOKUPS = 10;
/** For one key in one watch. */
const MAX_VERSIONS = 500;
/** The rows' sizes are not kept, so fewer are looked up at a time than small ones would allow. */
const ROWS_PER_LOOKUP = 200;

export interface DifferingKey {
  readonly compared: ComparedTopic;
  readonly key: string;
  readonly history: KeyHistory;
}

interface WatchedKey {
  readonly topic: number;
  readonly key: string;
  readonly sourceKey: RowKey;
}

export class PolledRows {
  /** By the index of their table. */
  private readonly undecided = new Map<number, SpilledList<WatchedKey>>();
  private readonly readers = new Map<LiveTable, ChangeReader>();

  constructor(
    private readonly context: VerificationContext,
    private readonly log: KeyLog,
  ) {}

  get hasUndecided(): boolean {
    return this.undecided.size > 0;
  }

  /** Gives the keys whose rows or topics have changed since the rows were last read, and keeps them for `watch`. */
  async findUndecided(differing: readonly DifferingKey[]): Promise<Set<DifferingKey>> {
    const { tables, skipsVersions } = this.context.source.live;
    if (!skipsVersions) return new Set();
    const changed = new Set(differing.filter(({ history }) => history.hasLateRecord));
    const toLookUp = new Map<number, DifferingKey[]>();
    for (const each of differing) {
      const { live } = each.history;
      if (changed.has(each) || !live?.sourceKey?.length) continue;
      if (!toLookUp.get(live.table)?.push(each)) toLookUp.set(live.table, [each]);
    }
    for (const [table, ofTable] of toLookUp) {
      for (const batch of batchesOf(ofTable, ROWS_PER_LOOKUP)) {
        const keys = batch.map(({ history }) => history.live?.sourceKey as RowKey);
        const now = await this.lookUp((batch[0] as DifferingKey).compared, tables[table] as LiveTable, keys);
        for (const each of batch) if (now.get(each.key)?.join() !== each.history.live?.cells.join()) changed.add(each);
      }
    }
    for (const each of changed) if (each.compared.notCompared === null) this.keep(each);
    return changed;
  }

  /** Looks the undecided rows up without a pause while the source polls, and logs each new version. */
  async watch(comparedTopics: readonly ComparedTopic[]): Promise<void> {
    const { meter } = this.context;
    meter.begin(
      'Watching the rows that are being written',
      [...this.undecided.values()].reduce((sum, { length }) => sum + length, 0),
    );
    for (const [table, keys] of this.undecided) {
      for (const batch of batchesOf(keys.items(), ROWS_PER_LOOKUP)) {
        await this.watchBatch(comparedTopics[(batch[0] as WatchedKey).topic] as ComparedTopic, table, batch);
        meter.add(batch.length);
      }
    }
  }

  forgetUndecided(): void {
    for (const list of this.undecided.values()) list.close();
    this.undecided.clear();
  }

  /** A key with no row cannot be watched if the source's key cannot be told from it. */
  private keep({ compared, key, history: { live } }: DifferingKey): void {
    const [only, ...others] = compared.tables as [LiveTable, ...LiveTable[]];
    const sourceKey = live ? live.sourceKey : others.length === 0 ? sourceKeyFrom(key, only) : null;
    if (!sourceKey?.length) return;
    const table = live?.table ?? this.context.source.live.tables.indexOf(only);
    const list = this.undecided.get(table) ?? new SpilledList<WatchedKey>();
    this.undecided.set(table, list);
    list.add({ topic: compared.index, key, sourceKey });
  }

  private async watchBatch(compared: ComparedTopic, table: number, batch: readonly WatchedKey[]): Promise<void> {
    const { source, signal } = this.context;
    if (compared.notCompared !== null) return;
    const sourceKeys = batch.map(({ sourceKey }) => sourceKey);
    const seen = batch.map(() => ({ last: '', count: 0 }));
    const deadline = performance.now() + source.waitMs;
    let isPolling = true;
    const poll = async (): Promise<void> => {
      for (let polls = 0; polls < POLLS_PER_WATCH && isPolling && (await source.flushOwn(deadline)); ) polls++;
    };
    // Only a cancellation makes it fail, and the lookups notice that too.
    const polling = poll()
      .catch(() => {})
      .finally(() => {
        isPolling = false;
      });
    try {
      for (let lookups = 0; compared.notCompared === null && (isPolling || lookups < MIN_LOOKUPS); lookups++) {
        signal.throwIfAborted();
        const now = await this.lookUp(compared, source.live.tables[table] as LiveTable, sourceKeys);
        for (const [at, { key, sourceKey }] of batch.entries()) {
          const [cells, versions] = [now.get(key) ?? null, seen[at] as { last: string; count: number }];
          const version = JSON.stringify(cells);
          if (version === versions.last || versions.count++ >= MAX_VERSIONS) continue;
          versions.last = version;
          this.log.addVersion(compared.index, key, cells, table, sourceKey);
        }
      }
    } finally {
      isPolling = false;
      await polling;
    }
  }

  /** By the keys of the rows' records. A topic that is not compared gets no lookup. */
  private async lookUp(
    compared: ComparedTopic,
    table: LiveTable,
    keys: readonly RowKey[],
  ): Promise<Map<string, ComparedCell[]>> {
    const { source, trip } = this.context;
    const reader = this.readers.get(table) ?? new ChangeReader(trip, compared, table);
    this.readers.set(table, reader);
    const found = new Map<string, ComparedCell[]>();
    if (compared.notCompared !== null) return found;
    await compared.readRows(this.context, table, await source.find(table, keys), (row) => {
      reader.readRow(row.record);
      found.set(reader.key.toString(), [...reader.cells]);
    });
    return found;
  }
}
