// Decides once which rows and columns are captured, and as what. Validation, snapshots, the stream and verify all read it.
import { ConfigError, type ConfigProblem } from 'penstock/api';
import { capturesTable, excludesTable, isSignalTable, qualifiedName, tableId } from '../config/filters.js';
import { NameList, patternFor } from '../config/name-list.js';
import type { PostgresSettings } from '../config/settings.js';
import { mapTable, type TableShape } from '../events/table-mapping.js';
import type { Scope } from '../scope.js';
import { type CatalogTable, type ListedTable, sqlName } from '../server/catalog.js';
import { newPublication, type Publication } from '../server/publication.js';
import { handlingModes } from '../types/mapping.js';
import { maskOf } from '../types/masks.js';
import { type Catalog, describe, isTable } from './catalog.js';
import { filterColumn, formerNamesIn, isHidden, type TableAliases, unknownColumnProblems } from './columns.js';
import { type Coverage, coverageBy } from './coverage.js';
import { type CapturedColumn, chooseKey } from './keys.js';
import { type PublicationPlan, planPublication, willHaveIdentity } from './publication-plan.js';
import type { CaptureState } from './state.js';
import { assignTopics } from './topics.js';

/** A table that stores rows of a captured table: that table itself, or one of its partitions. */
export interface Leaf extends CatalogTable {
  /** Null while it is not published. */
  readonly coverage: Coverage | null;
  /** The transactions that attached it, and each partition between it and the captured table. Null if it is that table. */
  readonly attachedBy: string | null;
}

export interface CapturedTable extends Omit<CatalogTable, 'columns'>, TableShape, TableAliases {
  readonly columns: readonly CapturedColumn[];
  /** The columns of a unique index. See `KeyChoice`. */
  readonly key: readonly string[];
  readonly leaves: readonly Leaf[];
  /** Some of its partitions are left out. */
  readonly isPartial: boolean;
  /** A condition that lets Postgres pass over the partitions that are left out. */
  readonly bounds?: string;
}

export interface CapturePlan {
  readonly tables: readonly CapturedTable[];
  /** They pass the filters, but the publication, which here says which tables are meant, does not have them. */
  readonly unpublished: readonly ListedTable[];
  /** Whether each partition is a table of its own. */
  readonly byPartition: boolean;
  /** Null if nothing is streamed. */
  readonly publication: PublicationPlan | null;
  /** Nothing may be sent unless there are none. */
  readonly problems: readonly ConfigProblem[];
}

/** What earlier runs have settled. */
export type CaptureHistory = Pick<CaptureState, 'byPartition' | 'tables' | 'formerTables' | 'hiddenColumns'>;

const TABLE_LIST = 'table.include.list';

function leaveOutRemedy(settings: PostgresSettings, table: ListedTable): string {
  return settings[TABLE_LIST].length > 0
    ? `Narrow ${TABLE_LIST} to leave it out.`
    : `Add ${patternFor(qualifiedName(table))} to table.exclude.list.`;
}

/** The highest tables that pass the filters. With `byPartition`, the lowest. */
function selectTables(settings: PostgresSettings, { tree }: Catalog, byPartition: boolean): ListedTable[] {
  const passing = tree.tables.filter(
    (table) =>
      isTable(table) &&
      capturesTable(settings, table) &&
      !tree.pathToRoot(table).some((each) => each !== table && excludesTable(settings, each)),
  );
  const oids = new Set(passing.map(({ oid }) => oid));
  const rivalsOf = (table: ListedTable): ListedTable[] =>
    byPartition ? tree.descendants(table) : tree.pathToRoot(table).slice(1);
  return passing.filter((table) => !rivalsOf(table).some(({ oid }) => oids.has(oid)));
}

/** A list that names a view would otherwise just get nothing for it. */
function viewProblems(settings: PostgresSettings, { tree }: Catalog): ConfigProblem[] {
  const named = new NameList(settings[TABLE_LIST].literals);
  return tree.tables.flatMap((table) => {
    const entry = named.sources[named.indexOf(qualifiedName(table))];
    if (isTable(table) || entry === undefined) return [];
    const subject = `${qualifiedName(table)} is a ${table.kind === 'f' ? 'foreign table' : 'view'}`;
    const message = `${subject}, which cannot be captured. Remove ${entry} from ${TABLE_LIST}.`;
    return [{ key: TABLE_LIST, message }];
  });
}

function unstreamableProblems(settings: PostgresSettings, table: CapturedTable): ConfigProblem[] {
  return table.leaves.flatMap((leaf) => {
    const name = qualifiedName(leaf);
    const subject = leaf.oid === table.oid ? name : `The partition ${name} of ${qualifiedName(table)}`;
    const problem = (text: string): ConfigProblem[] => [{ key: TABLE_LIST, message: `${subject} ${text}` }];
    if (leaf.kind === 'f') {
      return problem(`is a foreign table, whose changes Postgres cannot stream. ${leaveOutRemedy(settings, leaf)}`);
    }
    if (leaf.isLogged) return [];
    return problem(
      'is unlogged, so Postgres cannot stream its changes. Leave it out with the table filters, or log it. ' +
        `Run: ALTER TABLE ${sqlName(leaf)} SET LOGGED;`,
    );
  });
}

