// Optional: a running source task that sends rows again, for `penstock snapshot` and `penstock verify --repair`.

export interface SnapshotRequest {
  readonly id: string;
  readonly tables: readonly string[];
  /** A condition in the database's own language, as a user typed it. It must not be able to change anything. */
  readonly where: string | null;
}

export type RequestedTable = {
  readonly table: string;
  readonly state: 'waiting' | 'reading' | 'finished' | 'failed' | 'cancelled';
  readonly rowsDone: number;
  /** Null if the database does not tell, or a condition chooses the rows. */
  readonly estimatedRows: number | null;
  /** Why the table was given up. */
  readonly error?: string;
};

/** A snapshot that a request or a signal asked for. It has `finished` only once Kafka has all its rows. */
export type RequestedSnapshot = {
  readonly id: string;
  readonly state: 'running' | 'finished' | 'failed' | 'cancelled';
  readonly requestedAt: string;
  /** When its last table ended. */
  readonly endedAt: string | null;
  readonly tables: readonly RequestedTable[];
};

/** A row's key, as the texts of its columns that the database reads. */
export type RowKey = readonly (string | null)[];

/**
 * Each call may come during a poll, and rejects with a `ConnectError` that says why if nothing was changed. A task lists
 * its snapshots as `requestedSnapshots` in its report. Every task gets every call, and acts on its own tables.
 */
export interface ResendingTask {
  /** Resolves once the request is in a stored offset, so that the snapshot survives a crash. */
  startSnapshot?(request: SnapshotRequest, signal: AbortSignal): Promise<void>;

  /** Gives up the tables that are still to be read. A snapshot that has ended is forgotten. */
  cancelSnapshot?(id: string, signal: AbortSignal): Promise<void>;

  /**
   * Sends each key's row as it is now, or its deletion if there is none, in its place among the live changes. Resolves
   * once Kafka has the records.
   */
  resendRows?(table: string, keys: readonly RowKey[], signal: AbortSignal): Promise<void>;

  /** Resolves once every change that the source had at the call has been sent, and the offsets are stored. */
  flush?(signal: AbortSignal): Promise<void>;
}
