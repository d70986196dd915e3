import type { ConnectRecord } from 'penstock/api';
import { qualifiedName } from '../config/filters.js';
import type { EventContext } from '../events/event-context.js';
import type { SnapshotMarker } from '../events/source-block.js';
import { TableEvents } from '../events/table-events.js';
import { type SnapshotPoint, snapshotOffset } from '../position/stored-offset.js';
import type { Tuple } from '../protocol/tuple.js';
import { BATCH_BYTES, BATCH_RECORDS, type Reading } from '../reader.js';
import type { Scope } from '../scope.js';
import { readServerFacts } from '../server/catalog.js';
import type { Connection } from '../server/connection.js';
import type { TableScan } from './plan.js';
import { TableCursor } from './table-cursor.js';

/** Turns a table's rows into records, one row behind, since a row's marker depends on whether another follows. */
class MarkedRows {
  count = 0;
  private held: Tuple | null = null;
  private readonly middle: (row: Tuple) => ConnectRecord;

  constructor(
    private readonly builder: (marker: SnapshotMarker) => (row: Tuple) => ConnectRecord,
    private readonly isFirstTable: boolean,
  ) {
    this.middle = builder('true');
  }

  add(records: ConnectRecord[], row: Tuple): void {
    if (this.held) {
      const build =
        this.count > 1 ? this.middle : this.builder(this.isFirstTable ? 'first' : 'first_in_data_collection');
      records.push(build(this.held));
    }
    this.held = row;
    this.count++;
  }

  finish(records: ConnectRecord[], marker: 'last' | 'last_in_data_collection'): void {
    const isFirst = marker !== 'last' && this.isFirstTable && this.count === 1;
    if (this.held) records.push(this.builder(isFirst ? 'first' : marker)(this.held));
  }
}

/** Reads the tables one after another, in a transaction that is already open. */
export class SnapshotReader {
  isFinished = false;
  private readonly readings = this.read();
  private cursor: TableCursor | null = null;

  constructor(
    private readonly scope: Scope,
    private readonly events: EventContext,
    private readonly connection: Connection,
    private readonly scans: readonly TableScan[],
    private readonly point: SnapshotPoint,
  ) {}

  async poll(): Promise<Reading> {
    return (await this.readings.next()).value;
  }

  async close(): Promise<void> {
    this.cursor?.abandon();
    await this.connection.close();
  }

  private async *read(): AsyncGenerator<Reading, Reading> {
    const { log, signal } = this.scope;
    yield { records: [], offset: snapshotOffset(this.point, 'unfinished'), storeNow: true };
    let latest: MarkedRows | null = null;
    for (const scan of this.scans) {
      log.info(`Reading ${qualifiedName(scan.table)}`);
      const { micros } = await readServerFacts(this.connection);
      const cursor = new TableCursor(this.connection, scan);
      this.cursor = cursor;
      let rows: MarkedRows | null = null;
      while (await cursor.hasRows(signal)) {
        const records: ConnectRecord[] = [];
        this.events.readClock();
        if (!rows) {
          latest?.finish(records, 'last_in_data_collection');
          rows = this.markedRows(scan, cursor, micros);
          latest = rows;
        }
        fill(records, cursor, rows);
        if (records.length > 0) yield { records, offset: null, storeNow: false };
      }
      this.cursor = null;
      log.info(`Read ${rows?.count ?? 0} rows of ${qualifiedName(scan.table)}`);
    }
    await this.connection.close();
    const records: ConnectRecord[] = [];
    this.events.readClock();
    latest?.finish(records, 'last');
    this.isFinished = true;
    log.info('Finished the snapshot');
    return { records, offset: snapshotOffset(this.point, 'finished'), storeNow: true };
  }

  private markedRows(scan: TableScan, cursor: TableCursor, micros: number): MarkedRows {
    const events = new TableEvents(this.events, scan.mapping, cursor.cellNames());
    const provenance = { micros, xid: this.point.xid, previousCommit: null, origin: null };
    return new MarkedRows((marker) => events.reads(marker, provenance, this.point.lsn), scan === this.scans[0]);
  }
}

function fill(records: ConnectRecord[], cursor: TableCursor, rows: MarkedRows): void {
  for (let bytes = 0; bytes < BATCH_BYTES && records.length < BATCH_RECORDS; bytes += cursor.rowBytes) {
    const row = cursor.next();
    if (!row) return;
    rows.add(records, row);
  }
}
