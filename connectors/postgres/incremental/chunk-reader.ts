import pg from 'pg';
import { SqlState, sqlState } from '../../postgres-client/failures.js';
import { filterSql } from '../../postgres-client/row-filter.js';
import type { Capture } from '../capture/capture.js';
import { type CapturedTable, fromSql, rowConditions } from '../capture/captured-table.js';
import { isHidden } from '../capture/columns.js';
import { accessProblems } from '../capture/table-problems.js';
import { qualifiedName } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import { throwProblems } from '../config/settings.js';
import { postgresError } from '../errors/error-codes.js';
import { mapTable, sentColumns, type TableMapping } from '../events/table-mapping.js';
import type { Lsn } from '../protocol/lsn.js';
import type { TupleCell } from '../protocol/tuple.js';
import { readTableVersions, sqlName } from '../server/catalog.js';
import type { Connection } from '../server/connection.js';
import { TxidSnapshot } from '../server/txid-snapshot.js';
import type { ChunkCursor, SnapshotJob } from '../signals/signal-state.js';
import { readWalPosition } from '../snapshot/transaction.js';

type ChunkKey = readonly string[];

/** An order in which a table is read in chunks. Rows may share a key in it, but every row has one. */
interface ChunkOrder {
  /** Names the order, and changes whenever stored keys would no longer be valid. */
  readonly name: string;
  /** The names and types are SQL. */
  readonly columns: readonly { readonly name: string; readonly type: string }[];
  /** The last key that the table has now, or null if it is empty. */
  findEnd(): Promise<ChunkKey | null>;
  /** The last key that one query should read. */
  upTo(after: ChunkKey | null, end: ChunkKey): ChunkKey;
}

const PAGES_PER_QUERY = 64;

function orderByKey(connection: Connection, table: CapturedTable, key: CapturedTable['columns']): ChunkOrder {
  const columns = key.map(({ name, type }) => ({ name: pg.escapeIdentifier(name), type: type.sql }));
  const names = columns.map(({ name }) => name);
  return {
    name: `${table.oid}:${key.map(({ name, type }) => `${name} ${type.oid}`).join()}`,
    columns,
    async findEnd() {
      const sql = `SELECT ${names.join()} FROM ${fromSql(table)} ORDER BY ${names.join(' DESC, ')} DESC LIMIT 1`;
      let end: ChunkKey | null = null;
      await connection.eachRow(`find the last key of ${qualifiedName(table)}`, sql, [], (cells) => {
        end = cells as string[];
      });
      return end;
    },
    upTo: (_, end) => end,
  };
}

/** An update changes a row's ctid, but is streamed. A rewrite changes every ctid, and with them the order's name. */
async function orderByCtid(connection: Connection, table: CapturedTable): Promise<ChunkOrder> {
  const [storage] = await connection.query<{ files: string; pages: number }>(
    `measure ${qualifiedName(table)}`,
    `SELECT sum(hashoid(coalesce(pg_relation_filenode(oid), oid)))::text AS files,
       (max(pg_relation_size(oid)) / current_setting('block_size')::int)::float8 AS pages
     FROM unnest($1::oid[]) AS oid`,
    [[...new Set([table, ...table.leaves].map(({ oid }) => oid))]],
  );
  const pageOf = (key: ChunkKey | null): number => Number(/\d+/.exec(key?.[0] ?? '')?.[0] ?? 0);
  return {
    name: `${table.oid}@${storage?.files}`,
    columns: [{ name: 'ctid', type: 'tid' }],
    findEnd: async () => (storage?.pages ? [`(${storage.pages},0)`] : null),
    upTo: (after, end) =>
      pageOf(after) + PAGES_PER_QUERY < pageOf(end) ? [`(${pageOf(after) + PAGES_PER_QUERY},0)`] : end,
  };
}

/** Orders by the surrogate key and the table's key, if they are NOT NULL, readable and not hidden, or else by ctid. */
async function chooseChunkOrder(
  connection: Connection,
  table: CapturedTable,
  surrogateKey: string | null,
): Promise<ChunkOrder> {
  const usable = (names: readonly string[]): CapturedTable['columns'] => {
    const columns = names.flatMap((name) => table.columns.filter((column) => column.name === name));
    return columns.every((column) => column.readable && !column.nullable && !isHidden(column)) ? columns : [];
  };
  if (surrogateKey !== null && !table.columns.some((column) => column.name === surrogateKey)) {
    throw postgresError.INVALID_SIGNAL(`The surrogate-key ${surrogateKey} is not a column of ${qualifiedName(table)}.`);
  }
  const key = [...new Set([...usable(surrogateKey === null ? [] : [surrogateKey]), ...usable(table.key)])];
  return key.length > 0 ? orderByKey(connection, table, key) : orderByCtid(connection, table);
}

