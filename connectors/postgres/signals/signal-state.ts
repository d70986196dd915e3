import type { Logger, OffsetMap } from 'penstock/api';
import { commonError } from '#src/support/error-codes.js';
import { outcomesToKeep, type SnapshotEntry, withOutcome } from '#src/support/resending.js';
import { VersionedMember } from '#src/support/stored-state.js';

/** One table that a signal asked for. */
export interface SnapshotJob {
  readonly signalId: string;
  /** `schema.table` */
  readonly table: string;
  /** A WHERE condition, or for a blocking snapshot a whole SELECT. */
  readonly filter: string | null;
  readonly surrogateKey: string | null;
  /** Absent in a job that Debezium or Penstock 0.1 stored. */
  readonly requestedAt?: string;
  /** Set if a request asked for it in place of a signal. With `isBackfill`, the rows follow a truncate. */
  readonly request?: { readonly estimatedRows: number | null; readonly isBackfill?: boolean };
}

export function entryOf(job: SnapshotJob, state: SnapshotEntry['state'], rowsDone: number): SnapshotEntry {
  const requestedAt = job.requestedAt ?? new Date().toISOString();
  const estimatedRows = job.request?.estimatedRows ?? null;
  const entry = { id: job.signalId, requestedAt, table: job.table, state, rowsDone, estimatedRows };
  return job.filter === null ? entry : { ...entry, isFiltered: true };
}

/** How far an incremental snapshot has come in a table. */
export interface ChunkCursor {
  /** The name of the `ChunkOrder` in which `after` and `end` are keys. Offsets store it under this member name. */
  readonly walk: string;
  readonly after: readonly string[] | null;
  readonly end: readonly string[];
  readonly rows: number;
}

interface StoredSignals {
  readonly incremental: readonly SnapshotJob[];
  /** The position in the first table of `incremental`. */
  readonly cursor: ChunkCursor | null;
  readonly isPaused: boolean;
  /** The tables of each blocking snapshot. */
  readonly blocking: readonly (readonly SnapshotJob[])[];
  readonly kafkaOffset: string | null;
  /** How the tables of recent snapshots have ended. */
  readonly ended?: readonly SnapshotEntry[];
}

/** In place of a signal's id, for a table that the connector sends again of its own accord. */
export const RESEND_ID = 'penstock-resend';

const MEMBER = new VersionedMember('penstock_signals');
const EMPTY: StoredSignals = { incremental: [], cursor: null, isPaused: false, blocking: [], kafkaOffset: null };

const isText = (value: unknown): boolean => typeof value === 'string';
const isTextOrNull = (value: unknown): boolean => value === null || isText(value);

function isJob({ signalId, table, filter, surrogateKey }: SnapshotJob): boolean {
  return isText(signalId) && isText(table) && isTextOrNull(filter) && isTextOrNull(surrogateKey);
}

/** Throws if the text is not a state. */
function parseState(text: string): StoredSignals {
  const state: StoredSignals = { ...EMPTY, ...JSON.parse(text) };
  const { incremental, blocking, cursor, kafkaOffset, ended = [] } = state;
  const isSound =
    [incremental, ...blocking].every((jobs) => jobs.every(isJob)) &&
    ended.every(({ id, table, requestedAt }) => [id, table, requestedAt].every(isText)) &&
    (!cursor || ([...(cursor.after ?? []), ...cursor.end].every(isText) && Number.isInteger(cursor.rows))) &&
    /^\d+$/.test(kafkaOffset ?? '0');
  if (!isSound) throw new SyntaxError('Not a signal state');
  return state;
}

/** Debezium keeps its place in a table as serialised Java objects, so that table is read from its start. */
function debeziumJobs(offset: OffsetMap): SnapshotJob[] {
  const entries: Record<string, unknown>[] = JSON.parse(String(offset.incremental_snapshot_collections));
  return entries.map((entry) => {
    const member = (name: string): string | null =>
      String(entry[`incremental_snapshot_collections_${name}`] ?? '') || null;
    return {
      signalId: member('correlation_id') ?? String(offset.incremental_snapshot_correlation_id ?? ''),
      table: member('id')?.replaceAll('"', '') ?? '',
      filter: member('additional_condition'),
      surrogateKey: member('surrogate_key'),
    };
  });
}