function generatedColumnProblems(settings: PostgresSettings, table: CapturedTable): ConfigProblem[] {
  const listsColumns = settings['column.include.list'].length > 0;
  return table.columns.flatMap((column) => {
    const { generation } = column;
    if (!generation || column.isExcluded) return [];
    const name = `${qualifiedName(table)}.${column.name}`;
    const remedy = listsColumns
      ? 'Narrow column.include.list to leave it out.'
      : `Add ${patternFor(name)} to column.exclude.list.`;
    const problem = (text: string): ConfigProblem[] => [
      { key: 'column.exclude.list', message: `The generated column ${name} ${text}. ${remedy}` },
    ];
    // A list of the columns to send asks for this one in so many words.
    const hidden = table.columns.find(
      (input) => generation.inputs.includes(input.number) && (listsColumns ? maskOf(input.rules) : isHidden(input)),
    );
    if (hidden && !isHidden(column)) return problem(`would give away ${hidden.name}, which is masked or excluded`);
    if (generation.isTrusted || table.key.length > 0 || !settings.snapshotPolicy.streams) return [];
    return problem("calls another role's function, which the connector does not run, and no key finds its value");
  });
}

function mappingProblems(scope: Scope, table: CapturedTable): readonly ConfigProblem[] {
  try {
    mapTable(scope, table);
    return [];
  } catch (error) {
    if (error instanceof ConfigError) return error.problems;
    throw error;
  }
}

/** The columns that every old row carries, or null for all. */
function commonIdentity(partialLeaves: readonly Leaf[]): readonly string[] | null {
  const [first] = partialLeaves;
  return first?.identity?.filter((name) => partialLeaves.every(({ identity }) => identity?.includes(name))) ?? null;
}

class Planner {
  readonly problems: ConfigProblem[] = [];
  private readonly coverageOf: (table: ListedTable) => Coverage | null;
  private readonly earlierKeys: ReadonlyMap<string, readonly string[]>;

  constructor(
    private readonly scope: Scope,
    private readonly catalog: Catalog,
    private readonly publication: Publication | null,
    private readonly history: CaptureHistory,
  ) {
    this.coverageOf = publication ? coverageBy(publication, catalog.tree) : () => null;
    this.earlierKeys = new Map(history.tables.map((table) => [tableId(table), table.key]));
  }

  /** Where the config lists no tables and the connector may not add any, the publication says which are meant. */
  isLeftToPublication(table: ListedTable, isManaged: boolean): boolean {
    const { settings } = this.scope;
    if (!this.publication || isManaged) return false;
    if ([table, ...this.catalog.tree.leaves(table)].some(this.coverageOf)) return false;
    if (isSignalTable(settings, table)) return true;
    const isListed = settings[TABLE_LIST].length > 0 && settings['publication.autocreate.mode'] !== 'no_tables';
    return !isListed && !this.earlierKeys.has(tableId(table));
  }

  plan(listed: ListedTable, topic: string): CapturedTable {
    const { scope, catalog } = this;
    const { settings } = scope;
    const { tree } = catalog;
    const described = describe(catalog, listed);
    const allLeaves = tree.leaves(listed);
    const attachedBy = (leaf: ListedTable): string | null => {
      const path = tree.pathToRoot(leaf);
      return (
        path
          .slice(0, path.indexOf(listed))
          .map((each) => each.attachedBy)
          .join() || null
      );
    };
    const leaves = allLeaves
      .filter((leaf) => leaf === listed || !tree.pathToRoot(leaf).some((each) => excludesTable(settings, each)))
      .map((leaf) => ({ ...describe(catalog, leaf), coverage: this.coverageOf(leaf), attachedBy: attachedBy(leaf) }));
    const inherited = listed.isPartition ? [] : tree.ancestors(listed);
    const aliases = {
      names: tree.pathToRoot(listed).map(qualifiedName),
      relatives: [...inherited, ...tree.descendants(listed)].map(qualifiedName),
    };
    const columnLists = leaves.flatMap(({ coverage }) => (coverage?.columnList ? [coverage.columnList] : []));
    const formerNames = formerNamesIn(this.history.hiddenColumns, [described, ...leaves]);
    const columns = described.columns.map((column) => {
      const match = filterColumn(settings, aliases, column.name, formerNames.get(column.name));
      const isUnpublished = columnLists.some((list) => !list.includes(column.name));
      return {
        ...column,
        ...match,
        modes: handlingModes(settings, column.type),
        isExcluded: match.isExcluded || isUnpublished,
      };
    });
    const partialLeaves = this.partialLeaves(leaves);
    const earlierKey = this.earlierKeys.get(tableId(listed));
    const { problems, ...keys } = chooseKey(settings, { table: described, columns, partialLeaves, earlierKey });
    const identity = commonIdentity(partialLeaves);
    const isPartial = leaves.length < allLeaves.length;
    const table = { ...described, ...aliases, ...keys, topic, columns, leaves, identity, isPartial };
    this.problems.push(
      ...(problems.length > 0 ? problems : mappingProblems(scope, table)),
      ...generatedColumnProblems(settings, table),
      ...(this.publication ? unstreamableProblems(settings, table) : []),
    );
    return table;
  }

