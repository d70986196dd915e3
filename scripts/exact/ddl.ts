import { BIGINT, INTEGER, TEXT } from './column-types.js';
import type { Feature } from './features.js';
import {
  attachSql,
  type Column,
  columnSql,
  hasPrimaryKey,
  literal,
  nameOf,
  quote,
  type Schema,
  sqlName,
  type Table,
  USER_PUBLICATION,
} from './schema.js';
import { insert, type Statement, someRows, transaction } from './writes.js';

/** Starts the name of each table that is made later, so that a table list can match it in advance. */
export const LATE_STEM = 'late';

/** Changes the model and returns the statements, or returns nothing if it does not suit the table. */
type Change = (schema: Schema, table: Table) => string[] | undefined;

const alter = (table: Table, action: string): string => `ALTER TABLE ${nameOf(table)} ${action}`;

const publish = (schema: Schema, table: Table): string[] =>
  schema.has('publication') ? [`ALTER PUBLICATION ${USER_PUBLICATION} ADD TABLE ${nameOf(table)}`] : [];

/** A masked table's rows must not be seen under another name between two of the statements. */
const perhapsAtomic = (schema: Schema, table: Table, statements: string[]): string[] =>
  table.masked || schema.random.percent(50) ? [transaction(statements)] : statements;

const onColumn =
  (change: (schema: Schema, table: Table, column: Column) => string[]): Change =>
  (schema, table) => {
    const free = table.columns.filter(({ role }) => !role);
    return table.pinned || free.length === 0 ? undefined : change(schema, table, schema.random.pick(free));
  };

function add(schema: Schema, table: Table, column: Column): string {
  if (schema.random.percent(40)) column.default ??= schema.value(column.type);
  column.notNull &&= column.default !== undefined;
  table.columns.push(column);
  return alter(table, `ADD COLUMN ${columnSql(column)}`);
}

const addColumn: Change = (schema, table) =>
  table.pinned ? undefined : [add(schema, table, schema.newColumn(table.columns))];

const dropColumn = onColumn((schema, table, column) => {
  table.columns = table.columns.filter((other) => other !== column);
  const drop = alter(table, `DROP COLUMN ${quote(column.name)}`);
  // A column that comes back under its old name has lost its values.
  return schema.random.percent(30) ? [drop, add(schema, table, { ...column, default: undefined })] : [drop];
});

const renameColumn = onColumn((schema, table, column) => {
  const old = column.name;
  column.name = schema.newColumnName(table.columns);
  return [alter(table, `RENAME COLUMN ${quote(old)} TO ${quote(column.name)}`)];
});

const retypeColumn = onColumn((schema, table, column) => {
  const name = quote(column.name);
  const widens = column.type === INTEGER && schema.random.percent(60);
  // From text to text, only the rewritten values show that anything happened.
  const using = widens ? name : `${name}::text || ${literal(schema.random.pick(['', '!']))}`;
  column.type = widens ? BIGINT : TEXT;
  column.default = undefined;
  return [alter(table, `ALTER ${name} DROP DEFAULT, ALTER ${name} TYPE ${column.type.sql} USING ${using}`)];
});

const toggleNotNull = onColumn((schema, table, column) => {
  const name = quote(column.name);
  column.notNull = !column.notNull;
  if (!column.notNull) return [alter(table, `ALTER ${name} DROP NOT NULL`)];
  const fill = `UPDATE ${nameOf(table)} SET ${name} = ${literal(schema.value(column.type))} WHERE ${name} IS NULL`;
  return [fill, alter(table, `ALTER ${name} SET NOT NULL`)];
});

const createTable: Change = (schema) => {
  const table = schema.newTable('public', schema.newName(LATE_STEM), schema.sometimes('partitions', 25));
  const create = transaction([...schema.create(table), ...publish(schema, table)]);
  return [create, insert(schema, table, 3 + schema.random.below(8))];
};

const swapTable: Change = (schema, table) => {
  if (table.pinned || table.partitioning) return undefined;
  const name = schema.newName('next');
  const columns = table.columns.flatMap((column) => (column.generated ? [] : [quote(column.name)])).join(', ');
  const next = sqlName(table, name);
  const fill = [
    ...schema.createAs(table, name),
    `INSERT INTO ${next} (${columns}) SELECT ${columns} FROM ${nameOf(table)} WHERE NOT ${someRows(schema)}`,
  ];
  const swap = [
    `DROP TABLE ${nameOf(table)}`,
    `ALTER TABLE ${next} RENAME TO ${quote(table.name)}`,
    ...publish(schema, table),
  ];
  const atOnce = table.masked || schema.random.percent(50);
  return atOnce ? [transaction([...fill, ...swap])] : [transaction(fill), transaction(swap)];
};

const renameTable: Change = (schema, table) => {
  if (table.masked) return undefined;
  const old = nameOf(table);
  table.name = schema.newName(LATE_STEM);
  return [`ALTER TABLE ${old} RENAME TO ${table.name}`];
};

const dropTable: Change = (schema, table) => {
  if (table.pinned || table.masked || schema.tables.length < 3) return undefined;
  schema.tables = schema.tables.filter((other) => other !== table);
  return [`DROP TABLE ${nameOf(table)}`];
};

