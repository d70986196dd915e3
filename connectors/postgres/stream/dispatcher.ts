import type { ConnectRecord } from 'penstock/api';
import { capturesMessage } from '../config/filters.js';
import type { EventContext } from '../events/event-context.js';
import { type MessageRecords, messageRecords } from '../events/logical-messages.js';
import type { Delivery, StreamPosition } from '../position/stream-position.js';
import type { Lsn } from '../protocol/lsn.js';
import type { LogicalMessage, PgoutputMessage, Relation, RowChange } from '../protocol/pgoutput.js';
import type { Scope } from '../scope.js';
import type { CatalogTable } from '../server/catalog.js';
import type { LazyConnection } from '../server/connection.js';
import { CommitWaiter } from '../server/visibility.js';
import type { Signals } from '../signals/signals.js';
import { Relations } from './relations.js';
import type { StreamedTable } from './streamed-table.js';

export interface DispatcherParts {
  readonly scope: Scope;
  readonly events: EventContext;
  readonly db: LazyConnection;
  readonly tables: readonly CatalogTable[];
}

/** Of the records from `first` on, removes those that an earlier run has sent. They were built only to be counted. */
function dropDelivered(records: ConnectRecord[], first: number, delivery: Delivery): void {
  if (delivery === 'all') records.length = first;
  else if (delivery === 'first record') records.splice(first, 1);
}

/** Turns each message of the stream into its records, and moves the position over it. */
export class Dispatcher {
  /** What reselection has added to the records, beyond the stream's own bytes. Its reader clears it. */
  reselectedBytes = 0;
  private readonly relations: Relations;
  private readonly commits: CommitWaiter;
  private readonly messageRecord: MessageRecords;

  constructor(
    private readonly parts: DispatcherParts,
    private readonly position: StreamPosition,
    private readonly signals: Signals,
  ) {
    const { scope, events, db, tables } = parts;
    this.relations = new Relations(scope, events, db, tables);
    this.commits = new CommitWaiter(scope, db);
    this.messageRecord = messageRecords(events);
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
        this.truncate(records, message.oids, lsn);
        break;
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

  private row(records: ConnectRecord[], change: RowChange, lsn: Lsn): Promise<void> | null {
    const table = this.relations.get(change.oid);
    if (table && change.after && table.labels.findsNewLabel(change.after)) {
      return this.rowWithNewLabel(records, table, change, lsn);
    }
    const delivery = this.position.change(lsn, table ? change.kind : 'IGNORED');
    if (!table || (delivery === 'all' && !this.parts.events.transaction)) return null;
    this.signals.incremental.rowChanged(table.relation, change);
    if (table.carriesSignals && change.kind === 'INSERT' && delivery === 'none') {
      return this.signalRow(records, table, change, lsn);
    }
    if (delivery !== 'all' && table.wantsReselect(change, this.position.rereadsToast)) {
      return this.completeRow(records, table, change, lsn, delivery);
    }
    this.send(records, table, change, lsn, delivery);
    return null;
  }

  private async rowWithNewLabel(
    records: ConnectRecord[],
    table: StreamedTable,
    change: RowChange,
    lsn: Lsn,
  ): Promise<void> {
    await this.relations.refresh(table);
    await this.row(records, change, lsn);
  }

  private async completeRow(
    records: ConnectRecord[],
    table: StreamedTable,
    change: RowChange,
    lsn: Lsn,
    delivery: Delivery,
  ): Promise<void> {
    await this.commits.untilVisible(this.position.openXid);
    const completed = await table.reselect(this.parts.db, change, this.position.rereadsToast);
    if (completed !== change) this.reselectedBytes += completed.after?.bytes.length ?? 0;
    this.send(records, table, completed, lsn, delivery);
  }

  private async signalRow(records: ConnectRecord[], table: StreamedTable, change: RowChange, lsn: Lsn): Promise<void> {
    const [id, type, data] = change.after?.cells() ?? [];
    this.send(records, table, change, lsn, 'none');
    await this.commits.untilVisible(this.position.openXid);
    await this.signals.receive(records, { id: id ?? '', type: type ?? '', data });
  }

  private send(records: ConnectRecord[], table: StreamedTable, change: RowChange, lsn: Lsn, delivery: Delivery): void {
    const first = records.length;
    table.change(records, change, this.position.provenance, lsn);
    dropDelivered(records, first, delivery);
  }

  private async describe(relation: Relation): Promise<void> {
    this.signals.incremental.tableChanged(relation.oid);
    await this.relations.describe(relation, () => this.commits.untilVisible(this.position.openXid));
  }

  private truncate(records: ConnectRecord[], oids: readonly number[], lsn: Lsn): void {
    const first = records.length;
    const delivery = this.position.change(lsn, 'TRUNCATE');
    for (const oid of oids) {
      this.signals.incremental.tableChanged(oid);
      this.relations.get(oid)?.truncate(records, this.position.provenance, lsn);
    }
    dropDelivered(records, first, delivery);
  }

  private logicalMessage(records: ConnectRecord[], message: LogicalMessage, lsn: Lsn): void {
    const { position } = this;
    const first = records.length;
    const delivery = message.transactional ? position.change(lsn, 'MESSAGE') : position.standalone(lsn);
    if (!capturesMessage(this.parts.scope.settings, message.prefix)) return;
    records.push(this.messageRecord(message, position.provenance, lsn));
    dropDelivered(records, first, delivery);
  }
}
