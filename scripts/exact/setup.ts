// The database as the connector first finds it, and the connector's settings for it.
import { CREATE_TYPES, NAN_TYPE, SECRET_STRING, SECRET_TYPES } from './column-types.js';
import { LATE_STEM } from './ddl.js';
import { addToList, type Config, escapePattern } from './lists.js';
import { hasPrimaryKey, nameOf, ORDER_COLUMN, quote, type Schema, type Table, USER_PUBLICATION } from './schema.js';
import { SECRET_TEXT } from './secrets.js';
import { insert } from './writes.js';

export interface Setup {
  readonly statements: readonly string[];
  readonly config: Config;
  /** The snapshot has at least this many rows, unless a remedy leaves a table out. */
  readonly snapshotRows: number;
  /** The entry for a table that the list lacks at first. */
  readonly unlisted?: string;
}

export const FENCE_TABLE = 'fence';
/** It is never captured and has no identity, so publishing it would make its updates fail. */
export const BYSTANDER_WRITE = 'UPDATE bystander SET id = id + 1';

const ORDER_KEY = 'snapshot.scan.order.columns';
const STAR_KEY = 'column.mask.with.8.chars';
const HASH_KEY = 'column.mask.hash.v2.SHA-256.with.salt.pepper';
const HIDING_KEYS = [STAR_KEY, HASH_KEY, 'column.exclude.list'];

/** The names of a pair get one topic from Debezium, or topics that Kafka takes for one, or differ only in case. */
const ODD_PAIRS = [
  ['заказы', 'товары'],
  ['a b', 'a_b'],
  ['x.y', 'x_y'],
  ['Orders', 'orders'],
  ['we"ird', "we'ird"],
  ['select', 'ünï$(code)'],
];

const patternOf = ({ schema, name }: Table): string => escapePattern(`${schema}.${name}`);

export const hasBystander = (schema: Schema): boolean =>
  schema.has('bystander') && (schema.has('table-list') || schema.has('publication'));

function chooseTables(schema: Schema): Table[] {
  const { random } = schema;
  const odd = schema.has('odd-names') ? random.pick(ODD_PAIRS) : [];
  const tables = Array.from({ length: 2 + random.below(3) }, (_, index) => {
    const partitioned = schema.sometimes('partitions', index === 0 ? 100 : 20);
    const namespace = index >= odd.length && schema.sometimes('odd-names', 50) ? 'Other Schema' : 'public';
    return schema.newTable(namespace, odd[index] ?? schema.newName('t'), partitioned);
  });
  if (!schema.has('inheritance')) return tables;
  const parent = { ...schema.newTable('public', schema.newName('parent')), pinned: true };
  const columns = [...parent.columns, schema.newColumn(parent.columns)];
  // Its ids overlap its parent's, since a key does not span an inheritance tree.
  return [...tables, parent, { ...parent, name: schema.newName('child'), columns, parent }];
}

function addSecret(schema: Schema, table: Table, type = schema.random.pick(SECRET_TYPES)): string {
  const name = schema.newName('secret');
  table.columns.push({ name, type, notNull: schema.random.percent(30), role: 'secret' });
  table.masked = true;
  return name;
}

function hideColumns(schema: Schema, tables: readonly Table[], config: Config): void {
  const { random } = schema;
  const hide = (table: Table, column: string, key = random.pick(HIDING_KEYS)): void =>
    addToList(config, key, `${patternOf(table)}\\.${column}`);
  const candidates = random.shuffled(tables.filter(({ pinned }) => !pinned));
  for (const table of schema.has('masks') ? candidates.slice(0, 2) : []) {
    for (let count = 1 + random.below(2); count > 0; count--) hide(table, addSecret(schema, table));
  }
  const plainlyNamed = candidates.find(({ schema, name }) => schema === 'public' && /^t_\d+$/.test(name));
  if (!schema.has('hidden-keys') || !plainlyNamed) return;
  if (plainlyNamed.partitioning || random.percent(30)) {
    const column = addSecret(schema, plainlyNamed, SECRET_STRING);
    hide(plainlyNamed, column, random.pick([STAR_KEY, HASH_KEY]));
    config[`${ORDER_KEY}.public.${plainlyNamed.name}`] = column;
    return;
  }
  Object.assign(plainlyNamed, { key: 'text', masked: true, secretCodes: true });
  hide(plainlyNamed, 'code', schema.allowsKeyless ? random.pick(HIDING_KEYS) : HASH_KEY);
}

