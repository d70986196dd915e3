import pg from 'pg';
import type { JdbcTableName } from '../../../db/dialect.js';
import type { JdbcSession, JdbcTextRow } from '../../../db/session.js';
import { qualified, type SinkColumn, type SinkTable, type UniqueKey } from '../target.js';
import { literal } from './literals.js';
import { columnType } from './types.js';

/** Every ALTER of a column writes a new version of its row in pg_attribute. */
export const versionSql = (table: string): string => `(
  SELECT concat(sum(xmin::text::bigint), ' ', (SELECT count(*) FROM pg_catalog.pg_trigger WHERE tgrelid = to_regclass(${literal(table)})))
  FROM pg_catalog.pg_attribute WHERE attrelid = to_regclass(${literal(table)}))`;

/** A partition may have triggers and foreign keys of its own. The flags 3 of tgtype are BEFORE and FOR EACH ROW. */
const tableQuery = (table: string): string => `
  SELECT c.oid, n.nspname, c.relkind IN ('r', 'p'), c.relkind = 'r' AND c.relhassubclass, ${versionSql(table)},
    pg_catalog.pg_partition_root(c.oid),
    has_table_privilege(c.oid, 'TRUNCATE'),
    EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = ANY (parts) AND tgenabled = 'O'),
    EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = ANY (parts) AND tgenabled = 'O' AND tgtype & 3 = 3),
    EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE confrelid = ANY (parts)),
    EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE confrelid = ANY (parts) AND confdeltype NOT IN ('a', 'r'))
  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace,
    LATERAL (SELECT c.oid || ARRAY(SELECT relid::oid FROM pg_catalog.pg_partition_tree(c.oid)) AS parts) AS tree
  WHERE c.oid = to_regclass(${literal(table)})`;

/** Domains are followed to their base type, since a cast to one would cut a string short without an error. */
const columnsQuery = (oid: string): string => `
  WITH RECURSIVE ancestors AS (
    SELECT inhparent, 1 AS depth FROM pg_catalog.pg_inherits WHERE inhrelid = ${oid}
    UNION ALL
    SELECT i.inhparent, depth + 1 FROM ancestors JOIN pg_catalog.pg_inherits i ON i.inhrelid = ancestors.inhparent),
  typed AS (
    SELECT a.attnum, a.attname, a.attcollation, a.atttypid AS type, a.atttypmod AS modifier, a.attnotnull AS required,
      a.atthasdef OR a.attidentity <> '' AS filled, a.attgenerated <> '' AS generated, a.attidentity <> 'a' AS updatable
    FROM pg_catalog.pg_attribute a WHERE a.attrelid = ${oid} AND a.attnum > 0 AND NOT a.attisdropped
    UNION ALL
    SELECT attnum, attname, attcollation, t.typbasetype, t.typtypmod, required OR t.typnotnull,
      filled OR t.typdefault IS NOT NULL, generated, updatable
    FROM typed JOIN pg_catalog.pg_type t ON t.oid = typed.type AND t.typtype = 'd')
  SELECT attname, format_type(type, -1), modifier, format_type(type, modifier), required, filled, generated, updatable,
    coalesce(l.collisdeterministic, true),
    (SELECT oprnamespace::regnamespace FROM pg_catalog.pg_operator
      WHERE oprname = '=' AND oprleft = type AND oprright = type AND oprnamespace = t.typnamespace),
    (SELECT json_agg(enumlabel) FROM pg_catalog.pg_enum WHERE enumtypid IN (t.oid, t.typelem)),
    (SELECT inhparent::regclass FROM ancestors JOIN pg_catalog.pg_attribute p ON p.attrelid = inhparent
      WHERE p.attname = typed.attname ORDER BY depth DESC LIMIT 1)
  FROM typed
  JOIN pg_catalog.pg_type t ON t.oid = typed.type AND t.typtype <> 'd'
  LEFT JOIN pg_catalog.pg_collation l ON l.oid = attcollation
  ORDER BY attnum`;

