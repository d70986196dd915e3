import { isInteger } from '../../db/dialect.js';
import type { SelectTerm } from '../scan/layout.js';
import { parseId } from '../scan/row.js';
import type { TableScanner } from '../scan/scanner.js';
import type { PollingTableState } from './progress.js';

const ROWS_AT_EACH_END = 8;

interface SampledRow {
  readonly id: string;
  /** A checksum of each column, or null for NULL. */
  readonly values: readonly (string | null)[];
}

/** The names of its members are stored. */
interface Sample {
  /** The name and type of each column. */
  readonly columns: readonly string[];
  /** In ascending order of id. */
  readonly rows: readonly SampledRow[];
  /** Changes when the table is truncated or rewritten. Null if the server does not tell. */
  readonly storage: string | null;
  /** The columns that have been seen to change in place. */
  readonly updated: readonly string[];
}

export interface IdSurvey {
  /** Null if the table is empty. */
  readonly highest: string | null;
  readonly hasRestarted: boolean;
}

/**
 * Notices ids that start again, even if the new ones have passed the old by the next poll. It remembers the first and
 * the last few rows, and tells whether their ids now belong to other rows.
 */
export class IdSample {
  private sample: Sample | null;

  constructor(private readonly state: PollingTableState) {
    const [[, bytes] = []] = state.take('sample');
    this.sample = bytes ? (JSON.parse(bytes.toString()) as Sample) : null;
  }

  /** Whether it has all the rows that the table had, and they are few. */
  get isSmall(): boolean {
    return (this.sample?.rows.length ?? 0) < 2 * ROWS_AT_EACH_END;
  }

  /** To be called before each poll, so that the sample is never newer than the rows that were sent. */
  async survey(scanner: TableScanner): Promise<IdSurvey> {
    const { layout, session } = scanner;
    const id = layout.id as SelectTerm;
    const end = (direction: string): string =>
      `(${selectSql(scanner, `${id.sql} IS NOT NULL`)} ORDER BY ${id.sql} ${direction} LIMIT ${ROWS_AT_EACH_END})`;
    const ends = await rowsOf(scanner, `${end('ASC')} UNION ${end('DESC')} ORDER BY 1`);
    // An empty table leaves the sample as it is, for the rows that come next.
    if (ends.length === 0) return { highest: null, hasRestarted: false };
    const { table } = layout.description;
    const before = this.sample;
    const now = {
      columns: comparedTerms(scanner).map(({ column }) => `${column.name} ${column.type} ${column.scale}`),
      rows: ends,
      storage: table && layout.isStored ? await session.dialect.storage(session, table) : null,
      updated: before?.updated ?? [],
    };
    const { hasRestarted = false, updated = [] } = before ? await judge(scanner, before, now) : {};
    const sample = {
      ...now,
      updated: now.columns.filter((name) => now.updated.includes(name) || updated.includes(name)),
    };
    const text = JSON.stringify(sample);
    if (text !== JSON.stringify(before)) this.state.set('sample', 'ends', () => Buffer.from(text));
    this.sample = sample;
    return { highest: (ends.at(-1) as SampledRow).id, hasRestarted };
  }
}

const comparedTerms = ({ layout }: TableScanner): SelectTerm[] =>
  layout.stableTerms.filter((term) => term !== layout.id);

function selectSql(scanner: TableScanner, condition: string): string {
  const { layout, session } = scanner;
  const values = comparedTerms(scanner).map(
    ({ sql }, index) => `CASE WHEN ${sql} IS NOT NULL THEN ${session.dialect.checksum([sql])} END AS v${index}`,
  );
  // Rows that `table.where` leaves out show a restart as well, and an index finds the ends at once.
  return `SELECT ${[`${layout.id?.sql} AS sampled`, ...values].join(', ')} FROM ${layout.from} WHERE ${condition}`;
}

