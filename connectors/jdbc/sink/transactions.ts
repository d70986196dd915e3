import { ConnectError, DataError } from 'penstock/api';
import { jdbcError } from '../common/error-codes.js';
import { batchesOf } from './batches.js';
import type { JdbcSinkOptions } from './config/options.js';
import type { Advance } from './offsets/advance.js';
import type { OffsetsSession, Partitions } from './offsets/partitions.js';
import type { ShapedRow, SinkRowChange } from './row-mapping.js';
import type { KnownTable, Tables } from './tables/tables.js';
import { CheckError, type CheckFailure, type FailureKind, type SinkTable } from './targets/target.js';

/** Other tasks' changes can make a few transactions in a row stale. More than this is taken for an outage. */
const MAX_STALE_IN_A_ROW = 20;

/** Commits row changes together with their partitions' offsets, and tells why a commit has failed. */
export class Transactions {
  private staleInARow = 0;

  constructor(
    private readonly session: OffsetsSession,
    private readonly partitions: Partitions,
    private readonly tables: Tables,
    private readonly options: JdbcSinkOptions,
  ) {}

  async commit(changes: readonly SinkRowChange[], advances: readonly Advance[]): Promise<void> {
    const { target, store } = this.session;
    const tables = new Set<KnownTable>();
    let last: KnownTable | undefined;
    let removes = false;
    for (const { table, removed } of changes) {
      if (table !== last) tables.add(table);
      last = table;
      removes ||= removed !== null;
    }
    const rows = removes
      ? changes.flatMap((change): ShapedRow[] => (change.removed ? [change.removed, change] : [change]))
      : changes;
    const statements = [
      ...[...tables].flatMap(({ id, revision, state }) =>
        store && state.hasChangeEvents ? store.holdTable(id, revision) : [],
      ),
      ...batchesOf(rows, this.options).flatMap(({ shape, rows: cells }) => target.statements(shape, cells)),
    ];
    const descriptions = [...tables].map(({ description }) => description as SinkTable);
    await this.partitions.commit(this.session, advances, statements, descriptions);
    this.partitions.settle(advances);
    this.staleInARow = 0;
  }

  /** Throws an error that is not about the records or their tables. */
  failureKind(error: unknown): FailureKind | CheckFailure {
    // A rebalance, or a dead letter that cannot be sent, comes as an error of the worker's.
    if (!(error instanceof ConnectError) || !(error instanceof DataError || error.code in jdbcError.codes)) throw error;
    if (error instanceof CheckError) return error.failure;
    if (error.code === 'JDBC_STATEMENT_TIMEOUT') return 'timeout';
    const own = { retry: 'retriable', manual: 'table', 'bad-record': 'row' } as const;
    return this.session.target.failureKind(error) ?? own[error.policy];
  }

  /** Call it after a `stale` failure. The offsets and these tables are read again. */
  async refresh(tables: readonly KnownTable[]): Promise<void> {
    if (++this.staleInARow > MAX_STALE_IN_A_ROW) {
      throw jdbcError.JDBC_SERVER_BUSY("The sink's tables or its offsets keep changing under it.");
    }
    for (const table of tables) this.tables.forget(table);
    await this.partitions.synchronize(this.session);
  }
}
