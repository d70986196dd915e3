import { connect, type Socket } from 'node:net';
import mysql, { type Connection, type FieldPacket, type QueryError, type SslOptions } from 'mysql2';
import type { DatabaseTransport } from '#src/support/database-tls.js';
import { isTlsError } from '#src/support/database-tls.js';
import { abortable } from '#src/support/waiting.js';
import type { JdbcEndpoint } from '../../db/endpoint.js';
import type { CellFinder, ResultStream } from '../../db/result.js';
import type { JdbcDriver } from '../../db/session.js';
import { connectionLost, type DriverConnection, serverError } from '../../db/session.js';
import type { JdbcAddress } from '../../db/url.js';
import { columnOf } from './columns.js';
import { mysqlDialect } from './dialect.js';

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

/** What we use of mysql2 beyond its documented interface. */
interface Packet {
  readonly buffer: Buffer;
  readonly offset: number;
  readonly end: number;
}
interface QueryInternals {
  _rowParser: { next(packet: Packet): void };
}
const socketOf = (connection: Connection): Socket => (connection as unknown as { stream: Socket }).stream;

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
  isOpen = true;
  private running: ResultStream<unknown> | null = null;

  constructor(
    private readonly connection: Connection,
    private readonly endpoint: JdbcEndpoint,
    private readonly openAnother: (signal: AbortSignal) => Promise<Connection>,
  ) {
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
    const parser: QueryInternals['_rowParser'] = {
      next: ({ buffer, offset, end }) => result.add(buffer, offset, end, findCells),
    };
    Object.defineProperty(query, '_rowParser', { get: () => parser, set() {} });
    query.on('fields', (fields: FieldPacket[] | undefined) => {
      result.columns = fields?.map((field) => columnOf(field, this.endpoint)) ?? [];
    });
    query.on('error', (error) => result.end(failureOf(error))).on('end', () => result.end());
  }

  pause(): void {
    socketOf(this.connection).pause();
  }

  resume(): void {
    socketOf(this.connection).resume();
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
    socketOf(this.connection).destroy();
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