/** The table as the user's publication lists it. Row filters and column lists came with Postgres 15. */
function publicationEntry(schema: Schema, table: Table): string {
  const entry = `${table.partitioning ? '' : 'ONLY '}${nameOf(table)}`;
  const kind = schema.random.below(3);
  if (schema.version < 15 || table.pinned || table.partitioning || !hasPrimaryKey(table)) return entry;
  if (kind === 0 && table.key !== 'text') {
    table.pinned = true;
    return `${entry} WHERE (id % 3 <> 0)`;
  }
  if (kind !== 1 || table.identity !== 'DEFAULT') return entry;
  const listed = table.columns.flatMap(({ name, generated }) => (generated ? [] : [quote(name)]));
  addSecret(schema, table);
  table.pinned = true;
  return `${entry} (${listed.join(', ')})`;
}

function publish(schema: Schema, tables: readonly Table[], config: Config): string[] {
  if (!schema.has('publication')) return [];
  config['publication.name'] = USER_PUBLICATION;
  const entries = [FENCE_TABLE, ...tables.map((table) => publicationEntry(schema, table))];
  const options = `publish_via_partition_root = ${schema.random.percent(60)}`;
  return [`CREATE PUBLICATION ${USER_PUBLICATION} FOR TABLE ${entries.join(', ')} WITH (${options})`];
}

function secureRows(table: Table): string[] {
  return [
    `ALTER TABLE ${nameOf(table)} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY`,
    `CREATE POLICY even ON ${nameOf(table)} USING (id % 2 = 0)`,
  ];
}

export function randomSetup(schema: Schema): Setup {
  const { random } = schema;
  const config: Config = {
    [ORDER_KEY]: random.pick([ORDER_COLUMN, ORDER_COLUMN, 'id']),
    ...(random.percent(25) && { 'snapshot.scan.order.merge': 'true' }),
    'topic.creation.default.replication.factor': '1',
    'topic.creation.default.partitions': random.pick(['1', '3']),
    ...(schema.has('compaction') && { 'topic.creation.default.cleanup.policy': 'compact' }),
  };
  const tables = chooseTables(schema);
  if (schema.has('nan')) tables[0]?.columns.push({ name: 'measure', type: NAN_TYPE, notNull: false });
  if (schema.has('unlogged') && !schema.has('publication')) {
    tables.push({ ...schema.newTable('public', schema.newName('unlogged')), unlogged: true });
  }
  hideColumns(schema, tables, config);
  const publication = publish(schema, tables, config);

  // A setting for a table that is not captured could be taken for a mistake.
  const unnamed = tables.filter(({ name }) => !(`${ORDER_KEY}.public.${name}` in config));
  const unlisted = schema.has('table-list') && schema.has('list-changes') ? random.pick(unnamed) : undefined;
  const listed = tables.filter((table) => table !== unlisted);
  if (schema.has('table-list')) {
    config['table.include.list'] = [`public\\.${FENCE_TABLE}`, `.*\\.${LATE_STEM}_.*`, ...listed.map(patternOf)].join();
  }
  const statements = [
    'CREATE SCHEMA "Other Schema"',
    ...CREATE_TYPES,
    `CREATE TABLE ${FENCE_TABLE} (id serial PRIMARY KEY, ${ORDER_COLUMN} timestamp)`,
    ...(hasBystander(schema)
      ? [`CREATE TABLE bystander AS SELECT 0 AS id, localtimestamp AS ${ORDER_COLUMN}, '${SECRET_TEXT}' AS v`]
      : []),
    ...tables.flatMap((table) => [...schema.create(table), insert(schema, table, 20 + random.below(20))]),
    ...(schema.has('row-security') ? secureRows(random.pick(tables)) : []),
    ...publication,
  ];
  return { statements, config, snapshotRows: listed.length * 13, unlisted: unlisted && patternOf(unlisted) };
}
