// Decides once which rows and columns are captured, and as what. Validation, snapshots, the stream and verify all read it.

import type { ConfigProblem } from 'penstock/api';
import { capturesTable, excludesTable, isSignalTable, qualifiedName, tableId } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import type { PostgresSettings } from '../config/settings.js';
import type { PgClass } from '../server/catalog.js';
import { newPublication, type Publication } from '../server/publication.js';
import { handlingModes } from '../types/mapping.js';
import type { CapturedTable, LeafTable } from './captured-table.js';
import { type Catalog, coverageBy, describe, isTable, type PublicationCoverage } from './catalog.js';
import { filterColumn, formerNamesIn, unknownColumnProblems } from './columns.js';
import { chooseKey } from './keys.js';
import { type PublicationPlan, planPublication, willHaveIdentity } from './publication-plan.js';
import type { CaptureState } from './state.js';
import { generatedColumnProblems, mappingProblems, unstreamableProblems, viewProblems } from './table-problems.js';
import { assignTopics } from './topics.js';

export interface CapturePlan {
  readonly tables: readonly CapturedTable[];
  /** The tables that pass the filters but are not captured, because the publication decides and lacks them. */
  readonly unpublished: readonly PgClass[];
  /** Whether each partition is a table of its own. */
  readonly byPartition: boolean;
  /** Null if nothing is streamed. */
  readonly publication: PublicationPlan | null;
  /** Nothing may be sent while there are problems. */
  readonly problems: readonly ConfigProblem[];
  /** Those of the problems that are one table's own, by its OID. */
  readonly problemsByTable: ReadonlyMap<number, readonly ConfigProblem[]>;
}

/** The choices of earlier runs that a new plan must keep. */
type CaptureHistory = Pick<CaptureState, 'byPartition' | 'tables' | 'formerTables' | 'hiddenColumns'>;

/** The tables that pass the filters. Of a partition tree it takes the topmost, or with `byPartition` the lowest. */
function selectTables(settings: PostgresSettings, { tree }: Catalog, byPartition: boolean): PgClass[] {
  const matching = tree.tables.filter(
    (table) =>
      isTable(table) &&
      capturesTable(settings, table) &&
      !tree.pathToRoot(table).some((each) => each !== table && excludesTable(settings, each)),
  );
  const oids = new Set(matching.map(({ oid }) => oid));
  const preferredOver = (table: PgClass): PgClass[] =>
    byPartition ? tree.descendants(table) : tree.pathToRoot(table).slice(1);
  return matching.filter((table) => !preferredOver(table).some(({ oid }) => oids.has(oid)));
}

/** The columns that every old row carries, or null for all. */
function commonIdentity(partialLeaves: readonly LeafTable[]): readonly string[] | null {
  const [first] = partialLeaves;
  return first?.identity?.filter((name) => partialLeaves.every(({ identity }) => identity?.includes(name))) ?? null;
}

class Planner {
  readonly problemsByTable = new Map<number, ConfigProblem[]>();
  private readonly coverageOf: (table: PgClass) => PublicationCoverage | null;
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
  isLeftToPublication(table: PgClass, isManaged: boolean): boolean {
    const { settings } = this.scope;
    if (!this.publication || isManaged) return false;
    if ([table, ...this.catalog.tree.leaves(table)].some(this.coverageOf)) return false;
    if (isSignalTable(settings, table)) return true;
    const isListed =
      settings['table.include.list'].length > 0 && settings['publication.autocreate.mode'] !== 'no_tables';
    return !isListed && !this.earlierKeys.has(tableId(table));
  }

  plan(listed: PgClass, topic: string): CapturedTable {
    const { scope, catalog } = this;
    const { settings } = scope;
    const { tree } = catalog;
    const described = describe(catalog, listed);
    const allLeaves = tree.leaves(listed);
    const attachedBy = (leaf: PgClass): string | null => {
      const path = tree.pathToRoot(leaf);
      const below = path.slice(0, path.indexOf(listed));
      return below.map((each) => each.attachedBy).join() || null;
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
      const modes = handlingModes(settings, column.type);
      return { ...column, ...match, modes, isExcluded: match.isExcluded || isUnpublished };
    });
    const partialLeaves = this.partialLeaves(leaves);
    const earlierKey = this.earlierKeys.get(tableId(listed));
    const { problems, ...keys } = chooseKey(settings, { table: described, columns, partialLeaves, earlierKey });
    const identity = commonIdentity(partialLeaves);
    const isPartial = leaves.length < allLeaves.length;
    const table = { ...described, ...aliases, ...keys, topic, columns, leaves, identity, isPartial };
    this.problemsByTable.set(table.oid, [
      ...(problems.length > 0 ? problems : mappingProblems(scope, table)),
      ...generatedColumnProblems(settings, table),
      ...(this.publication ? unstreamableProblems(settings, table) : []),
    ]);
    return table;
  }

  /** The leaves with partial old rows. One with no replica identity gets FULL, or has no updates and deletes. */
  private partialLeaves(leaves: readonly LeafTable[]): LeafTable[] {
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
  const matching = selectTables(settings, catalog, byPartition);
  const unpublished = new Set(
    matching.filter((table) => planner.isLeftToPublication(table, isManaged || (publication?.allTables ?? false))),
  );
  const selected = matching.filter((table) => !unpublished.has(table));
  const topics = assignTopics(settings, selected, [...history.formerTables, ...history.tables]);
  const tables = selected.map((table) => planner.plan(table, topics.get(tableId(table)) as string));
  const published = publication && planPublication(settings, catalog, publication, isManaged, tables);
  const { problemsByTable } = planner;
  const problems = [
    ...viewProblems(settings, catalog),
    ...unknownColumnProblems(settings, catalog),
    ...[...problemsByTable.values()].flat(),
    ...(published?.problems ?? []),
  ];
  return { tables, unpublished: [...unpublished], byPartition, publication: published, problems, problemsByTable };
}
