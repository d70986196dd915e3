import type { ConnectRecord } from 'penstock/api';
import { capturesMessage } from '../config/filters.js';
import type { EventContext } from '../events/event-context.js';
import { type MessageRecords, messageRecords } from '../events/logical-messages.js';
import { checkHeldSlot } from '../position/start-plan.js';
import { streamOffset } from '../position/stored-offset.js';
import { StreamPosition, type StreamStart } from '../position/stream-position.js';
import { formatLsn, type Lsn, readLsn } from '../protocol/lsn.js';
import { type LogicalMessage, type PgoutputMessage, parsePgoutput, type Relation } from '../protocol/pgoutput.js';
import { BATCH_BYTES, BATCH_RECORDS, type Reading } from '../reader.js';
import type { Scope } from '../scope.js';
import { type CatalogTable, readServerFacts } from '../server/catalog.js';
import { Connection, type Queryable } from '../server/connection.js';
import { readSlot } from '../server/slot.js';
import { Heartbeats } from './heartbeats.js';
import { Relations } from './relations.js';
import { asksForReply, KEEPALIVE, ReplicationLink, WAL_DATA_HEADER_LENGTH } from './replication-link.js';

/** A position that has moved without any record is reported no more often than this. */
const QUIET_OFFSET_INTERVAL_MS = 200;

export interface StreamParts {
  readonly scope: Scope;
  readonly events: EventContext;
  readonly db: Queryable;
  readonly tables: readonly CatalogTable[];
}

/** Turns the replication stream into batches of records. */
export class StreamReader {
  private readonly scope: Scope;
  private readonly events: EventContext;
  private readonly relations: Relations;
  private readonly heartbeats: Heartbeats;
  private readonly messageRecord: MessageRecords;
  private serverIsWaiting = false;
  private quietOffsetAt = Number.NEGATIVE_INFINITY;

  private constructor(
    { scope, events, db, tables }: StreamParts,
    readonly link: ReplicationLink,
    private readonly position: StreamPosition,
  ) {
    this.scope = scope;
    this.events = events;
    this.relations = new Relations(scope, events, db, tables);
    this.heartbeats = new Heartbeats(scope, db);
    this.messageRecord = messageRecords(events);
  }

  static async open(parts: StreamParts, start: StreamStart): Promise<StreamReader> {
    const { scope, db } = parts;
    const connection = await Connection.open(scope, 'replication');
    let link: ReplicationLink | undefined;
    try {
      const server = await readServerFacts(connection);
      link = new ReplicationLink(scope, connection, server);
      await link.start(start.lsn);
      checkHeldSlot(scope.settings, await readSlot(db, scope.settings), start.lsn);
      scope.log.info(`Streaming from ${formatLsn(start.lsn)} in the replication slot ${scope.settings['slot.name']}`);
      return new StreamReader(parts, link, new StreamPosition(start, server));
    } catch (error) {
      await (link ?? connection).close();
      throw error;
    }
  }

  async poll(): Promise<Reading> {
    const { link, position } = this;
    const records: ConnectRecord[] = [];
    for (;;) {
      if (this.heartbeats.isDue) records.push(await this.heartbeats.beat());
      const hasFrames = records.length > 0 ? !link.queue.isEmpty : await link.hasFrames();
      this.events.readClock();
      const relation = hasFrames ? this.readFrames(records) : null;
      if (relation) await this.relations.describe(relation);
      const storeNow = this.serverIsWaiting;
      if (records.length === 0 && !storeNow && !this.isQuietOffsetDue()) continue;
      const point = position.moved || storeNow ? position.point : null;
      position.moved = false;
      this.serverIsWaiting = false;
      return { records, offset: point && streamOffset(point, this.scope.settings['publication.name']), storeNow };
    }
  }

  private isQuietOffsetDue(): boolean {
    if (!this.position.moved || performance.now() - this.quietOffsetAt < QUIET_OFFSET_INTERVAL_MS) return false;
    this.quietOffsetAt = performance.now();
    return true;
  }

  /** Reads what is waiting, up to a batch. It stops at a Relation message, which takes a look at the catalog. */
  private readFrames(records: ConnectRecord[]): Relation | null {
    const { queue } = this.link;
    for (let size = 0; size < BATCH_BYTES && records.length < BATCH_RECORDS && queue.next(); ) {
      const { bytes, start, end } = queue;
      const lsn = readLsn(bytes, start + 1);
      size += end - start;
      if (bytes[start] === KEEPALIVE) {
        this.position.keepalive(lsn);
        this.serverIsWaiting ||= asksForReply(bytes, start);
        continue;
      }
      const message = parsePgoutput(bytes, start + WAL_DATA_HEADER_LENGTH, end);
      if (message.kind === 'relation') return message;
      this.handle(records, message, lsn);
    }
    return null;
  }

  private handle(records: ConnectRecord[], message: Exclude<PgoutputMessage, Relation>, lsn: Lsn): void {
    const { position, relations } = this;
    switch (message.kind) {
      case 'INSERT':
      case 'UPDATE':
      case 'DELETE': {
        const table = relations.get(message.oid);
        const delivery = position.change(lsn, table && message.kind);
        if (!table || delivery === 'all') break;
        const count = records.length;
        table.change(records, message, position.provenance, lsn);
        if (delivery === 'first record' && records.length === count + 1) records.pop();
        break;
      }
      case 'begin':
        position.begin(message);
        break;
      case 'commit':
        position.commit(message.endLsn);
        break;
      case 'truncate':
        if (position.change(lsn, null) === 'all') break;
        for (const oid of message.oids) relations.get(oid)?.truncate(records, position.provenance, lsn);
        break;
      case 'message':
        this.handleMessage(records, message, lsn);
        break;
      case 'origin':
        position.origin(message);
        break;
      case 'type':
        relations.nameType(message.oid, message);
        break;
    }
  }

  private handleMessage(records: ConnectRecord[], message: LogicalMessage, lsn: Lsn): void {
    const { position } = this;
    if (!message.transactional) position.standalone(lsn);
    else if (position.change(lsn, null) === 'all') return;
    if (capturesMessage(this.scope.settings, message.prefix)) {
      records.push(this.messageRecord(message, position.provenance, lsn));
    }
  }
}
