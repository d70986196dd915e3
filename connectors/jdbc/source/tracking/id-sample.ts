import { isInteger } from '../../db/dialect.js';
import type { SelectTerm } from '../scan/layout.js';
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
    const sample = {
      columns: comparedTerms(scanner).map(({ column }) => `${column.name} ${column.type} ${column.scale}`),
      rows: ends,
      storage: table && layout.isStored ? await session.dialect.storage(session, table) : null,
    };
    const before = this.sample;
    const hasRestarted = before !== null && (await isReplaced(scanner, before, sample));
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
  const isBytes = layout.id?.column.kind === 'rawBytes';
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
    for (const [id, ...values] of batch) rows.push({ id: id as string, values });
  }
  return rows;
}

async function isReplaced(scanner: TableScanner, before: Sample, now: Sample): Promise<boolean> {
  const id = scanner.layout.id as SelectTerm;
  // A column that was added, dropped or retyped says nothing, and nor does a NULL that has been filled in.
  const shared = before.columns.flatMap((name, was) =>
    now.columns.includes(name) ? { was, is: now.columns.indexOf(name) } : [],
  );
  type Column = (typeof shared)[number];
  const keeps = ([old, row]: Pair, { was, is }: Column): boolean =>
    old.values[was] === null || old.values[was] === row.values[is];
  const isUnchanged = (pair: Pair): boolean => shared.every((column) => keeps(pair, column));
  if (pairsOf(before.rows, now.rows).some(isUnchanged)) return false;

  const ids = before.rows.map((row) => scanner.literal(id, row.id));
  const condition = `${id.sql} IN (${ids.join(', ')})`;
  const pairs = pairsOf(before.rows, await rowsOf(scanner, `${selectSql(scanner, condition)} LIMIT ${4 * ids.length}`));
  const hasFallen = (end: number): boolean =>
    isInteger(id.column) && BigInt(now.rows.at(end)?.id ?? 0) < BigInt(before.rows.at(end)?.id ?? 0);
  if (pairs.length === 0) return hasFallen(0);
  if (pairs.some(isUnchanged)) return false;

  // Every row has changed. After an UPDATE, rather than a reload, some column still tells the rows apart as it did.
  const telling = shared.filter(({ was }) => {
    const values = new Set(before.rows.map((row) => row.values[was]));
    return values.size > 1 && !values.has(null);
  });
  const areSameRows = telling.some((column) => pairs.every((pair) => keeps(pair, column)));
  // A query or a view may have a value that differs at each reading.
  if (!scanner.layout.isStored) return !areSameRows && (telling.length > 0 || hasFallen(-1));
  // A reload may keep such a column too. Where the server cannot rule a truncate out, repeating is safer than losing.
  if (now.storage === null || now.storage !== before.storage) return true;
  return hasFallen(-1) || (telling.length > 0 && !areSameRows);
}

type Pair = readonly [before: SampledRow, now: SampledRow];

function pairsOf(before: readonly SampledRow[], now: readonly SampledRow[]): Pair[] {
  return before.flatMap((old) => now.filter(({ id }) => id === old.id).map((row): Pair => [old, row]));
}
