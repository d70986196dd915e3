import type { Socket } from 'node:net';
import mysql, { type Connection, type FieldPacket, type QueryError, type RowDataPacket } from 'mysql2';
import { isTlsError } from '#src/support/database-tls.js';
import { watchSilence } from '#src/support/silence-watch.js';
import { abortable } from '#src/support/waiting.js';
import type { JdbcColumn, JdbcColumnKind } from '../../db/dialect.js';
import { configError, type JdbcEndpoint } from '../../db/endpoint.js';
import type { CellFinder, ResultStream } from '../../db/result.js';
import {
  CHECK_TLS,
  checkLogin,
  connectionLost,
  type DriverConnection,
  type JdbcDriver,
  StatementError,
  serverError,
} from '../../db/session.js';
import { mysqlDialect } from './dialect.js';
import { logIn } from './login.js';
import { MAX_SORT_LENGTH, setVariables } from './variables.js';

const { Types } = mysql;
const Flag = { notNull: 1, unsigned: 32, enum: 256, autoIncrement: 512, set: 2048 } as const;
const BINARY_CHARSET = 63;

type Typed = readonly [kind: JdbcColumnKind, type: string];

/** The types that no flag or driver property affects. */
const PLAIN_TYPES: Readonly<Record<number, Typed>> = {
  [Types.FLOAT]: ['float32', 'float'],
  [Types.DOUBLE]: ['float64', 'double'],
  [Types.DECIMAL]: ['decimal', 'decimal'],
  [Types.NEWDECIMAL]: ['decimal', 'decimal'],
  [Types.DATE]: ['date', 'date'],
  [Types.NEWDATE]: ['date', 'date'],
  [Types.TIME]: ['time', 'time'],
  [Types.DATETIME]: ['datetime', 'datetime'],
  [Types.TIMESTAMP]: ['instant', 'timestamp'],
  [Types.JSON]: ['text', 'json'],
  [Types.GEOMETRY]: ['rawBytes', 'geometry'],
};

const INTEGER_TYPES: Readonly<Record<number, [signed: JdbcColumnKind, unsigned: JdbcColumnKind, type: string]>> = {
  [Types.TINY]: ['int8', 'int16', 'tinyint'],
  [Types.SHORT]: ['int16', 'int32', 'smallint'],
  [Types.INT24]: ['int32', 'int64', 'mediumint'],
  [Types.LONG]: ['int32', 'int64', 'int'],
  [Types.LONGLONG]: ['int64', 'uint64', 'bigint'],
};

function typeOf(field: FieldPacket, flags: number, endpoint: JdbcEndpoint): Typed {
  const { columnType = -1, columnLength = 0 } = field;
  const unsigned = (flags & Flag.unsigned) !== 0;
  const isSingle = columnLength === 1;
  const asBoolean = endpoint.flag('transformedBitIsBoolean', false) && endpoint.flag('tinyInt1isBit', true);
  if (columnType === Types.TINY && isSingle && !unsigned && asBoolean) return ['boolean', 'tinyint(1)'];
  if (columnType === Types.YEAR) return [endpoint.flag('yearIsDateType', true) ? 'year' : 'int16', 'year'];
  if (columnType === Types.BIT) {
    if (isSingle && asBoolean) return ['boolean', 'bit'];
    const fitsByte = isSingle || (endpoint.url.driver === 'mysql' && columnLength <= 8);
    return [fitsByte ? 'rawBits' : 'rawBytes', 'bit'];
  }
  const integer = INTEGER_TYPES[columnType];
  if (integer) return [integer[unsigned ? 1 : 0], integer[2]];
  const plain = PLAIN_TYPES[columnType];
  if (plain) return plain;
  if (flags & (Flag.enum | Flag.set)) return ['text', 'enum'];
  return field.characterSet === BINARY_CHARSET ? ['rawBytes', 'binary'] : ['text', 'text'];
}

export function columnOf(field: FieldPacket, endpoint: JdbcEndpoint): JdbcColumn {
  const flags = Number(field.flags);
  const length = field.columnLength ?? 0;
  const [kind, type] = typeOf(field, flags, endpoint);
  // The length of a decimal counts its sign and its point.
  const digits = length - (flags & Flag.unsigned ? 0 : 1) - (field.decimals > 0 ? 1 : 0);
  return {
    name: field.name,
    kind,
    type,
    precision: kind === 'decimal' ? digits : length,
    scale: kind === 'decimal' ? field.decimals : Math.min(field.decimals, 6),
    nullable: (flags & Flag.notNull) === 0,
    autoIncrement: (flags & Flag.autoIncrement) !== 0,
    // An enum sorts by its number and compares by its name, and a float's text is rounded.
    pageable: !/^(float|double|bit|json|geometry|enum)$/.test(type) && length <= MAX_SORT_LENGTH,
  };
}

