import type { ConnectRecord } from 'penstock/api';
import type { TaskParts } from '../capture/capture.js';
import { streamedOid } from '../capture/captured-table.js';
import { waitingOids } from '../capture/state.js';
import { capturesMessage, qualifiedName, tableId } from '../config/filters.js';
import { type MessageRecords, messageRecords } from '../events/logical-messages.js';
import type { PriorDelivery, StreamPosition } from '../position/stream-position.js';
import type { Lsn } from '../protocol/lsn.js';
import type { Begin, LogicalMessage, PgoutputMessage, Relation, RowChange } from '../protocol/pgoutput.js';
import { Relations } from '../relations/relations.js';
import type { StreamedTable } from '../relations/streamed-table.js';
import { CommitWaiter } from '../server/txid-snapshot.js';
import type { FrameReader } from './frame-reader.js';
import type { SignalHandler } from './signal-handler.js';

/** Removes the records from `first` on that an earlier run has sent. They were built only to be counted. */
function dropDelivered(records: ConnectRecord[], first: number, delivery: PriorDelivery): void {
  if (delivery === 'all') records.length = first;
  else if (delivery === 'first record') records.splice(first, 1);
}

/** Turns each message of the stream into its records, and moves the position over it. */
export class MessageDispatcher {
  /** The bytes that queries have added to the records of this batch, beyond the stream's own. */
  addedBytes = 0;
  private readonly relations: Relations;
  private readonly commits: CommitWaiter;
  private readonly messageRecord: MessageRecords;

  constructor(
    private readonly parts: TaskParts,
    private readonly position: StreamPosition,
    private readonly signals: SignalHandler,
    private readonly frames: FrameReader,
  ) {
    const { scope, events, db } = parts;
    this.relations = new Relations(parts);
    this.commits = new CommitWaiter(scope, db);
    this.messageRecord = messageRecords(events);
  }

  startBatch(): void {
    this.parts.events.readClock();
    this.addedBytes = 0;
  }

  /** Returns a promise only where the message takes a query. The next message must wait for it. */
  dispatch(records: ConnectRecord[], message: PgoutputMessage, lsn: Lsn): Promise<void> | null {
    const { position } = this;
    const { transaction } = this.parts.events;
    switch (message.kind) {
      case 'INSERT':
      case 'UPDATE':
      case 'DELETE':
        return this.row(records, message, lsn);
      case 'begin': {
        this.parts.capture.streamPassed(message.commitLsn);
        const delivery = position.begin(message);
        const record = transaction?.begin(message, lsn);
        if (record && delivery === 'none') records.push(record);
        break;
      }
      case 'commit':
        position.commit(message.endLsn);
        if (transaction) records.push(transaction.end(message.endLsn));
        break;
      case 'relation':
        return this.describe(message);
      case 'truncate':
        return this.truncate(records, message.oids, lsn);
      case 'message':
        this.logicalMessage(records, message, lsn);
        break;
      case 'origin':
        position.origin(message);
        break;
      case 'type':
        this.relations.nameType(message.oid, message);
        break;
    }
    return null;
  }

  private row(records: ConnectRecord[], streamed: RowChange, lsn: Lsn): Promise<void> | null {
    const { position } = this;
    const table = this.relations.get(streamed.oid);
    if (table === undefined) return this.rowAfter(this.relations.prepare(streamed.oid), records, streamed, lsn);
    if (table === null || this.isBackfilled(table)) {
      position.change(lsn, 'IGNORED');
      return null;
    }
    // No Relation message announces an enum's new label.
    const xid = Number(position.sourceInfo.xid);
    if (streamed.after && table.labels.findsNewLabel(streamed.after, xid)) {
      return this.rowAfter(this.relations.followNewLabel(streamed.oid, streamed.after, xid), records, streamed, lsn);
    }
    let change: RowChange | undefined = streamed;
    if (table.hasComputedColumns || streamed.after?.mayLackValues) {
      change = table.missingValues.get(streamed, position.rereadsToast);
      if (!change) return this.rowAfter(this.findMissingValues(table, streamed), records, streamed, lsn);
      if (change !== streamed) this.addedBytes += change.after?.bytes.length ?? 0;
    }
    const delivery = position.change(lsn, change.kind);
    if (delivery === 'all' && !this.parts.events.transaction) return null;
    this.signals.incremental.rowChanged(table, change);
    if (table.carriesSignals && change.kind === 'INSERT' && delivery === 'none') {
      return this.signalRow(records, table, change, lsn);
    }
    if (delivery !== 'all' && table.wantsReselect(change))
      return this.reselectRow(records, table, change, lsn, delivery);
    this.send(records, table, change, lsn, delivery);
    return null;
  }

  private async rowAfter(work: Promise<unknown>, records: ConnectRecord[], change: RowChange, lsn: Lsn): Promise<void> {
    await work;
    await this.row(records, change, lsn);
  }