  /** A table with no identity at all either gets FULL, or has no updates and deletes. */
  private partialLeaves(leaves: readonly Leaf[]): Leaf[] {
    const { settings } = this.scope;
    const skipped = settings['skipped.operations'];
    if (!this.publication || (skipped.has('u') && skipped.has('d'))) return [];
    return leaves.filter((leaf) => leaf.identity?.length && !willHaveIdentity(settings, this.catalog.tree, leaf));
  }
}

export function planCapture(scope: Scope, catalog: Catalog, history: CaptureHistory): CapturePlan {
  const { settings } = scope;
  const { 'publication.autocreate.mode': mode, 'publish.via.partition.root': viaRoot } = settings;
  const publication = settings.snapshotPolicy.streams
    ? (catalog.publication ?? newPublication(settings, catalog.server))
    : null;
  const byPartition = !publication?.viaRoot && (viaRoot === null ? history.byPartition : !viaRoot);
  const isManaged =
    mode === 'filtered' || (publication?.isMadeByPenstock === true && mode !== 'disabled' && mode !== 'no_tables');
  const planner = new Planner(scope, catalog, publication, history);
  const passing = selectTables(settings, catalog, byPartition);
  const unpublished = new Set(
    passing.filter((table) => planner.isLeftToPublication(table, isManaged || (publication?.allTables ?? false))),
  );
  const selected = passing.filter((table) => !unpublished.has(table));
  const topics = assignTopics(settings, selected, [...history.formerTables, ...history.tables]);
  const tables = selected.map((table) => planner.plan(table, topics.get(tableId(table)) as string));
  const published = publication && planPublication(settings, catalog, publication, isManaged, tables);
  const problems = [
    ...viewProblems(settings, catalog),
    ...unknownColumnProblems(settings, catalog),
    ...planner.problems,
    ...(published?.problems ?? []),
  ];
  return { tables, unpublished: [...unpublished], byPartition, publication: published, problems };
}

/** The table with only some of its partitions. */
export function withLeaves(table: CapturedTable, isWanted: (leaf: Leaf) => boolean): CapturedTable {
  const leaves = table.leaves.filter(isWanted);
  return leaves.length === table.leaves.length ? table : { ...table, leaves, isPartial: true };
}

/** Whether its partitions' changes come mixed with those of the partitions that it is read without. */
export function sharesStream({ isPartial, leaves }: CapturedTable): boolean {
  return isPartial && leaves.some(({ oid, coverage }) => coverage?.streamedAs !== oid);
}

/** The OIDs under which its changes arrive. */
export function streamedOids({ leaves }: Pick<CapturedTable, 'leaves'>): number[] {
  return [...new Set(leaves.map(({ oid, coverage }) => coverage?.streamedAs ?? oid))];
}

/** What follows FROM to read the table's own rows, without those of the tables that inherit from it. */
export function fromSql(table: Pick<CapturedTable, 'schema' | 'name' | 'kind'>): string {
  return table.kind === 'p' ? sqlName(table) : `ONLY ${sqlName(table)}`;
}

/** The conditions that keep a query of the table to the rows whose changes are streamed. */
export function rowConditions(table: CapturedTable): string[] {
  const byFilter = new Map<string | null, number[]>();
  for (const { oid, coverage } of table.leaves) {
    const filter = coverage?.rowFilter ?? null;
    if (!byFilter.has(filter)) byFilter.set(filter, []);
    byFilter.get(filter)?.push(oid);
  }
  // A partition that is attached after the plan was made would otherwise be read too.
  const namesLeaves = table.kind === 'p' && (table.isReadable || table.isPartial || byFilter.size > 1);
  if (!namesLeaves) return [...byFilter.keys()].flatMap((filter) => (filter === null ? [] : [`(${filter})`]));
  const tests = [...byFilter].map(
    ([filter, oids]) => `tableoid = ANY ('{${oids.join()}}'::oid[])${filter === null ? '' : ` AND (${filter})`}`,
  );
  return [`(${tests.join(' OR ') || 'false'})`, ...(table.bounds ? [`(${table.bounds})`] : [])];
}

export const whereSql = (conditions: readonly string[]): string =>
  conditions.length > 0 ? ` WHERE ${conditions.join(' AND ')}` : '';
