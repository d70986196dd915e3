import pg from 'pg';
import { jdbcError } from '../../common/error-codes.js';
import { groupIndexes, type JdbcColumn, type JdbcColumnKind, type JdbcDialect } from '../../db/dialect.js';
import type { CellFinder } from '../../db/result.js';

/** By type OID. Every other type is sent as the server's text. */
const KINDS: Readonly<Record<number, JdbcColumnKind>> = {
  16: 'boolean',
  17: 'hexBytes',
  20: 'int64',
  21: 'int16',
  23: 'int32',
  26: 'int64',
  700: 'float32',
  701: 'float64',
  790: 'money',
  1082: 'date',
  1083: 'time',
  1114: 'datetime',
  1184: 'instant',
  1266: 'zonedTime',
  1560: 'textBits',
  1700: 'decimal',
};

interface PostgresJdbcColumn extends JdbcColumn {
  readonly field: pg.FieldDef;
}

function limitsOf(kind: JdbcColumnKind, modifier: number): { precision: number; scale: number } {
  if (kind === 'decimal' && modifier >= 4) {
    // The scale is a signed number of 11 bits.
    return { precision: (modifier - 4) >> 16, scale: (((modifier - 4) & 0x7ff) ^ 0x400) - 0x400 };
  }
  if (/^(datetime|instant|time|zonedTime)$/.test(kind)) return { precision: 0, scale: modifier < 0 ? 6 : modifier };
  return { precision: kind === 'textBits' ? Math.max(modifier, 0) : 0, scale: 0 };
}

/** Gives only what a row description says. The dialect's `describe` adds the rest from the catalog. */
export function columnOf(field: pg.FieldDef): PostgresJdbcColumn {
  const kind = KINDS[field.dataTypeID] ?? 'text';
  const limits = limitsOf(kind, field.dataTypeModifier);
  return {
    field,
    name: field.name,
    kind: kind === 'textBits' && limits.precision === 1 ? 'boolean' : kind,
    type: String(field.dataTypeID),
    ...limits,
    nullable: true,
    autoIncrement: false,
    pageable: true,
  };
}

export const findCells: CellFinder = (bytes, start, cells, base, width) => {
  let at = start + 2;
  for (let cell = base; cell < base + 2 * width; cell += 2) {
    const length = bytes.readInt32BE(at);
    at += 4;
    cells[cell] = length < 0 ? -1 : at;
    if (length > 0) at += length;
    cells[cell + 1] = at;
  }
};

const TABLE_TYPES: Readonly<Record<string, string>> = {
  r: 'TABLE',
  p: 'PARTITIONED TABLE',
  v: 'VIEW',
  m: 'MATERIALIZED VIEW',
  f: 'FOREIGN TABLE',
};

/** ORDER BY finds a type's own operators anywhere, but `>` only on the search path: off it, citext compares as text. */
const HAS_HIDDEN_OPERATORS = `EXISTS (
  SELECT FROM pg_catalog.pg_opclass o JOIN pg_catalog.pg_namespace s ON s.oid = o.opcnamespace
  WHERE o.opcintype = t.oid AND o.opcdefault AND s.nspname <> ALL (current_schemas(true)))`;

export const postgresDialect: JdbcDialect = {
  quote: pg.escapeIdentifier,
  literal: (_column, text) => pg.escapeLiteral(text),
  seeksRows: true,
  nullsLast: (expression) => `${expression} NULLS LAST`,

  digest(expressions) {
    const parts = expressions.map(
      (value, index) => `coalesce('${index}:' || length(${value}::text) || ':' || ${value}::text COLLATE "C", '')`,
    );
    return `('x' || left(md5(${parts.join(' || ')}), 12))::bit(48)::bigint`;
  },

  checksum: (expressions) => `(hashtext(ROW(${expressions.join(', ')})::text COLLATE "C")::bigint + ${2 ** 31})`,
  exactly: ({ name }) => pg.escapeIdentifier(name),

  async describe(session, select) {
    const columns = (await session.columnsOf(select)) as readonly PostgresJdbcColumn[];
    if (columns.length === 0) return [];
    const fields = columns.map(({ field }, index) => `(${[index, field.tableID, field.columnID, field.dataTypeID]})`);
    const facts = await session.query(`
      SELECT format_type(t.oid, NULL), a.attnotnull OR (d.typtype = 'd' AND d.typnotnull),
        a.attidentity <> '' OR pg_get_expr(e.adbin, e.adrelid) LIKE 'nextval(%', t.typtype IN ('c', 'p') OR ${HAS_HIDDEN_OPERATORS},
        scale(1::money::numeric), f.attribute > 0 AND a.attisdropped IS NOT FALSE
      FROM (VALUES ${fields.join(', ')}) f (place, relation, attribute, type)
      JOIN pg_catalog.pg_type t ON t.oid = f.type::oid
      LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = f.relation::oid AND a.attnum = f.attribute
      LEFT JOIN pg_catalog.pg_type d ON d.oid = a.atttypid
      LEFT JOIN pg_catalog.pg_attrdef e ON e.adrelid = a.attrelid AND e.adnum = a.attnum
      ORDER BY f.place`);
    return columns.map(({ field: _field, ...column }, index) => {
      const [type, required, serial, incomparable, moneyScale, isGone] = facts[index] ?? [];
      if (isGone === 't')
        throw jdbcError.JDBC_COLUMNS_CHANGED(`The column ${column.name} was dropped while it was looked up.`);
      return {
        ...column,
        type: type ?? column.type,
        scale: column.kind === 'money' ? Number(moneyScale) : column.scale,
        nullable: required !== 't',
        autoIncrement: serial === 't',
        pageable: incomparable !== 't',
      };
    });
  },

  async tables(session) {
    const rows = await session.query(`
      SELECT current_database(), n.nspname, c.relname, c.relkind
      FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
      WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'`);
    return rows.map(([catalog, schema, name, kind]) => ({
      catalog: catalog ?? '',
      schema: schema ?? '',
      name: name ?? '',
      type: TABLE_TYPES[kind ?? ''] ?? '',
    }));
  },

  async indexes(session, { schema, name }) {
    // The key of an inheritance parent does not hold across its children, whose rows it also returns.
    const rows = await session.query(`
      SELECT i.indexrelid, a.attname, (i.indisunique AND NOT (c.relkind = 'r' AND c.relhassubclass))::int,
        i.indisprimary::int
      FROM pg_catalog.pg_index i
      JOIN pg_catalog.pg_class c ON c.oid = i.indrelid
      JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
      CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k (attribute, place)
      LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.attribute
      WHERE n.nspname = ${pg.escapeLiteral(schema)} AND c.relname = ${pg.escapeLiteral(name)}
        AND i.indisvalid AND i.indpred IS NULL AND k.place <= i.indnkeyatts
      ORDER BY i.indexrelid, k.place`);
    return groupIndexes(rows);
  },

  async storage(session, { schema, name }) {
    const table = pg.escapeLiteral(`${pg.escapeIdentifier(schema)}.${pg.escapeIdentifier(name)}`);
    return (await session.first(`SELECT pg_relation_filenode(${table})`))[0] ?? null;
  },

  async clock(session) {
    return Number((await session.first('SELECT extract(epoch FROM now())'))[0]) * 1000;
  },
};
