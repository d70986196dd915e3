import { capturesTable, qualifiedName, type TableName } from '../config/filters.js';
import type { EventContext } from '../events/event-context.js';
import type { TableShape } from '../events/table-mapping.js';
import type { Relation, RelationColumn } from '../protocol/pgoutput.js';
import { malformed } from '../protocol/tuple.js';
import type { Scope } from '../scope.js';
import {
  type CatalogTable,
  type Column,
  type PgType,
  readBuiltInType,
  readTables,
  readTypes,
} from '../server/catalog.js';
import type { Queryable } from '../server/connection.js';
import { StreamedTable } from './streamed-table.js';

/** The catalog's column for one of the message: by name, else one in the same place that looks renamed. */
function counterpart(relation: Relation, index: number, table: CatalogTable | undefined): Column | undefined {
  const { name, typeOid } = relation.columns[index] as RelationColumn;
  const named = table?.columns.find((column) => column.name === name);
  if (named || table?.columns.length !== relation.columns.length) return named;
  const placed = table.columns[index];
  const isNewName = !relation.columns.some((column) => column.name === placed?.name);
  return isNewName && placed?.type.oid === typeOid ? placed : undefined;
}

function keyOf(relation: Relation, table: CatalogTable | undefined, counterparts: readonly (Column | undefined)[]) {
  const nameThen = (now: string): string =>
    relation.columns[counterparts.findIndex((column) => column?.name === now)]?.name ?? now;
  const key = table?.key.map(nameThen) ?? [];
  const identity = relation.columns.filter((column) => column.inIdentity).map((column) => column.name);
  if (relation.identity === 'f' || identity.length === 0) return key;
  if (!table) return identity;
  // Under the default identity, the message marks what the primary key was at the time.
  const isSame = key.length === identity.length && key.every((name) => identity.includes(name));
  return relation.identity === 'd' && !isSame ? identity : key;
}

/** The tables that the stream has described. Names and types are as they were; the rest is as the catalog is now. */
export class Relations {
  private readonly streamed = new Map<number, StreamedTable | null>();
  /** The last that was seen of each table, for changes that outlive it. */
  private readonly known: Map<number, CatalogTable>;
  private readonly typeNames = new Map<number, TableName>();

  constructor(
    private readonly scope: Scope,
    private readonly events: EventContext,
    private readonly db: Queryable,
    tables: readonly CatalogTable[],
  ) {
    this.known = new Map(tables.map((table) => [table.oid, table]));
  }

  /** Null for a table that is not captured. */
  get(oid: number): StreamedTable | null {
    const table = this.streamed.get(oid);
    if (table === undefined) throw malformed(`the table with OID ${oid} has not been described`);
    return table;
  }

  nameType(oid: number, name: TableName): void {
    this.typeNames.set(oid, name);
  }

  /** `untilVisible` waits until the catalog shows what the transaction at hand has done to the table. */
  async describe(relation: Relation, untilVisible: () => Promise<void>): Promise<void> {
    const { scope, events } = this;
    const isCaptured = capturesTable(scope.settings, relation);
    if (isCaptured) await untilVisible();
    const table = isCaptured ? new StreamedTable(scope, events, relation, await this.shapeOf(relation)) : null;
    this.streamed.set(relation.oid, table);
  }

  /** For an enum's new label, which no Relation message announces. */
  async refresh({ relation, labels }: StreamedTable): Promise<void> {
    const shape = await this.shapeOf(relation);
    this.streamed.set(relation.oid, new StreamedTable(this.scope, this.events, relation, shape, labels));
  }

  private async shapeOf(relation: Relation): Promise<TableShape> {
    const [table = this.known.get(relation.oid)] = await readTables(this.db, [relation.oid]);
    if (table) this.known.set(relation.oid, table);
    else this.scope.log.warn(`${qualifiedName(relation)} has been dropped, so its last changes have a looser schema.`);
    const types = new Map(table?.columns.map(({ type }) => [type.oid, type]));
    const counterparts = relation.columns.map((_, index) => counterpart(relation, index, table));
    const columns: Column[] = [];
    for (const [index, { name, typeOid, modifier, inIdentity }] of relation.columns.entries()) {
      const now = counterparts[index];
      const type = types.get(typeOid) ?? (await this.formerType(relation, typeOid));
      types.set(typeOid, type);
      columns.push({
        name,
        type,
        modifier,
        nullable: now?.nullable ?? !(inIdentity && relation.identity !== 'f'),
        defaultExpression: now?.type.oid === typeOid ? now.defaultExpression : null,
      });
    }
    return { schema: relation.schema, name: relation.name, columns, key: keyOf(relation, table, counterparts) };
  }

  /** A type that the table no longer uses. If it is gone, the stream has named its base type, or else it is text. */
  private async formerType(relation: Relation, oid: number): Promise<PgType> {
    const existing = (await readTypes(this.db, [oid])).get(oid);
    if (existing) return existing;
    const named = this.typeNames.get(oid);
    const isBuiltIn = named?.schema === '';
    if (!isBuiltIn) {
      this.scope.log.warn(
        `The type ${named?.name} of ${qualifiedName(relation)} has been dropped, and is sent as text.`,
      );
    }
    const standIn = await readBuiltInType(this.db, isBuiltIn ? named.name : 'text');
    if (!standIn) throw malformed(`the type with OID ${oid} is unknown`);
    return standIn;
  }
}
