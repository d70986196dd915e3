import pg from 'pg';
import { commonError } from '#src/support/error-codes.js';
import { Condition } from '#src/support/waiting.js';
import { SqlState, sqlState } from '../../postgres-client/failures.js';
import type { MessageQueue } from '../../postgres-client/message-queue.js';
import {
  COPY_DATA,
  destroySocket,
  type MessageTap,
  onReplicationStart,
  sendCopyData,
  tapMessages,
} from '../../postgres-client/pg-internals.js';
import type { Scope } from '../config/scope.js';
import { postgresError } from '../errors/error-codes.js';
import { trustsSlot } from '../position/start-plan.js';
import { formatLsn, type Lsn, readLsn } from '../protocol/lsn.js';
import { POSTGRES_EPOCH_MICROS } from '../protocol/pgoutput.js';
import type { ServerInfo } from '../server/catalog.js';
import type { Connection, Queryable } from '../server/connection.js';
import { unreachable } from '../server/login.js';

const PROBE_INTERVAL_MS = 2000;

/**
 * A server that is shutting down first sends its whole backlog, and says so only at the end of it. A reader that is
 * behind or held up would keep it waiting, so such a reader asks on another connection.
 */
class ShutdownWatch {
  private probedAt = performance.now();
  private isProbing = false;

  constructor(
    private readonly db: Queryable,
    private readonly onShutdown: () => void,
  ) {}

  /** Call it regularly while the stream is not idle. */
  check(): void {
    if (this.isProbing || performance.now() - this.probedAt < PROBE_INTERVAL_MS) return;
    this.isProbing = true;
    void this.probe();
  }

  private async probe(): Promise<void> {
    try {
      await this.db.query('answer', 'SELECT');
    } catch (error) {
      if (sqlState(error) === SqlState.cannotConnectNow) this.onShutdown();
    }
    this.isProbing = false;
    this.probedAt = performance.now();
  }
}

/** The two kinds of frame: a tag, then an LSN. */
export const KEEPALIVE = 0x6b;
export const WAL_DATA = 0x77;
export const WAL_DATA_HEADER_LENGTH = 25;
const SENT_AT = 17;

/** Changes that are this old when the server sends them are a backlog, to which a short pause adds little lag. */
const BACKLOG_AGE_MS = 200;
export const BACKLOG_REST_MS = 20;

const MAX_TICK_MS = 500;
/** How long a server that wants its last position confirmed is kept waiting for the offset to be stored. */
const CONFIRMATION_GRACE_MS = 3000;
const MIN_SILENCE_TIMEOUT_MS = 60_000;
const PUBLICATION_REMEDY =
  'A publication must be older than the changes read through it. Restore publication.name, or drop the slot and set ' +
  'snapshot.mode=when_needed.';

export function asksForReply(bytes: Buffer, start: number): boolean {
  return bytes[start] === KEEPALIVE && bytes[start + 17] === 1;
}

function statusFrame(written: Lsn, flushed: Lsn, wantsReply: boolean): Buffer {
  const frame = Buffer.alloc(34, 'r');
  frame.writeBigUInt64BE(BigInt(written), 1);
  frame.writeBigUInt64BE(BigInt(flushed), 9);
  frame.writeBigUInt64BE(BigInt(flushed), 17);
  frame.writeBigInt64BE(BigInt(Date.now() * 1000 - POSTGRES_EPOCH_MICROS), 25);
  frame.writeUInt8(wantsReply ? 1 : 0, 33);
  return frame;
}

/** The streaming side of a replication connection. It keeps the server informed whether or not it is being read. */
export class ReplicationStream {
  readonly queue: MessageQueue;
  /** The LSN last confirmed to the server. It is zero, which moves no slot, until an offset is known to be stored. */
  confirmed: Lsn = 0;
  private readonly tap: MessageTap;
  private readonly shutdownWatch: ShutdownWatch;
  private readonly changed = new Condition();
  private readonly statusIntervalMs: number;
  private timer: NodeJS.Timeout | undefined;
  private ticks = 0;
  private failure: Error | null = null;
  private gap: Error | null = null;
  private request: { readonly lsn: Lsn; readonly at: number } | null = null;
  private statusSentAt = Number.NEGATIVE_INFINITY;
  private heardAtTick = 0;
  private sawChanges = false;

  constructor(
    private readonly scope: Scope,
    private readonly connection: Connection,
    private readonly server: ServerInfo,
    db: Queryable,
  ) {
    this.shutdownWatch = new ShutdownWatch(db, () => this.disconnectForShutdown());
    const timeoutMs = server.senderTimeoutMs || Number.POSITIVE_INFINITY;
    // The replies to status messages show the session that an idle stream is alive.
    const { 'status.update.interval.ms': intervalMs, 'database.connectTimeout': connectSeconds } = scope.settings;
    this.statusIntervalMs = Math.min(intervalMs, timeoutMs / 4, 1000 * connectSeconds);
    this.tap = tapMessages(connection.client, COPY_DATA, (bytes, lastStart) => this.arrived(bytes, lastStart));
    this.queue = this.tap.queue;
  }

  async start(lsn: Lsn): Promise<void> {
    const { settings, signal } = this.scope;
    const { client } = this.connection;
    const publication = pg.escapeIdentifier(settings['publication.name']).replaceAll("'", "''");
    const options = ["proto_version '1'", `publication_names '${publication}'`, ...settings['slot.stream.params']];
    if (this.server.version >= 140_000) options.push("messages 'true'");
    const command = `START_REPLICATION SLOT "${settings['slot.name']}" LOGICAL ${formatLsn(lsn)} (${options.join(', ')})`;
    client.on('notice', (notice) => this.noticed(notice));
    onReplicationStart(client, () => {
      if (this.failure) return;
      this.timer = setInterval(() => this.tick(), this.tickMs);
      this.changed.notify();
    });
    this.connection.track(`stream from the replication slot ${settings['slot.name']}`, client.query(command)).then(
      () => this.fail(unreachable('Postgres ended the replication stream, as it does when it shuts down.')),
      (error: Error) => this.fail(this.withRemedy(error)),
    );
    await this.changed.until(() => this.timer !== undefined || this.failure !== null, signal);
    if (this.failure) throw this.failure;
  }