const CHUNK_BYTES = 2 << 20;
/** Until the width of a table's rows is known, few are asked for. */
const FIRST_LIMIT = 64;

/**
 * The stream waits while a chunk is read, so a lock is not waited for long. The search path gains the schemas of all
 * operator classes: otherwise `>` on a key of an extension's type could disagree with ORDER BY.
 */
export const BEGIN_CHUNK = `
  BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY;
  SET LOCAL lock_timeout = '500ms';
  SELECT set_config('search_path', concat_ws(',', nullif(current_setting('search_path'), ''),
    string_agg(DISTINCT opcnamespace::regnamespace::text, ',')), true)
  FROM pg_opclass WHERE opcdefault AND opcnamespace <> 'pg_catalog'::regnamespace`;

/** Rows of one table, as one query saw them. */
export interface Chunk {
  readonly table: CapturedTable;
  readonly mapping: TableMapping;
  readonly cellNames: readonly string[];
  readonly rows: TupleCell[][];
  /** Null if there are no rows. */
  readonly visibility: TxidSnapshot | null;
  /** On a standby, whose snapshots do not list the running transactions: how far it had replayed before the query. */
  readonly replayedLsn: Lsn | null;
  /** A position after the commits that the query saw. */
  readonly lsn: Lsn;
}

export interface RangeChunk extends Chunk {
  /** Where the next chunk starts. Null if the table is empty. */
  readonly cursor: ChunkCursor | null;
  readonly isLast: boolean;
}

interface Rows extends Pick<Chunk, 'rows' | 'visibility'> {
  /** Null if the rows are all that there are in the range. */
  readonly stoppedAt: ChunkKey | null;
}

/** The cells of a chunk's rows: those that are sent, and those by which a change names its row. */
export function chunkColumns(scope: Scope, table: CapturedTable): Pick<Chunk, 'mapping' | 'cellNames'> {
  const mapping = mapTable(scope, table);
  const sent = sentColumns(mapping);
  throwProblems(accessProblems(scope.settings, table, sent));
  return { mapping, cellNames: [...new Set([...sent, ...(table.identity ?? [])])] };
}

/** Locks the table, and resolves to whether it is still as the capture plan has it. */
async function lock(connection: Connection, capture: Capture, table: CapturedTable): Promise<boolean> {
  const [locked] = await connection.query<{ oid: number }>(
    `lock ${qualifiedName(table)}`,
    `SELECT $1::regclass::oid AS oid WHERE NOT EXISTS (SELECT FROM ${fromSql(table)} LIMIT 0)`,
    [sqlName(table)],
  );
  const versions = await readTableVersions(connection, [table.oid]);
  return locked?.oid === table.oid && versions.get(table.oid) === capture.catalog.details.get(table.oid)?.version;
}

/** Runs `read` with the table locked, and notes where the WAL stood. Null if the table is not as the plan has it. */
export async function readChunk<Read extends object>(
  connection: Connection,
  capture: Capture,
  table: CapturedTable,
  read: () => Promise<Read>,
): Promise<(Read & Pick<Chunk, 'replayedLsn' | 'lsn'>) | null> {
  return connection.closeIfFails(async () => {
    await connection.query('begin a chunk', BEGIN_CHUNK);
    const before = await readWalPosition(connection, 'flush');
    const chunk = (await lock(connection, capture, table)) ? await read() : null;
    const { lsn } = await readWalPosition(connection, 'flush');
    await connection.query('end a chunk', 'ROLLBACK');
    return chunk && { ...chunk, replayedLsn: before.isStandby ? before.lsn : null, lsn };
  });
}

/** Reads the chunks of one job's table. */
export class ChunkReader {
  private limit: number;

  constructor(
    private readonly scope: Scope,
    private readonly capture: Capture,
    readonly job: SnapshotJob,
  ) {
    this.limit = Math.min(FIRST_LIMIT, scope.settings['incremental.snapshot.chunk.size']);
  }