  private isBackfilled({ route }: StreamedTable): boolean {
    return route.isBackfilled?.(this.position.open as Begin) ?? false;
  }

  private async findMissingValues({ missingValues }: StreamedTable, change: RowChange): Promise<void> {
    const { commits } = this;
    const { openXid, rereadsToast } = this.position;
    const readsTable = missingValues.readsTable(change, rereadsToast);
    if (readsTable) await commits.untilVisible(openXid);
    const later = this.frames
      .upcomingChanges(change.oid, openXid ?? 0)
      .flatMap(({ change, xid }) => (!readsTable || xid === openXid || commits.isKnownVisible(xid) ? [change] : []));
    await missingValues.complete(change, later, rereadsToast);
  }

  private async reselectRow(
    records: ConnectRecord[],
    table: StreamedTable,
    change: RowChange,
    lsn: Lsn,
    delivery: PriorDelivery,
  ): Promise<void> {
    await this.commits.untilVisible(this.position.openXid);
    const completed = await table.reselect(change);
    if (completed !== change) this.addedBytes += completed.after?.bytes.length ?? 0;
    this.send(records, table, completed, lsn, delivery);
  }

  private async signalRow(records: ConnectRecord[], table: StreamedTable, change: RowChange, lsn: Lsn): Promise<void> {
    const [id, type, data] = change.after?.cells() ?? [];
    this.send(records, table, change, lsn, 'none');
    await this.commits.untilVisible(this.position.openXid);
    await this.signals.receive(records, { id: id ?? '', type: type ?? '', data });
  }

  private send(
    records: ConnectRecord[],
    table: StreamedTable,
    change: RowChange,
    lsn: Lsn,
    delivery: PriorDelivery,
  ): void {
    const first = records.length;
    table.change(records, change, this.position.sourceInfo, lsn);
    dropDelivered(records, first, delivery);
  }

  /** The plan must know what the open transaction has done to the table before any of its rows is sent. */
  private async describe(relation: Relation): Promise<void> {
    const { capture } = this.parts;
    const { openXid } = this.position;
    if (openXid !== null && !capture.knows(openXid)) {
      await this.commits.untilCatalogVisible(openXid);
      await capture.refresh();
    }
    this.relations.describe(relation);
    this.tableChanged(relation.oid);
  }

  private tableChanged(oid: number): void {
    const table = this.relations.tableOf(oid);
    if (table) this.signals.incremental.tableChanged(table.oid);
  }

  private async truncate(records: ConnectRecord[], oids: readonly number[], lsn: Lsn): Promise<void> {
    const byTable = new Map<string, { table: StreamedTable; oids: Set<number> }>();
    for (const oid of oids) {
      this.tableChanged(oid);
      const table = this.relations.get(oid) ?? (await this.relations.prepare(oid));
      if (!table || this.isBackfilled(table)) continue;
      const truncated = byTable.get(tableId(table.shape)) ?? { table, oids: new Set() };
      byTable.set(tableId(table.shape), truncated);
      truncated.oids.add(oid);
    }
    const first = records.length;
    const delivery = this.position.change(lsn, 'TRUNCATE');
    for (const { table, oids } of byTable.values()) {
      if (this.isFullyTruncated(table, oids)) table.truncate(records, this.position.sourceInfo, lsn);
      else if (delivery !== 'all') this.partitionTruncated(table);
    }
    dropDelivered(records, first, delivery);
  }

  /** Whether all the partitions whose rows are in the table's topic are among these. */
  private isFullyTruncated({ route: { live } }: StreamedTable, oids: ReadonlySet<number>): boolean {
    if (!live) return true;
    const waiting = waitingOids(this.parts.capture.stateOf(live));
    return live.leaves.every((leaf) => waiting.has(leaf.oid) || oids.has(streamedOid(leaf)));
  }

  /** No record can say which rows the partition had. */
  private partitionTruncated({ route: { live }, shape }: StreamedTable): void {
    const { scope, capture } = this.parts;
    if (live && capture.resend(live, 'truncate', 'a partition has been truncated')) return;
    if (scope.settings['skipped.operations'].has('t')) return;
    scope.log.warn(
      `A partition of ${qualifiedName(shape)} has been truncated. Its rows stay in the topic, since the settings allow no snapshot of the table.`,
    );
  }

  private logicalMessage(records: ConnectRecord[], message: LogicalMessage, lsn: Lsn): void {
    const { position } = this;
    const first = records.length;
    const delivery = message.transactional ? position.change(lsn, 'MESSAGE') : position.standalone(lsn);
    if (!capturesMessage(this.parts.scope.settings, message.prefix)) return;
    records.push(this.messageRecord(message, position.sourceInfo, lsn));
    dropDelivered(records, first, delivery);
  }
}