const uniqueKeysQuery = (oid: string): string => `
  SELECT i.indexrelid::regclass, k.conname, i.indisprimary,
    i.indisunique AND i.indisvalid AND i.indimmediate AND i.indpred IS NULL,
    (SELECT json_agg(coalesce(attname, '')) FROM unnest(i.indkey[:i.indnkeyatts - 1]) AS part
      LEFT JOIN pg_catalog.pg_attribute ON attrelid = i.indrelid AND attnum = part)
  FROM pg_catalog.pg_index i
  LEFT JOIN pg_catalog.pg_constraint k ON k.conindid = i.indexrelid AND k.conrelid = i.indrelid AND k.contype <> 'f'
  WHERE i.indrelid = ${oid} AND (i.indisunique OR i.indisexclusion)`;

/** Of two overlapping tables, it is the partition that is detached from its parent. */
const overlappingQuery = (oid: string): string => `
  SELECT n.nspname, c.relname, format('ALTER TABLE %s DETACH PARTITION %s', i.inhparent::regclass, i.inhrelid::regclass)
  FROM (
    SELECT relid, relid AS part FROM pg_catalog.pg_partition_tree(${oid})
    UNION ALL SELECT relid, ${oid} FROM pg_catalog.pg_partition_ancestors(${oid})) AS other
  JOIN pg_catalog.pg_inherits i ON i.inhrelid = other.part
  JOIN pg_catalog.pg_class c ON c.oid = other.relid AND c.oid <> ${oid}
  JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace`;

const EXACT_TYPES = /^(smallint|integer|bigint|uuid|text|character varying)$/;

function columnOf(row: JdbcTextRow, tableSql: string): SinkColumn {
  const [
    name,
    type,
    modifier,
    definition,
    required,
    filled,
    generated,
    updatable,
    deterministic,
    operatorSchema,
    labels,
    ancestor,
  ] = row;
  return {
    ...columnType(type ?? '', Number(modifier)),
    ...(labels && { limits: { labels: new Set(JSON.parse(labels) as string[]) } }),
    name: name ?? '',
    tableSql: ancestor ?? tableSql,
    isNullable: required !== 't',
    required: required === 't' && filled !== 't',
    generated: generated === 't',
    isUpdatable: updatable === 't',
    comparesExactly: deterministic === 't' && EXACT_TYPES.test(type ?? ''),
    definition: definition ?? '',
    equals: operatorSchema && operatorSchema !== 'pg_catalog' ? `OPERATOR(${operatorSchema}.=)` : '=',
  };
}

function uniqueKeyOf([index, constraint, isPrimary, findsRows, columns]: JdbcTextRow, table: string): UniqueKey {
  return {
    columns: JSON.parse(columns ?? '[]') as string[],
    findsRows: findsRows === 't',
    isPrimary: isPrimary === 't',
    dropSql: constraint
      ? `ALTER TABLE ${table} DROP CONSTRAINT ${pg.escapeIdentifier(constraint)}`
      : `DROP INDEX ${index}`,
  };
}

/** The version is read first, so that it is out of date if the table is altered meanwhile. */
export async function describeTable(session: JdbcSession, wanted: JdbcTableName): Promise<SinkTable | null> {
  const [oid, schema, isTable, hasChildren, version, root, mayTruncate, ...flags] = await session.first(
    tableQuery(qualified(session, wanted)),
  );
  if (!oid || !schema) return null;
  const [any = false, beforeRow = false, referring = false, cascading = false] = flags.map((flag) => flag === 't');
  const found = { schema, name: wanted.name };
  const sql = qualified(session, found);
  return {
    ...found,
    sql,
    rootSql: root ?? sql,
    overlapping: (root ? await session.query(overlappingQuery(oid)) : []).map(([other, name, detachSql]) => ({
      schema: other ?? '',
      name: name ?? '',
      detachSql: detachSql ?? '',
    })),
    columns: (await session.query(columnsQuery(oid))).map((row) => columnOf(row, sql)),
    uniqueKeys:
      isTable === 't' ? (await session.query(uniqueKeysQuery(oid))).map((row) => uniqueKeyOf(row, sql)) : null,
    version: version ?? '',
    // A view's triggers are what writes to it.
    triggers: { any: any && isTable === 't', beforeRow, cascading },
    // Postgres refuses to truncate a view, or a table that a foreign key refers to.
    mayTruncate: mayTruncate === 't' && isTable === 't' && !referring,
    hasChildTables: hasChildren === 't',
  };
}