async function rowsOf({ session, layout }: TableScanner, sql: string): Promise<SampledRow[]> {
  const { column } = layout.id as SelectTerm;
  const isBytes = column.kind === 'rawBytes';
  const statement = session.stream(
    sql,
    (bytes, cells, base, width) =>
      Array.from({ length: width }, (_, cell) => {
        const [start = -1, end] = cells.subarray(base + 2 * cell);
        return start < 0 ? null : bytes.toString(cell === 0 && isBytes ? 'hex' : 'utf8', start, end);
      }),
    Number.POSITIVE_INFINITY,
  );
  const rows: SampledRow[] = [];
  for (let batch = await statement.next(); batch; batch = await statement.next()) {
    for (const [id, ...values] of batch) {
      // ZEROFILL is lost in a UNION.
      rows.push({ id: String(isInteger(column) ? parseId(id, column) : id), values });
    }
  }
  return rows;
}

/** Says whether the ids have started again, and names the columns that were updated in place, or may have been. */
async function judge(
  scanner: TableScanner,
  before: Sample,
  now: Sample,
): Promise<{ hasRestarted: boolean; updated?: readonly string[] }> {
  const { id, isStored } = scanner.layout as { id: SelectTerm; isStored: boolean };
  const hasFallen = (end: number): boolean =>
    isInteger(id.column) && BigInt(now.rows.at(end)?.id ?? 0) < BigInt(before.rows.at(end)?.id ?? 0);
  const isRewritten = now.storage !== before.storage;
  if (isRewritten && hasFallen(-1)) return { hasRestarted: true };

  // A column that was added, dropped or retyped says nothing, and nor does a NULL that has been filled in.
  const shared = before.columns.filter((name) => now.columns.includes(name));
  const valueBefore = (row: SampledRow, name: string): unknown => row.values[before.columns.indexOf(name)];
  const changesOf = ([old, row]: Pair): string[] =>
    shared.filter((name) => {
      const value = valueBefore(old, name);
      return value !== null && value !== row.values[now.columns.indexOf(name)];
    });
  const isChanged = (pair: Pair): boolean => changesOf(pair).length > 0;
  let pairs = pairsOf(before.rows, now.rows);
  if (isRewritten || pairs.every(isChanged)) {
    const ids = before.rows.map((row) => scanner.literal(id, row.id));
    const select = selectSql(scanner, `${id.sql} IN (${ids.join(', ')})`);
    pairs = pairsOf(before.rows, await rowsOf(scanner, `${select} LIMIT ${4 * ids.length}`));
  }
  if (pairs.length === 0) return { hasRestarted: hasFallen(0) };

  const changed = [...new Set(pairs.flatMap(changesOf))];
  const hasNewChanges = changed.some((name) => !before.updated.includes(name));
  if (!pairs.every(isChanged)) {
    // A reload may begin with the same few rows, so the last ones decide.
    const last = pairs.filter(([old]) => before.rows.indexOf(old) >= before.rows.length / 2);
    const hasRestarted = isRewritten ? last.every(isChanged) : hasFallen(-1) && last.length === 0 && hasNewChanges;
    return { hasRestarted: hasRestarted && changed.length > 0, updated: hasRestarted ? [] : changed };
  }

  // Every row has changed. After an UPDATE, rather than a reload, some column still tells the rows apart as it did.
  const telling = shared.filter((name) => {
    const values = new Set(before.rows.map((row) => valueBefore(row, name)));
    return values.size > 1 && !values.has(null);
  });
  const areSameRows = telling.some((name) => !changed.includes(name));
  if (isRewritten || (hasFallen(-1) && (isStored || !areSameRows))) return { hasRestarted: true };
  if (telling.length > 0 && !areSameRows) return { hasRestarted: true };
  // A reload may keep such a column too. Where the server cannot rule a truncate out, repeating is safer than losing.
  // A query or a view is exempt, since it may have a value that differs at each reading.
  return { hasRestarted: isStored && now.storage === null && hasNewChanges, updated: changed };
}

type Pair = readonly [before: SampledRow, now: SampledRow];

function pairsOf(before: readonly SampledRow[], now: readonly SampledRow[]): Pair[] {
  return before.flatMap((old) => now.filter(({ id }) => id === old.id).map((row): Pair => [old, row]));
}