  /** Null if the table is no longer as the capture plan has it. */
  async read(connection: Connection, cursor: ChunkCursor | null): Promise<RangeChunk | null> {
    const table = this.capture.plan.tables.find((each) => qualifiedName(each) === this.job.table);
    if (!table) throw postgresError.INVALID_SIGNAL(`The table ${this.job.table} no longer exists.`);
    try {
      return await readChunk(connection, this.capture, table, () => this.readLocked(connection, table, cursor));
    } catch (error) {
      if (sqlState(error) === SqlState.undefinedTable && this.job.filter === null) return null;
      throw error;
    }
  }

  private async readLocked(connection: Connection, table: CapturedTable, stored: ChunkCursor | null) {
    const { mapping, cellNames } = chunkColumns(this.scope, table);
    const order = await chooseChunkOrder(connection, table, this.job.surrogateKey);
    const cursor = stored?.walk === order.name ? stored : null;
    const end = cursor?.end ?? (await order.findEnd());
    if (!end) return { table, mapping, cellNames, rows: [], visibility: null, cursor: null, isLast: true };
    const after = cursor?.after ?? null;
    const upTo = order.upTo(after, end);
    const range = { table, cellNames, order, after, upTo };
    const { rows, visibility, stoppedAt } = await this.select(connection, range);
    const next = { walk: order.name, after: stoppedAt ?? upTo, end, rows: (cursor?.rows ?? 0) + rows.length };
    return { table, mapping, cellNames, rows, visibility, cursor: next, isLast: isSameKey(next.after, end) };
  }

  private async select(connection: Connection, range: Range): Promise<Rows> {
    const rows: TupleCell[][] = [];
    let last: ChunkKey | null = null;
    let snapshot: TupleCell;
    let bytes = 0;
    let isCut = false;
    const values = [...range.upTo, ...(range.after ?? [])];
    const sql = rangeSql(range, this.job.filter, this.limit);
    await connection.eachRow(`read ${this.job.table}`, sql, values, (cells) => {
      snapshot = cells.pop();
      const key = cells.splice(range.cellNames.length) as string[];
      isCut ||= bytes >= CHUNK_BYTES && last !== null && !isSameKey(key, last);
      if (isCut) return;
      for (const cell of cells) bytes += cell?.length ?? 0;
      rows.push(cells);
      last = key;
    });
    const stoppedAt = isCut || rows.length >= this.limit ? last : null;
    const fitting = Math.ceil((rows.length * CHUNK_BYTES) / Math.max(1, bytes)) || this.limit;
    this.limit = Math.min(fitting, this.scope.settings['incremental.snapshot.chunk.size']);
    return { rows, visibility: snapshot ? new TxidSnapshot(snapshot) : null, stoppedAt };
  }
}

interface Range {
  readonly table: CapturedTable;
  readonly cellNames: readonly string[];
  readonly order: ChunkOrder;
  readonly after: ChunkKey | null;
  readonly upTo: ChunkKey;
}

function isSameKey(one: ChunkKey, other: ChunkKey): boolean {
  return one.every((text, index) => text === other[index]);
}

/** Each row is followed by its chunk key and by the query's txid snapshot. The parameters are `upTo`, then `after`. */
function rangeSql(
  { table, cellNames, order: { columns }, after }: Range,
  filter: string | null,
  limit: number,
): string {
  const key = columns.map(({ name }) => name).join();
  const parameters = (first: number): string => columns.map(({ type }, index) => `$${first + index}::${type}`).join();
  const conditions = [...rowConditions(table), `(${key}) <= (${parameters(1)})`];
  if (after) conditions.push(`(${key}) > (${parameters(1 + columns.length)})`);
  if (filter !== null) conditions.push(filterSql(filter));
  const selected = [...cellNames.map(pg.escapeIdentifier), key, '(SELECT txid_current_snapshot()::text)'];
  const orderBy = columns.map((_, index) => cellNames.length + 1 + index);
  return (
    `SELECT ${selected.join()} FROM ${fromSql(table)} WHERE ${conditions.join(' AND ')} ` +
    `ORDER BY ${orderBy.join()} FETCH FIRST ${limit} ROWS WITH TIES`
  );
}