const truncate: Change = (schema, table) => {
  const statement = `TRUNCATE ${!table.partitioning && schema.random.percent(50) ? 'ONLY ' : ''}${nameOf(table)}`;
  if (schema.random.percent(15)) return [transaction([statement], 'ROLLBACK')];
  return perhapsAtomic(schema, table, [insert(schema, table, 1), statement, insert(schema, table, 6)]);
};

const truncatePartition: Change = ({ random }, table) =>
  table.partitioning && [`TRUNCATE ${sqlName(table, random.pick(table.partitions).name)}`];

const addPartition: Change = (schema, table) => {
  if (!table.partitioning || table.partitioning === 'HASH') return undefined;
  const index = Math.max(...table.partitions.map((partition) => partition.index)) + 1;
  const fill = (target: string): string[] => {
    const narrowed = { ...table, partitions: table.partitions.slice(-1) };
    const statement = insert(schema, narrowed, 4, target);
    table.nextId = narrowed.nextId;
    return [statement];
  };
  if (schema.random.percent(50)) return perhapsAtomic(schema, table, schema.createPartition(table, index, fill));
  return [transaction(schema.createPartition(table, index)), ...fill(nameOf(table))];
};

const removePartition: Change = (schema, table) => {
  if (table.partitioning === 'HASH' || table.partitions.length < 2) return undefined;
  const partition = schema.random.pick(table.partitions);
  table.partitions = table.partitions.filter((other) => other !== partition);
  const target = sqlName(table, partition.name);
  return [
    table.masked || schema.random.percent(50) ? `DROP TABLE ${target}` : alter(table, `DETACH PARTITION ${target}`),
  ];
};

const reattachPartition: Change = (schema, table) => {
  if (!table.partitioning) return undefined;
  const partition = schema.random.pick(table.partitions);
  const target = sqlName(table, partition.name);
  return perhapsAtomic(schema, table, [
    alter(table, `DETACH PARTITION ${target}`),
    `DELETE FROM ${target} WHERE ${someRows(schema)}`,
    attachSql(table, partition),
  ]);
};

/** Updates of a published table fail while it has no identity, so the table never lacks one between transactions. */
const changeKey: Change = (schema, table) => {
  if (table.pinned || table.masked || table.partitioning || !hasPrimaryKey(table)) return undefined;
  const drop = `DO $$ BEGIN EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', ${literal(nameOf(table))}, (SELECT conname \
FROM pg_constraint WHERE contype = 'p' AND conrelid = ${literal(nameOf(table))}::regclass)); END $$`;
  const mayLoseKey = table.identity !== 'INDEX' && table.columns.every(({ generated }) => !generated);
  if (schema.allowsKeyless && mayLoseKey && schema.random.percent(30)) {
    table.key = 'none';
    table.identity = 'FULL';
    return [alter(table, 'REPLICA IDENTITY FULL'), drop];
  }
  table.key = table.key === 'primary' ? 'composite' : 'primary';
  const columns = table.key === 'primary' ? 'id' : 'part, id';
  return [transaction([drop, alter(table, `ADD CONSTRAINT ${schema.newName('key')} PRIMARY KEY (${columns})`)])];
};

const addLabel: Change = (schema) => {
  const label = schema.newName('label');
  schema.labels.push(label);
  return [`ALTER TYPE mood ADD VALUE '${label}' BEFORE '${schema.labels[0]}'`];
};

const renameLabel: Change = (schema) => {
  const label = schema.newName('label');
  const [old = ''] = schema.labels.splice(schema.random.below(schema.labels.length), 1, label);
  for (const column of schema.tables.flatMap((table) => table.columns)) {
    if (column.type.sql.startsWith('mood')) column.default = column.default?.replaceAll(old, label);
  }
  return [`ALTER TYPE mood RENAME VALUE '${old}' TO '${label}'`];
};

/** The connector chooses its publication's name, so this looks for it. */
const unpublish: Change = (_schema, table) => {
  if (table.pinned) return undefined;
  const relation = `${literal(nameOf(table))}::regclass`;
  return [
    `DO $$ DECLARE r record; BEGIN FOR r IN SELECT pubname, prrelid::regclass FROM pg_publication_rel \
JOIN pg_publication p ON p.oid = prpubid WHERE ${relation} IN (prrelid, pg_partition_root(prrelid)) \
LOOP EXECUTE format('ALTER PUBLICATION %I DROP TABLE ONLY %s', r.pubname, r.prrelid); END LOOP; END $$`,
  ];
};

const CHANGES: readonly (readonly [Feature, readonly Change[]])[] = [
  ['column-ddl', [addColumn, addColumn, dropColumn, renameColumn, retypeColumn, toggleNotNull]],
  ['table-ddl', [createTable, swapTable, renameTable, dropTable]],
  ['partition-ddl', [addPartition, addPartition, removePartition, reattachPartition, truncatePartition]],
  ['truncates', [truncate, truncate]],
  ['key-ddl', [changeKey, changeKey]],
  ['enum-ddl', [addLabel, renameLabel]],
  ['unpublish', [unpublish]],
];

/** One random change of the schema, or a truncate. It is empty if none of the seed's features offers one. */
export function randomDdl(schema: Schema): Statement[] {
  const { random } = schema;
  const offered = CHANGES.flatMap(([feature, changes]) => (schema.has(feature) ? changes : []));
  for (const change of random.shuffled(offered)) {
    for (const table of random.shuffled(schema.tables)) {
      const statements = change(schema, table);
      if (statements) return statements.map((sql) => ({ sql, superuser: change === unpublish }));
    }
  }
  return [];
}
