import { connect, type Socket } from 'node:net';
import mysql, { type Connection, type FieldPacket, type QueryError, type SslOptions } from 'mysql2';
import { type DatabaseTransport, isTlsError } from '#src/support/database-tls.js';
import { abortable } from '#src/support/waiting.js';
import type { JdbcColumn, JdbcColumnKind } from '../../db/dialect.js';
import type { JdbcEndpoint } from '../../db/endpoint.js';
import type { CellFinder, ResultStream } from '../../db/result.js';
import { connectionLost, type DriverConnection, type JdbcDriver, serverError } from '../../db/session.js';
import type { JdbcAddress } from '../../db/url.js';
import { mysqlDialect } from './dialect.js';

const { Types } = mysql;
const Flag = { notNull: 1, unsigned: 32, enum: 256, autoIncrement: 512, set: 2048 } as const;
const BINARY_CHARSET = 63;
/** The session's max_sort_length: ORDER BY looks no further into a string. */
const MAX_SORT_LENGTH = 4096;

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

async function open(
  endpoint: JdbcEndpoint,
  address: JdbcAddress,
  tls: DatabaseTransport,
  signal: AbortSignal,
): Promise<Connection> {
  const verifyIdentity = tls && tls.rejectUnauthorized === true && !tls.checkServerIdentity;
  if (tls !== false && tls.pfx) throw endpoint.refuse('sslkey', 'For MySQL, give PEM files in sslcert and sslkey');
  const socket = connect({ ...address, noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 });
  // mysql2 gives TLS no host that is an IP address, so Node would check the certificate against "localhost".
  Object.assign(socket, { _host: address.host });
  const connection = mysql.createConnection({
    ...address,
    stream: socket,
    user: endpoint.property('user'),
    password: endpoint.property('password'),
    database: endpoint.url.database || undefined,
    charset: 'utf8mb4',
    connectTimeout: 0,
    flags: ['-LOCAL_FILES'],
    disableEval: true,
    ...(tls && { ssl: { ...tls, verifyIdentity } as SslOptions }),
  });
  const ready = new Promise<void>((resolve, reject) => connection.on('error', reject).once('connect', () => resolve()));
  try {
    await abortable(ready, signal);
    return connection;
  } catch (error) {
    connection.destroy();
    socket.destroy();
    throw error;
  }
}

class MysqlConnection implements DriverConnection {
  readonly dialect = mysqlDialect;
  readonly socket: Socket;
  isOpen = true;
  private running: ResultStream<unknown> | null = null;

  constructor(
    private readonly connection: Connection,
    private readonly endpoint: JdbcEndpoint,
    private readonly openAnother: (signal: AbortSignal) => Promise<Connection>,
  ) {
    this.socket = (connection as unknown as { stream: Socket }).stream;
    const lose = (error: unknown): void => {
      this.isOpen = false;
      this.running?.end(failureOf(error));
    };
    connection.on('error', lose).on('end', () => lose('the server closed it'));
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
    try {
      await abortable(other.promise().query(`KILL ${this.connection.threadId}`), signal);
    } finally {
      other.end();
    }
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
    const openOne = (limit: AbortSignal): Promise<Connection> => open(endpoint, address, transport, limit);
    return new MysqlConnection(await openOne(signal), endpoint, openOne);
  },

  classify(error) {
    const { code, errno = 0 } = error as QueryError;
    if (isTlsError(error) || errno === NEEDS_TLS || /^HANDSHAKE_(NO_)?SSL/.test(code)) return 'transport';
    return isFromServer(error) && !RETRIABLE_ERRORS.has(errno) ? 'login' : 'retriable';
  },

  async prepare(session, endpoint) {
    const variables = endpoint.property('sessionVariables');
    if (variables) await session.query(`SET ${variables}`);
    const [modes] = await session.first('SELECT @@sql_mode');
    // A page may have to start after a zero date.
    const lenient = [...(modes ?? '').split(','), 'ALLOW_INVALID_DATES'].filter(
      (mode) => mode !== '' && !/^(NO_ZERO_|TRADITIONAL)/.test(mode),
    );
    await session.query(
      `SET time_zone = '+00:00', autocommit = 1, character_set_results = utf8mb4, sql_mode = '${lenient.join(',')}', ` +
        'sql_select_limit = 18446744073709551615, sql_auto_is_null = 0, max_sort_length = 4096, net_write_timeout = 86400',
    );
    const isolation = endpoint.settings['transaction.isolation.mode'];
    if (isolation !== 'DEFAULT') {
      await session.query(`SET SESSION TRANSACTION ISOLATION LEVEL ${isolation.replace('_', ' ')}`);
    }
    return true;
  },
};
