import type { Field, Value } from 'penstock/api';
import { capturesColumn, customKey, qualifiedName, type TableName } from '../config/filters.js';
import { refusal } from '../config/settings.js';
import type { Scope } from '../scope.js';
import type { Column } from '../server/catalog.js';
import type { Codec, Site } from '../types/codec.js';
import { schemaDefault } from '../types/defaults.js';
import { mapType } from '../types/mapping.js';
import { alterationOf, alteredCodec } from '../types/masks.js';
import { fieldName } from './names.js';

export interface TableShape extends TableName {
  readonly columns: readonly Column[];
  /** The table's own key, which `message.key.columns` may replace. */
  readonly key: readonly string[];
}

export interface MappedColumn {
  readonly column: Column;
  readonly site: Site;
  readonly codec: Codec;
  readonly field: Field;
  /** What is sent when a row has no value for it. */
  readonly missing: Value;
}

/** Which columns of a table go into keys and values, and as what. */
export interface TableMapping {
  readonly table: TableName;
  readonly value: readonly MappedColumn[];
  readonly key: readonly MappedColumn[];
}

function mapColumn(scope: Scope, table: TableName, column: Column, isKey: boolean): MappedColumn | null {
  const { settings, log } = scope;
  const site = { settings, log, column: `${qualifiedName(table)}.${column.name}`, nullable: column.nullable, isKey };
  const codec = mapType(site, column.type, column.modifier);
  if (typeof codec === 'string') {
    const subject = `The column ${column.name} of ${qualifiedName(table)} has the type ${column.type.sql}`;
    if (isKey) {
      throw refusal(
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
  return { column, site, codec, field: { name: fieldName(settings, column.name), schema }, missing };
}

/** The column as values have it: masked, truncated, or with its source type. */
function forValue(table: TableName, mapped: MappedColumn): MappedColumn {
  const { site, column, codec, field } = mapped;
  const alteration = alterationOf(site, qualifiedName(table), column, codec);
  if (!alteration || alteration.parameters.length === 0) return mapped;
  const parameters = new Map([...(field.schema.parameters ?? []), ...alteration.parameters]);
  const { alter } = alteration;
  return {
    ...mapped,
    field: { ...field, schema: { ...field.schema, parameters } },
    ...(alter && { codec: alteredCodec(codec, alter), missing: alter(mapped.missing) }),
  };
}

/** Debezium streams an excluded key column as optional and without a default, and keys must keep their bytes. */
function onlyInKeys(mapped: MappedColumn): MappedColumn {
  return { ...mapped, field: { ...mapped.field, schema: { ...mapped.codec.schema, optional: true } } };
}

function checkFieldNames(table: TableName, columns: readonly MappedColumn[]): void {
  const seen = new Map<string, string>();
  for (const { column, field } of columns) {
    const other = seen.get(field.name);
    if (other !== undefined) {
      throw refusal(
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
  const names = table.columns.map((column) => column.name);
  const custom = customKey(scope.settings, table, names);
  const keyNames = custom.length > 0 ? custom : table.key;
  const value: MappedColumn[] = [];
  const byName = new Map<string, MappedColumn>();
  for (const column of table.columns) {
    const isCaptured = capturesColumn(scope.settings, table, column.name);
    const isKey = keyNames.includes(column.name);
    const mapped = isCaptured || isKey ? mapColumn(scope, table, column, isKey) : null;
    if (mapped) byName.set(column.name, isCaptured ? mapped : onlyInKeys(mapped));
    if (mapped && isCaptured) value.push(forValue(table, mapped));
  }
  checkFieldNames(table, [...byName.values()]);
  const key = keyNames.map((name) => {
    const mapped = byName.get(name);
    if (mapped) return mapped;
    throw refusal(
      'message.key.columns',
      `Changes to ${qualifiedName(table)} arrive without its key column ${name}, which is generated, newer than ` +
        `they are, or not published. Choose a key among ${names.join(', ')} with message.key.columns.`,
    );
  });
  return { table: { schema: table.schema, name: table.name }, value, key };
}
