// Finds the captured table that each relation of the stream belongs to, and prepares its changes to be sent.

import { malformed } from '../../postgres-client/message-queue.js';
import type { Capture, TaskParts } from '../capture/capture.js';
import { type CapturedTable, streamedOid, streamedOids } from '../capture/captured-table.js';
import { withFormerTables } from '../capture/reconcile.js';
import type { FormerTable, TopicState } from '../capture/state.js';
import { assignTopics } from '../capture/topics.js';
import { capturesTable, qualifiedName, type TableName, tableId } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import type { Begin, Relation } from '../protocol/pgoutput.js';
import type { Tuple } from '../protocol/tuple.js';
import { type PgType, readBuiltInType, readTypes } from '../server/catalog.js';
import { seenBy } from '../server/txid-snapshot.js';
import { EnumLabelWatch } from './enum-label-watch.js';
import { relationShape } from './relation-shape.js';
import { StreamedTable } from './streamed-table.js';

export interface RelationRoute {
  /** The name, topic and key under which the relation's changes are sent. */
  readonly target: FormerTable;
  /** The table as it is now, or null if it is gone. */
  readonly live: CapturedTable | null;
  /** The live table, or else the table as it was last seen. */
  readonly known: CapturedTable | null;
  /** Whether a backfill has already sent the effect of a transaction. */
  readonly isBackfilled: ((transaction: Begin) => boolean) | null;
}

type RouteTarget = Omit<RelationRoute, 'isBackfilled'>;

class RelationRouter {
  private byOid = new Map<number, CapturedTable>();
  private byId = new Map<string, CapturedTable>();
  /** By OID, the tables that have gone since the task started, for the changes that outlive them. */
  private readonly lastSeen = new Map<number, CapturedTable>();

  constructor(
    private readonly scope: Scope,
    private readonly capture: Capture,
  ) {
    this.update();
  }

  /** Call it whenever the capture's revision has changed. */
  update(): void {
    const { plan, state } = this.capture;
    const retired = new Set(state.retired.map(({ oid }) => oid));
    for (const oid of this.lastSeen.keys()) if (!retired.has(oid)) this.lastSeen.delete(oid);
    for (const oid of retired) {
      const table = this.lastSeen.get(oid) ?? this.byOid.get(oid);
      if (table) this.lastSeen.set(oid, table);
    }
    this.byId = new Map(plan.tables.map((table) => [tableId(table), table]));
    this.byOid = new Map(plan.tables.flatMap((table) => streamedOids(table).map((oid) => [oid, table])));
  }

  tableOf(oid: number): CapturedTable | undefined {
    return this.byOid.get(oid);
  }

  /** Null if the relation's changes are not to be sent. */
  find(relation: Relation): RelationRoute | null {
    const route = this.retiredRoute(relation) ?? this.liveRoute(relation) ?? this.unknownRoute(relation);
    // Without the table's columns there is no telling which of them were hidden under another name.
    if (!route || (!route.known && route.target.hadHiddenColumns)) return null;
    const cutoff = this.capture.state.cutoffs.findLast(({ leaves }) => leaves.includes(relation.oid));
    return { ...route, isBackfilled: cutoff ? seenBy(cutoff) : null };
  }

  private liveRoute({ oid }: Relation): RouteTarget | null {
    const live = this.byOid.get(oid);
    if (!live) return null;
    const target = this.capture.stateOf(live) as TopicState;
    if (!this.capture.pendingTables.has(qualifiedName(live))) return { target, live, known: live };
    const senders = new Set(live.leaves.flatMap((leaf) => (streamedOid(leaf) === oid ? [leaf.oid] : [])));
    const isWaiting = target.leaves.every((leaf) => leaf.isWaiting || !senders.has(leaf.oid));
    return isWaiting ? null : { target, live, known: live };
  }

  private retiredRoute(relation: Relation): RouteTarget | null {
    const { retired, formerTables } = this.capture.state;
    const leaf = retired.find(
      ({ oid, table, isPartition }) => oid === relation.oid && (isPartition || tableId(table) === tableId(relation)),
    );
    if (!leaf) return null;
    const id = tableId(leaf.table);
    const target = this.capture.stateOf(leaf.table) ?? formerTables.find((table) => tableId(table) === id);
    const live = (leaf.isPartition && this.byId.get(id)) || null;
    return target ? { target, live, known: live ?? this.lastSeen.get(relation.oid) ?? null } : null;
  }

