import { isDeepStrictEqual } from 'node:util';
import { ConnectError, type SinkRecord, Struct } from 'penstock/api';
import { jdbcError } from '../common/error-codes.js';
import type { JdbcSinkOptions } from './config/options.js';
import type { SourceSchema } from './offsets/state.js';
import { eventOf, type RowEvent, skipDelete } from './records/events.js';
import { fieldsOf, type RecordField, rowFields, signatureOf, surelyShareSignature } from './records/fields.js';
import { formatFor, namingAdvice, sourceOf, surelyShareSource, tableNameOf } from './records/table-names.js';
import { type MappingContext, MisfitError, RowMapping, type SinkRowChange } from './row-mapping.js';
import { type Alteration, Alterations, hasKeyOn, type TableNeeds } from './tables/alterations.js';
import {
  columnChanges,
  digestOf,
  isFromBefore,
  NO_CHANGES,
  nextSchema,
  type SchemaShape,
} from './tables/source-columns.js';
import { isShared, type KnownTable, type Tables } from './tables/tables.js';
import { qualified, type SinkColumn, type SinkTable, type TargetDatabase } from './targets/target.js';
import { CellEncoders } from './values/encoder.js';
import { UnavailableValue } from './values/unavailable-value.js';

/** Records with no schema may each have other fields. */
const MAX_ROUTES = 10_000;

/** What becomes of the events of one source that share a signature. */
interface Route {
  readonly table: KnownTable;
  /** Null for events that change nothing. */
  readonly mapping: RowMapping | null;
  /** Set if the events have columns that the source has since changed. Later events with those are a change again. */
  readonly earlierDigest: string | null;
}

/** Turns records into row changes, and has their tables created or altered where that is called for. */
export class RecordMapper {
  private readonly routes = new Map<string, Route>();
  private last: { readonly event: RowEvent; readonly format: string; readonly route: Route } | null = null;
  private readonly alterations: Alterations;
  private readonly context: MappingContext;

  constructor(
    private readonly target: TargetDatabase,
    private readonly tables: Tables,
    private readonly options: JdbcSinkOptions,
    warnOnce: MappingContext['warnOnce'],
  ) {
    const encoders = new CellEncoders(options, target);
    this.alterations = new Alterations(target, encoders, options);
    this.context = { options, encoders, placeholder: new UnavailableValue(options.placeholder), warnOnce };
  }

  /** Null for a record that changes nothing. Undefined for one that needs `tableOf` and `resolve`, or is bad. */
  knownChange(record: SinkRecord, only?: readonly string[]): SinkRowChange | null | undefined {
    try {
      const event = eventOf(record, this.options);
      const format = event && formatFor(event, this.options);
      if (!event || format === null) return null;
      const route = this.knownRoute(event, format);
      return route && (route.mapping?.changeOf(event, only) ?? null);
    } catch (error) {
      // The error is thrown again in the record's turn, when all the records before it have been written.
      if (error instanceof ConnectError) return undefined;
      throw error;
    }
  }

  /** Null for a tombstone whose delete event named the table. */
  async tableOf(event: RowEvent): Promise<KnownTable | null> {
    const format = formatFor(event, this.options);
    if (format === null) return null;
    const name = tableNameOf(format, event.record.topic, this.options);
    refuseNul([name.schema, name.name]);
    return this.tables.findFor(name, event);
  }

  /** For a record whose table could not be looked up. */
  tableIdOf(record: SinkRecord): string {
    const format = formatFor(eventOf(record, this.options) as RowEvent, this.options) as string;
    return this.tables.usualIdOf(tableNameOf(format, record.topic, this.options));
  }

  /** Makes the table fit the event. Throws a `DataError` or a `ConnectError` that says what it would take otherwise. */
  async resolve(event: RowEvent, found: KnownTable, only?: readonly string[]): Promise<SinkRowChange | null> {
    for (let table = found; ; ) {
      const route = await this.newRoute(event, table);
      if (this.routes.size >= MAX_ROUTES) this.routes.clear();
      this.routes.set(this.idOf(event, formatFor(event, this.options) as string), route);
      try {
        return route.mapping?.changeOf(event, only) ?? null;
      } catch (error) {
        if (!(error instanceof MisfitError)) throw error;
        table = await this.tables.change(route.table, (description) => this.stepsToHold(description, error, event));
        if (table === route.table) throw error;
      }
    }
  }

  private stepsToHold(table: SinkTable | null, { field, value }: MisfitError, event: RowEvent): Alteration[] {
    const column = table && this.alterations.columnFor(table, field);
    const step = table && column && this.alterations.toHold(table, column, field, value, event);
    return step ? [step] : [];
  }

  private knownRoute(event: RowEvent, format: string): Route | undefined {
    const { last } = this;
    const isLikeLast =
      last?.format === format &&
      last.route.table.isCurrent &&
      last.event.record.topic === event.record.topic &&
      surelyShareSignature(last.event, event) &&
      surelyShareSource(last.event, event);
    const route = isLikeLast ? last.route : this.routes.get(this.idOf(event, format));
    if (!route?.table.isCurrent) return undefined;
    if (!isLikeLast) this.last = { event, format, route };
    const { earlierDigest, table } = route;
    return earlierDigest === null || isFromBefore(event, earlierDigest, table.state.schema as SourceSchema)
      ? route
      : undefined;
  }

  private idOf(event: RowEvent, format: string): string {
    return [signatureOf(event), event.record.topic, sourceOf(event), format].join('\0');
  }