function readState(offset: OffsetMap | null, log: Pick<Logger, 'warn'>): StoredSignals {
  const text = MEMBER.read(offset);
  try {
    if (offset?.[MEMBER.name]) return parseState(text ?? '');
    const incremental = offset?.incremental_snapshot_collections ? debeziumJobs(offset) : [];
    if (incremental[0]) {
      log.warn(`The incremental snapshot that Debezium began goes on from the first row of ${incremental[0].table}.`);
    }
    return { ...EMPTY, incremental };
  } catch {
    throw commonError.DAMAGED_OFFSET(
      `The snapshots that the stored offset lists cannot be read. Remove ${MEMBER.name} and the incremental_snapshot ` +
        'members from the offset, and signal those snapshots again.',
    );
  }
}

/** What signals have asked for and is not done yet. It travels in every offset. */
export class SignalState {
  current: StoredSignals;
  /** Rises with each update. */
  revision = 0;
  private members: OffsetMap | null = null;
  private readonly unstored = new Set<SnapshotEntry>();

  constructor(offset: OffsetMap | null, log: Logger) {
    this.current = readState(offset, log);
  }

  update(changes: Partial<StoredSignals>): void {
    this.current = { ...this.current, ...changes };
    this.members = null;
    this.revision++;
  }

  /** A table counts as being read until its outcome, and so every row before that, is in Kafka. */
  get outcomes(): SnapshotEntry[] {
    return (this.current.ended ?? []).map((entry) =>
      this.unstored.has(entry) ? { ...entry, state: 'reading' } : entry,
    );
  }

  get hasUnstoredOutcome(): boolean {
    return this.unstored.size > 0;
  }

  /** Notes how a job has ended. Nobody waits here for a signal's job, so only its failure is kept. */
  end(job: SnapshotJob, state: 'finished' | 'failed' | 'cancelled', rows: number, error?: string): void {
    const ended = withOutcome(this.current.ended ?? [], { ...entryOf(job, state, rows), error });
    if (job.request || state === 'failed') this.unstored.add(ended.at(-1) as SnapshotEntry);
    else ended.pop();
    this.update({ ended });
    this.forgetOldOutcomes();
  }

  dismiss(id: string): void {
    this.update({ ended: this.current.ended?.filter((entry) => entry.id !== id) });
  }

  outcomesStored(): void {
    this.unstored.clear();
  }

  forgetOldOutcomes(): void {
    const { incremental, ended = [] } = this.current;
    if (ended.length === 0) return;
    const kept = outcomesToKeep(ended, new Set(incremental.map(({ signalId }) => signalId)));
    if (kept.length < ended.length) this.update({ ended: kept });
  }

  offsetMembers(): OffsetMap {
    const { incremental, blocking, kafkaOffset, ended = [] } = this.current;
    const isEmpty = incremental.length + blocking.length + ended.length === 0 && kafkaOffset === null;
    this.members ??= isEmpty ? {} : MEMBER.write(JSON.stringify(this.current));
    return this.members;
  }
}

export function resentTables({ incremental }: StoredSignals): string[] {
  return incremental.filter((job) => job.signalId === RESEND_ID).map((job) => job.table);
}

export const storedSignals = (offset: OffsetMap | null): StoredSignals =>
  offset?.[MEMBER.name] ? readState(offset, { warn() {} }) : EMPTY;

/** What would be lost if Debezium took over this offset. */
export function signalRisks(offset: OffsetMap | null): string[] {
  const { incremental, blocking, kafkaOffset } = storedSignals(offset);
  const tables = [...incremental, ...blocking.flat()].map((job) => job.table);
  const risks: string[] = [];
  if (tables.length > 0) {
    risks.push(`Debezium would not finish the signalled snapshot of ${tables.join(', ')}. Let it finish first.`);
  }
  if (kafkaOffset !== null) {
    risks.push(
      'Debezium would carry out the Kafka signals again. First set the offset of the consumer group in ' +
        `signal.kafka.groupId to ${kafkaOffset}.`,
    );
  }
  return risks;
}