const RETRIABLE_ERRORS = new Set([
  // A server that is full.
  1037, 1040, 1041, 1135, 1203, 1226,
  // A server that is stopping, offline or not ready.
  1047, 1053, 3032, 3168,
  // A lock timeout, a deadlock, or a table that is being altered.
  1205, 1213, 1412,
  // A statement or a session that was killed or timed out.
  1028, 1317, 1927, 1969, 3024, 3169, 4031,
]);
const NEEDS_TLS = 3159;
const NULL_CELL = 0xfb;

/** What mysql2 hands to its row parser, which is not part of its documented interface. */
interface Packet {
  readonly buffer: Buffer;
  readonly offset: number;
  readonly end: number;
}

const findCells: CellFinder = (bytes, start, cells, base, width) => {
  let at = start;
  for (let cell = base; cell < base + 2 * width; cell += 2) {
    let length = bytes[at++] as number;
    if (length === NULL_CELL) {
      cells[cell] = -1;
      continue;
    }
    if (length > NULL_CELL) {
      const size = length === 0xfc ? 2 : length === 0xfd ? 3 : 8;
      length = bytes.readUIntLE(at, Math.min(size, 6));
      at += size;
    }
    cells[cell] = at;
    at += length;
    cells[cell + 1] = at;
  }
};

const isFromServer = (error: unknown): error is QueryError => (error as QueryError).sqlState !== undefined;

function failureOf(error: unknown): Error {
  if (!isFromServer(error)) return connectionLost(error);
  return serverError(error, RETRIABLE_ERRORS.has(error.errno ?? 0) || (error.sqlState ?? '').startsWith('08'));
}

const socketOf = (connection: Connection): Socket => (connection as unknown as { stream: Socket }).stream;

/** Tells a server from others behind the same address, and its own connections from those of a proxy. */
interface ServerThread {
  readonly server: string;
  readonly id: number;
}

async function firstRow(connection: Connection, sql: string, signal: AbortSignal): Promise<RowDataPacket | undefined> {
  const [rows] = await abortable(connection.promise().query<RowDataPacket[]>(sql), signal);
  return rows[0];
}

async function threadOf(connection: Connection, signal: AbortSignal): Promise<ServerThread> {
  const sql = "SELECT HEX(CONCAT_WS(':', @@hostname, @@port, @@server_id)) AS server, CONNECTION_ID() AS id LIMIT 1";
  const row = await firstRow(connection, sql, signal);
  return { server: String(row?.server), id: Number(row?.id) };
}

const KEY_REMEDY = 'Connect with TLS, or set serverRSAPublicKeyFile or allowPublicKeyRetrieval=true in connection.url.';

/** What mysql2 refuses to do with a password, by its error's code. */
const PASSWORD_REMEDIES: Readonly<Record<string, string>> = {
  MYSQL_CLEAR_PASSWORD_NOT_ENABLED: 'This login needs TLS. Set sslMode=VERIFY_IDENTITY in connection.url.',
  PUBLIC_KEY_RETRIEVAL_NOT_ALLOWED: KEY_REMEDY,
  AUTH_SWITCH_PLUGIN_ERROR: `${KEY_REMEDY} The user must log in with a password, by one of MySQL's own plugins.`,
};

class MysqlConnection implements DriverConnection {
  readonly dialect = mysqlDialect;
  readonly socket: Socket;
  isOpen = true;
  private running: ResultStream<unknown> | null = null;

  constructor(
    private readonly connection: Connection,
    private readonly thread: ServerThread,
    private readonly endpoint: JdbcEndpoint,
    private readonly openAnother: (signal: AbortSignal) => Promise<Connection>,
  ) {
    this.socket = socketOf(connection);
    const lose = (error: unknown): void => {
      this.isOpen = false;
      this.running?.end(failureOf(error));
    };
    connection.on('error', lose).on('end', () => lose('the server closed it'));
    watchSilence(this.socket, {
      probeLimitMs: endpoint.connectTimeoutMs,
      isAwaited: () => this.running?.ended === false,
      mayBeWorking: (signal, endsSession) => this.mayBeWorking(signal, endsSession),
      lost: (error) => {
        lose(error);
        this.destroy();
      },
    });
  }