  private async newRoute(event: RowEvent, found: KnownTable): Promise<Route> {
    const isTombstone = event.envelope === null && event.action === 'delete';
    const isIdle = isTombstone
      ? !this.findsRow(event, found)
      : !found.description && event.action === 'delete' && this.options.creates;
    if (isIdle) return { table: found, mapping: null, earlierDigest: null };
    const given = fieldsOf(event, this.options);
    refuseNul(given.map((field) => this.alterations.sourceName(field)));
    const { needs: wanted, schema, earlierDigest } = this.needsOf(event, given, found);
    const needs = this.alterations.withOwnColumns(found.description, wanted);
    const plan = (description: SinkTable | null): Alteration[] =>
      description ? this.alterations.next(description, needs) : [this.creation(found, needs)];
    const table = await this.tables.change(found, plan, schema ? { ...found.state, schema } : found.state);
    if (table !== found) return this.newRoute(event, table);
    const description = table.description as SinkTable;
    const pairs = needs.fields.map(
      (field) => [field, this.alterations.columnFor(description, field) as SinkColumn] as const,
    );
    return { table, mapping: new RowMapping(table, event, pairs, this.context), earlierDigest };
  }

  /** Whether a tombstone has a row to delete. Where no key mode is set, it has only if its key is the table's. */
  private findsRow(event: RowEvent, { description, state }: KnownTable): boolean {
    const { options } = this;
    const { key } = event.record;
    const isKeyGiven = options.forRows.keyMode !== 'none';
    if (!description) return isKeyGiven && !options.creates;
    if (isKeyGiven && !state.hasChangeEvents) return true;
    const hasFields = isKeyGiven || key instanceof Struct || key instanceof Map;
    const columns = hasFields
      ? fieldsOf(event, options).map((field) => this.alterations.columnFor(description, field))
      : [undefined];
    if (!columns.includes(undefined) && (isKeyGiven || hasKeyOn(description, columns))) return true;
    // A change event's tombstone follows a delete event, which has done the work under the key's old name.
    return state.hasChangeEvents ? false : (skipDelete(options) ?? false);
  }

  /** Compares a change event's columns with those that the table last followed. */
  private needsOf(
    event: RowEvent,
    fields: readonly RecordField[],
    { state, description }: KnownTable,
  ): { needs: TableNeeds; schema: SourceSchema | null; earlierDigest: string | null } {
    const plain = {
      needs: { event, fields, changes: NO_CHANGES, formerKeys: null },
      schema: null,
      earlierDigest: null,
    };
    const keepsCopy = event.rules.mode !== 'insert' && event.rules.keyMode.startsWith('record_');
    if (event.envelope === null || event.row === null || !keepsCopy || isShared(state)) return plain;
    const shape = this.shapeOf(event, fields);
    const present = description ? state.schema : undefined;
    if (!present) return { ...plain, schema: nextSchema(event, shape, undefined) };
    const digest = digestOf(shape);
    if (digest === digestOf(present)) return plain;

    const since = columnChanges(shape.columns, present.columns);
    const presentName = (name: string): string => since.renamed.find(({ from }) => from === name)?.to ?? name;
    if (isFromBefore(event, digest, present) && isDeepStrictEqual(shape.keys.map(presentName), present.keys)) {
      const kept = fields.filter((field) => !since.dropped.includes(this.alterations.sourceName(field)));
      const renamed = kept.map((field) => {
        const column = presentName(this.alterations.sourceName(field));
        return { ...field, column, isRetyped: since.retyped.includes(column) };
      });
      return { ...plain, needs: { ...plain.needs, fields: renamed }, earlierDigest: digest };
    }
    const changes = columnChanges(present.columns, shape.columns);
    const formerKeys = isDeepStrictEqual(shape.keys, present.keys) ? null : present.keys;
    // A delete has only its key's fields to write, but the table follows all of the row's.
    const needs = { event, fields: fieldsOf({ ...event, action: 'write' }, this.options), changes, formerKeys };
    return { needs, schema: nextSchema(event, shape, present), earlierDigest: null };
  }

  private shapeOf(event: RowEvent, fields: readonly RecordField[]): SchemaShape {
    const { alterations } = this;
    return {
      columns: rowFields(event).map((field) => ({
        name: alterations.sourceName(field),
        type: field.schema && alterations.fieldType(field, event),
      })),
      keys: fields.filter(({ isKey }) => isKey).map((field) => alterations.sourceName(field)),
    };
  }

  private creation({ name }: KnownTable, needs: TableNeeds): Alteration {
    const { options } = this;
    const sql = qualified(this.target.session, name);
    const error = jdbcError.JDBC_TABLE_NOT_WRITABLE;
    if (needs.fields.some(({ schema }) => !schema) || needs.event.action !== 'write') {
      return {
        sql: null,
        problem: `The table ${sql} does not exist, and ${needs.event.action === 'write' ? 'records with no schema' : 'a delete'} cannot define it. Create it.`,
        error,
      };
    }
    const problem = `The table ${sql} does not exist.${name.schema ? ` ${namingAdvice(options)}` : ''}`;
    return { sql: this.alterations.createSql(sql, needs), problem, error };
  }
}

function refuseNul(names: readonly string[]): void {
  if (!names.some((name) => name.includes('\0'))) return;
  throw jdbcError.JDBC_UNSUPPORTED_RECORD('The name of a table or a column cannot hold the character U+0000.');
}
