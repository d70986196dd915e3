import type { Field, Value } from 'penstock/api';
import { adjustFieldName } from '#src/java/index.js';
import type { ColumnFilters } from '../config/column-rules.js';
import { qualifiedName, type TableName } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import { configError } from '../config/settings.js';
import { NULL_CELL, type Tuple } from '../protocol/tuple.js';
import type { PgColumn } from '../server/catalog.js';
import { type CodecContext, type PgCodec, schemaDefault } from '../types/codec.js';
import { mapType } from '../types/mapping.js';
import { maskOf, transformedCodec, transformOf } from '../types/masks.js';
import { textCodec } from '../types/scalars.js';

export type ShapeColumn = PgColumn & ColumnFilters;

/** A table as the capture plan has it, or as the stream says that it was. */
export interface TableShape extends TableName {
  readonly topic: string;
  readonly columns: readonly ShapeColumn[];
  /** The columns of the records' key. None of them is excluded. */
  readonly recordKey: readonly string[];
}

export interface MappedColumn {
  readonly column: ShapeColumn;
  readonly context: CodecContext;
  readonly codec: PgCodec;
  readonly field: Field;
  /** What is sent when a row has no value for it. */
  readonly missing: Value;
}

/** Which columns of a table go into keys and values, and as what. */
export interface TableMapping {
  readonly table: TableName;
  readonly topic: string;
  readonly value: readonly MappedColumn[];
  readonly key: readonly MappedColumn[];
}

function mapColumn(scope: Scope, table: TableName, column: ShapeColumn, isKey: boolean): MappedColumn | null {
  const { settings, log } = scope;
  const context = { settings, log, column: `${qualifiedName(table)}.${column.name}`, nullable: column.nullable, isKey };
  // A mask works on the server's text, whatever the type. The schema has no default or labels, which would tell values.
  const codec = maskOf(column.rules) ? textCodec(context) : mapType(context, column.type, column.modifier);
  if (typeof codec === 'string') {
    const subject = `The column ${column.name} of ${qualifiedName(table)} has the type ${column.type.sql}`;
    if (isKey) {
      throw configError(
        'message.key.columns',
        `${subject}, which cannot be sent in a key. Choose another key with message.key.columns, or leave the ` +
          'table out with table.exclude.list.',
      );
    }
    log.warn(`${subject}, which has no mapping, and is left out. See include.unknown.datatypes.`);
    return null;
  }
  const defaultValue = schemaDefault(codec, column.defaultExpression);
  const schema = {
    ...codec.schema,
    optional: column.nullable || codec.schema.optional,
    ...(defaultValue !== null && { defaultValue }),
  };
  const missing = column.nullable ? null : (defaultValue ?? codec.zero);
  const name = adjustFieldName(column.name, settings['field.name.adjustment.mode']);
  return { column, context, codec, field: { name, schema }, missing };
}

/** The column masked, truncated, or with its source type. A key takes only the mask. */
function withRules(table: TableName, mapped: MappedColumn): MappedColumn {
  const { context, column, codec, field } = mapped;
  const transform = transformOf(context, qualifiedName(table), column, codec);
  if (!transform || transform.parameters.length === 0) return mapped;
  const parameters = new Map([...(field.schema.parameters ?? []), ...transform.parameters]);
  const { alter } = transform;
  return {
    ...mapped,
    field: { ...field, schema: { ...field.schema, parameters } },
    ...(alter && { codec: transformedCodec(codec, alter), missing: alter(mapped.missing) }),
  };
}

function checkFieldNames(table: TableName, columns: readonly MappedColumn[]): void {
  const seen = new Map<string, string>();
  for (const { column, field } of columns) {
    const other = seen.get(field.name);
    if (other !== undefined) {
      throw configError(
        'field.name.adjustment.mode',
        `The columns ${other} and ${column.name} of ${qualifiedName(table)} would both be called ${field.name}. ` +
          'Set field.name.adjustment.mode=avro_unicode, or exclude one of them.',
      );
    }
    seen.set(field.name, column.name);
  }
}

/** Throws a `ConfigError` for a table that cannot be sent faithfully. */
export function mapTable(scope: Scope, table: TableShape): TableMapping {
  const columns = table.columns.flatMap((column) =>
    column.isExcluded ? [] : (mapColumn(scope, table, column, table.recordKey.includes(column.name)) ?? []),
  );
  checkFieldNames(table, columns);
  const key = table.recordKey.map((name) => {
    const mapped = columns.find(({ column }) => column.name === name);
    if (mapped) return maskOf(mapped.column.rules) ? withRules(table, mapped) : mapped;
    throw configError(
      'message.key.columns',
      `Changes to ${qualifiedName(table)} arrive without its key column ${name}, which is newer than they are, or not ` +
        `published. Choose a key among ${columns.map(({ column }) => column.name).join(', ')} with message.key.columns.`,
    );
  });
  const value = columns.map((mapped) => withRules(table, mapped));
  return { table: { schema: table.schema, name: table.name }, topic: table.topic, value, key };
}

/** A row from before its column became NOT NULL keeps its NULL, under a schema that allows it. */
export function allowingNulls<Shape extends TableShape>(shape: Shape, row: Tuple, cellNames: readonly string[]): Shape {
  const nulls = new Set(cellNames.filter((_, cell) => row.start(cell) === NULL_CELL));
  return {
    ...shape,
    columns: shape.columns.map((each) => (nulls.has(each.name) ? { ...each, nullable: true } : each)),
  };
}

/** The cells that the schema of the mapping has no NULL for. */
export function requiredCells({ value }: TableMapping, cellNames: readonly string[]): number[] {
  const required = new Set(value.flatMap(({ column }) => (column.nullable ? [] : [column.name])));
  return cellNames.flatMap((name, cell) => (required.has(name) ? [cell] : []));
}

/** The names of the columns that go into values or keys. */
export function sentColumns({ value, key }: TableMapping): string[] {
  return [...new Set([...value, ...key].map(({ column }) => column.name))];
}