  /** Resolves to true when a frame is waiting, or to false after a short while without one. */
  async hasFrames(): Promise<boolean> {
    const { queue, ticks } = this;
    await this.changed.until(() => !queue.isEmpty || this.failure !== null || this.ticks > ticks, this.scope.signal);
    if (queue.isEmpty && this.failure) throw this.failure;
    return !queue.isEmpty;
  }

  /**
   * Postgres sends each change by itself, and waking a reader for each costs it more than the decoding does. So a
   * reader that has emptied the queue in a backlog lets the next changes gather. Both times are by the server's clock.
   */
  restIfInBacklog(commitMicros: number): void {
    const { bytes, start, isEmpty } = this.queue;
    if (!isEmpty || bytes[start] !== WAL_DATA) return;
    const sentMicros = Number(bytes.readBigInt64BE(start + SENT_AT)) + POSTGRES_EPOCH_MICROS;
    if (sentMicros - commitMicros > BACKLOG_AGE_MS * 1000) this.tap.rest(BACKLOG_REST_MS);
  }

  /** Throws if the server has skipped changes. Whatever has been read from the queue must then not be sent. */
  throwIfGap(): void {
    if (this.gap) throw this.gap;
  }

  /** Lets the server forget what committed before `lsn`. */
  confirm(lsn: Lsn): void {
    if (lsn <= this.confirmed) return;
    this.confirmed = lsn;
    this.sendStatus(false);
  }

  /** Asks the server to report how far it has read the WAL. */
  askPosition(): void {
    this.sendStatus(true);
  }

  async close(): Promise<void> {
    this.fail(commonError.INTERNAL_ERROR('The replication stream is closed.'));
    this.tap.discard();
    await this.connection.close();
  }

  private get tickMs(): number {
    const heartbeatMs = this.scope.settings['heartbeat.interval.ms'] || Number.POSITIVE_INFINITY;
    return Math.max(10, Math.min(MAX_TICK_MS, this.statusIntervalMs, heartbeatMs / 4));
  }

  private arrived(bytes: Buffer, lastStart: number): void {
    this.heardAtTick = this.ticks;
    this.sawChanges ||= bytes[lastStart] !== KEEPALIVE;
    if (asksForReply(bytes, lastStart)) {
      this.request ??= { lsn: readLsn(bytes, lastStart + 1), at: performance.now() };
      if (this.request.lsn <= this.confirmed) this.sendStatus(false);
    }
    this.changed.notify();
  }

  /** From Postgres 18, changes from a time when the publication was missing are passed over with only a warning. */
  private noticed({ routine, message }: { routine?: string; message?: string }): void {
    const { settings, log } = this.scope;
    if (routine === 'LoadPublications' && !trustsSlot(settings)) {
      this.gap = postgresError.PUBLICATION_MISSING(
        `Postgres would pass over changes (${message}). ${PUBLICATION_REMEDY} ` +
          'To go on without them, set offset.mismatch.strategy=trust_slot.',
      );
      this.fail(this.gap);
    } else {
      log.warn(`Postgres warns: ${message}`);
    }
  }

  private tick(): void {
    const now = performance.now();
    this.ticks++;
    if (this.queue.paused) this.heardAtTick = this.ticks;
    if (this.sawChanges || this.queue.paused) this.shutdownWatch.check();
    this.sawChanges = false;
    const silentMs = (this.ticks - this.heardAtTick) * this.tickMs;
    const { senderTimeoutMs } = this.server;
    // With no wal_sender_timeout, a server that is busy decoding never answers.
    if (senderTimeoutMs > 0 && silentMs > Math.max(MIN_SILENCE_TIMEOUT_MS, 2 * senderTimeoutMs)) {
      this.fail(unreachable(`Postgres has not answered for ${Math.round(silentMs / 1000)} seconds.`));
    } else if (this.request && now - this.request.at > CONFIRMATION_GRACE_MS) {
      // Given no flushed position, a server that is shutting down settles for the written one. The slot stays put.
      sendCopyData(this.connection.client, statusFrame(this.request.lsn, 0, false));
      this.request = null;
    } else if (now - this.statusSentAt >= this.statusIntervalMs) {
      // The reply tells how far the server has read, which is what advances an idle slot.
      this.sendStatus(true);
    }
    this.changed.notify();
  }

  private sendStatus(wantsReply: boolean): void {
    if (this.failure) return;
    sendCopyData(this.connection.client, statusFrame(this.confirmed, this.confirmed, wantsReply));
    if (wantsReply) this.statusSentAt = performance.now();
    if (this.request && this.request.lsn <= this.confirmed) this.request = null;
  }

  private disconnectForShutdown(): void {
    this.fail(unreachable('Postgres is shutting down.'));
    this.tap.discard();
    destroySocket(this.connection.client);
  }

  private withRemedy(error: Error): Error {
    if (sqlState(error) !== SqlState.undefinedObject) return error;
    return postgresError.PUBLICATION_MISSING(`${error.message} ${PUBLICATION_REMEDY}`);
  }

  private fail(error: Error): void {
    this.failure ??= error;
    clearInterval(this.timer);
    this.changed.notify();
  }
}