  /** A table that was dropped before the catalog was ever read with it. */
  private unknownRoute(relation: Relation): RouteTarget | null {
    const { capture } = this;
    const { settings } = this.scope;
    const { state } = capture;
    const hidesColumns =
      settings.columnRules.length + settings['column.exclude.list'].length + settings['column.include.list'].length > 0;
    const isNameInUse = this.byId.has(tableId(relation));
    if (capture.catalog.tree.get(relation.oid) || isNameInUse || hidesColumns || !capturesTable(settings, relation))
      return null;
    let target = state.formerTables.find((table) => tableId(table) === tableId(relation));
    if (!target) {
      const topics = assignTopics(settings, [relation], [...state.formerTables, ...state.tables]);
      const topic = topics.get(tableId(relation)) as string;
      target = { schema: relation.schema, name: relation.name, topic, key: [], recordKey: [], hadHiddenColumns: false };
      capture.update({ formerTables: withFormerTables(state, [target], new Set()) });
    }
    return { target, live: null, known: null };
  }
}

interface DescribedRelation {
  readonly relation: Relation;
  /** The watch is kept across plans, since a plan may never have a label that has been renamed. */
  labels?: EnumLabelWatch;
}

/** The relations that the stream has described, each as the current capture plan has it sent. */
export class Relations {
  private readonly described = new Map<number, DescribedRelation>();
  private readonly streamed = new Map<number, StreamedTable | null>();
  private readonly typeNames = new Map<number, TableName>();
  private readonly routes: RelationRouter;
  private revision: number;

  constructor(private readonly parts: TaskParts) {
    this.routes = new RelationRouter(parts.scope, parts.capture);
    this.revision = parts.capture.revision;
  }

  /** Null for a relation whose changes are not sent, and undefined for one that must be prepared first. */
  get(oid: number): StreamedTable | null | undefined {
    this.followCapture();
    return this.streamed.get(oid);
  }

  /** The captured table that has its changes under this OID. */
  tableOf(oid: number): CapturedTable | undefined {
    this.followCapture();
    return this.routes.tableOf(oid);
  }

  nameType(oid: number, name: TableName): void {
    this.typeNames.set(oid, name);
  }

  describe(relation: Relation): void {
    this.described.set(relation.oid, { relation });
    this.streamed.delete(relation.oid);
  }

  async prepare(oid: number): Promise<StreamedTable | null> {
    const { scope, capture } = this.parts;
    const described = this.described.get(oid);
    if (!described) throw malformed(`the table with OID ${oid} has not been described`);
    const { relation } = described;
    this.followCapture();
    const route = this.routes.find(relation);
    let table: StreamedTable | null = null;
    if (route) {
      if (!route.known)
        scope.log.warn(`${qualifiedName(relation)} has been dropped, so its last changes have a looser schema.`);
      const types = await this.typesOf(relation, route);
      const shape = relationShape(scope.settings, relation, types, route, capture.catalog.details.get(oid));
      described.labels ??= new EnumLabelWatch(shape, this.parts.capture.catalog.server.nextXid);
      table = new StreamedTable(this.parts, relation, route, shape, described.labels);
    }
    this.followCapture();
    this.streamed.set(oid, table);
    return table;
  }

  /** Brings the plan up to a row with a new enum label. A label that the catalog still lacks has been renamed since. */
  async followNewLabel(oid: number, row: Tuple, xid: number): Promise<void> {
    const { capture } = this.parts;
    await capture.refresh();
    const table = await this.prepare(oid);
    const live = table?.route.live;
    if (!table || !live) return;
    const relabelled = new EnumLabelWatch(table.shape, capture.catalog.server.nextXid).columnsWithNewLabels(row, xid);
    if (relabelled.length === 0) return;
    const resend = relabelled.some((name) => table.shape.recordKey.includes(name)) ? 'truncate' : 'rows';
    capture.resend(live, resend, `a label of the column ${relabelled.join(', ')} has been renamed`);
  }

  private followCapture(): void {
    if (this.revision === this.parts.capture.revision) return;
    this.revision = this.parts.capture.revision;
    this.routes.update();
    this.streamed.clear();
  }

  private async typesOf(relation: Relation, { known }: RelationRoute): Promise<PgType[]> {
    const byOid = new Map(known?.columns.map(({ type }) => [type.oid, type]));
    for (const { typeOid } of relation.columns) {
      if (!byOid.has(typeOid)) byOid.set(typeOid, await this.formerType(relation, typeOid));
    }
    return relation.columns.map(({ typeOid }) => byOid.get(typeOid) as PgType);
  }

  /** A type that the table no longer uses. If it is gone, the stream has named its base type, or else it is text. */
  private async formerType(relation: Relation, oid: number): Promise<PgType> {
    const { scope, db } = this.parts;
    const existing = (await readTypes(db, [oid])).get(oid);
    if (existing) return existing;
    const named = this.typeNames.get(oid);
    const isBuiltIn = named?.schema === '';
    if (!isBuiltIn) {
      scope.log.warn(`The type ${named?.name} of ${qualifiedName(relation)} has been dropped, and is sent as text.`);
    }
    const standIn = await readBuiltInType(db, isBuiltIn ? named.name : 'text');
    if (!standIn) throw malformed(`the type with OID ${oid} is unknown`);
    return standIn;
  }
}