  run(sql: string, result: ResultStream<unknown>): void {
    this.running = result;
    if (!this.isOpen) {
      result.end(failureOf('the server closed it'));
      return;
    }
    const query = this.connection.query(sql);
    // In place of the parser that mysql2 would install, which makes a string of every cell.
    const parser = { next: ({ buffer, offset, end }: Packet) => result.add(buffer, offset, end, findCells) };
    Object.defineProperty(query, '_rowParser', { get: () => parser, set() {} });
    query.on('fields', (fields: FieldPacket[] | undefined) => {
      result.columns = fields?.map((field) => columnOf(field, this.endpoint)) ?? [];
    });
    query.on('error', (error) => result.end(failureOf(error))).on('end', () => result.end());
  }

  async cancel(signal: AbortSignal): Promise<void> {
    const other = await this.openAnother(signal);
    await this.onSameServer(other, signal, () => firstRow(other, `KILL ${this.connection.threadId}`, signal));
  }

  /** Closes `other` afterwards. Null if a load balancer gave it another server, whose threads are not this one's. */
  private async onSameServer<T>(other: Connection, signal: AbortSignal, work: () => Promise<T>): Promise<T | null> {
    try {
      const result = (await threadOf(other, signal)).server === this.thread.server ? await work() : null;
      await abortable(other.promise().end(), signal).catch(() => {});
      return result;
    } finally {
      other.destroy();
      socketOf(other).destroy();
    }
  }

  /** A server that is full cannot tell, and neither can one behind a proxy that shares its threads. */
  private async mayBeWorking(signal: AbortSignal, endsSession: boolean): Promise<boolean> {
    let other: Connection;
    try {
      other = await this.openAnother(signal);
    } catch (error) {
      return isFromServer(error);
    }
    const { id } = this.thread;
    const isWorking = async (): Promise<boolean> => {
      if (id !== this.connection.threadId) return true;
      const sql = `SELECT command = 'Sleep' OR state IN ('Sending to client', 'Writing to net', 'Receiving from client',
        'Reading from net') AS stuck FROM information_schema.processlist WHERE id = ${id} LIMIT 1`;
      await firstRow(other, 'SET sql_big_selects = 1', signal);
      const row = await firstRow(other, sql, signal);
      if (row && Number(row.stuck) !== 1) return true;
      if (row && endsSession) await firstRow(other, `KILL ${id}`, signal).catch(() => {});
      return false;
    };
    return (await this.onSameServer(other, signal, isWorking).catch(() => null)) ?? true;
  }

  end(): Promise<void> {
    return this.connection.promise().end();
  }

  destroy(): void {
    this.isOpen = false;
    this.connection.destroy();
    this.socket.destroy();
  }
}

export const mysqlDriver: JdbcDriver = {
  async logIn(endpoint, address, transport, signal) {
    const openOne = (limit: AbortSignal): Promise<Connection> => logIn(endpoint, address, transport, limit);
    const connection = await openOne(signal);
    try {
      return new MysqlConnection(connection, await threadOf(connection, signal), endpoint, openOne);
    } catch (error) {
      socketOf(connection).destroy();
      throw error;
    }
  },

  classify(error, endpoint) {
    const { code = '', errno = 0 } = error as QueryError;
    // As in Connector/J, a handshake that fails is no reason to go on without TLS.
    const triesNextTransport = errno === NEEDS_TLS || code === 'HANDSHAKE_NO_SSL_SUPPORT';
    if (triesNextTransport || isTlsError(error) || code === 'HANDSHAKE_SSL_ERROR')
      return { remedy: CHECK_TLS, triesNextTransport };
    const isRefused = isFromServer(error) && !RETRIABLE_ERRORS.has(errno);
    const remedy = PASSWORD_REMEDIES[code] ?? (isRefused ? checkLogin(endpoint) : null);
    return remedy === null ? null : { remedy, triesNextTransport };
  },

  async prepare(session, endpoint) {
    await setVariables(session, endpoint).catch((error: unknown) => {
      if (!(error instanceof StatementError)) throw error;
      const remedy = 'Check sessionVariables and connectionCollation in connection.url.';
      throw configError('connection.url', `The session cannot be set up. ${error.message}. ${remedy}`);
    });
    return true;
  },
};
