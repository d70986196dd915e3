import { malformed } from '../../postgres-client/message-queue.js';
import type { TaskParts } from '../capture/capture.js';
import type { CapturedTable } from '../capture/captured-table.js';
import { qualifiedName, type TableName } from '../config/filters.js';
import type { Relation } from '../protocol/pgoutput.js';
import { type PgType, readBuiltInType, readTypes } from '../server/catalog.js';
import { EnumLabelWatch } from './enum-label-watch.js';
import { relationShape } from './relation-shape.js';
import { type RelationRoute, RelationRouter } from './router.js';
import { StreamedTable } from './streamed-table.js';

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
      described.labels ??= new EnumLabelWatch(shape.cells.filter(({ isComputed }) => !isComputed));
      table = new StreamedTable(this.parts, relation, route, shape, described.labels);
    }
    this.followCapture();
    this.streamed.set(oid, table);
    return table;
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
