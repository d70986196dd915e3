import type { ConnectRecord, RowKey } from 'penstock/api';
import pg from 'pg';
import { commonError } from '#src/support/error-codes.js';
import { looseKey } from '#src/support/resending.js';
import type { TaskParts } from '../capture/capture.js';
import type { CapturedTable } from '../capture/captured-table.js';
import { qualifiedName } from '../config/filters.js';
import type { StreamPosition } from '../position/stream-position.js';
import type { RowChange } from '../protocol/pgoutput.js';
import { Tuple } from '../protocol/tuple.js';
import type { RelationShape } from '../relations/relation-shape.js';
import { TxidSnapshot } from '../server/txid-snapshot.js';
import { chunkColumns, readChunk } from './chunk-reader.js';
import { HeldChunk } from './held-chunk.js';
import type { IncrementalSnapshots } from './incremental-snapshots.js';
import { lookUpKeys } from './key-lookup.js';

const RETRY_MS = 20;

/** A chunk that also knows the keys which had no row, and forgets each that gets one before the chunk is sent. */
class HeldKeys extends HeldChunk {
  readonly absent = new Map<string, RowKey[]>();

  override apply(relation: RelationShape, change: RowChange): void {
    super.apply(relation, change);
    const { before, after } = change;
    if (!after || this.absent.size === 0) return;
    const key = this.chunk.table.recordKey.map((name) => {
      const cell = relation.cells.findIndex((column) => column.name === name);
      const text = cell < 0 ? undefined : after.text(cell);
      return text === undefined && cell >= 0 ? (before?.text(cell) ?? undefined) : text;
    });
    // A change that does not show its key could be of any of them.
    if (key.includes(undefined)) this.absent.clear();
    else this.absent.delete(looseKey(key as RowKey));
  }
}

/** Sends some keys' rows, and deletes for the keys that have none, as they are at one point of the stream. */
export class KeyResend {
  private notBefore = 0;
  private held: HeldKeys | null = null;
  private isClosed = false;

  constructor(
    private readonly parts: TaskParts,
    private readonly position: StreamPosition,
    private readonly snapshots: IncrementalSnapshots,
    private readonly table: string,
    private readonly keys: readonly RowKey[],
  ) {}

  get isDue(): boolean {
    if (this.parts.capture.pendingTables.has(this.table)) return false;
    return this.held ? this.position.boundary >= this.held.chunk.lsn : performance.now() >= this.notBefore;
  }

  /** Call it only between transactions. Resolves to true once the records are sent. */
  async step(records: ConnectRecord[]): Promise<boolean> {
    const { snapshots } = this;
    if (!this.held || !snapshots.isHolding(this.held)) {
      this.held = await this.read();
      if (this.isClosed) return false;
      if (this.held) snapshots.hold(this.held);
    }
    const { held } = this;
    if (!held || !this.isDue) return false;
    const { table, cellNames } = held.chunk;
    const sendsDeletes = !this.parts.scope.settings['skipped.operations'].has('d');
    const absent = (sendsDeletes ? [...held.absent.values()].flat() : []).map((key) =>
      Tuple.of(cellNames.map((name) => key[table.recordKey.indexOf(name)] ?? null)),
    );
    snapshots.sendHeld(records, held, absent);
    return true;
  }

  close(): void {
    this.isClosed = true;
    if (this.held) this.snapshots.release(this.held);
  }

  private async read(): Promise<HeldKeys | null> {
    const { scope, capture, db } = this.parts;
    const table = this.keyedTable();
    const { mapping, cellNames } = chunkColumns(scope, table);
    const chunk = await db.use((connection) =>
      readChunk(connection, capture, table, async () => {
        const { snapshot, ...found } = await lookUpKeys(
          connection,
          table,
          cellNames.map(pg.escapeIdentifier),
          this.keys,
        );
        return { ...found, visibility: new TxidSnapshot(snapshot) };
      }),
    );
    this.notBefore = performance.now() + RETRY_MS;
    if (!chunk) await capture.refresh();
    if (!chunk || !this.position.recentCommits.areSeenBy(chunk.visibility)) return null;
    const held = new HeldKeys({ ...chunk, table, mapping, cellNames });
    for (const key of chunk.absent)
      if (!held.absent.get(looseKey(key))?.push(key)) held.absent.set(looseKey(key), [key]);
    return held;
  }

  private keyedTable(): CapturedTable {
    const table = this.parts.capture.plan.tables.find((each) => qualifiedName(each) === this.table);
    if (!table) throw commonError.INVALID_SNAPSHOT(`The connector reads no table ${this.table}.`);
    const { recordKey } = table;
    if (recordKey.length > 0 && this.keys.every((key) => key.length === recordKey.length)) return table;
    throw commonError.INVALID_SNAPSHOT(
      `The key of ${this.table} is (${recordKey.join(', ')}), and these keys are not.`,
    );
  }
}
