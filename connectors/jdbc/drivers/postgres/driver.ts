import type { Socket } from 'node:net';
import pg from 'pg';
import { isHbaRefusal, isRetriableState, isTlsFailure } from '../../../postgres-client/failures.js';
import { onRowDescription, socketOf, takeDataRows } from '../../../postgres-client/pg-internals.js';
import { cancelStatement, logIn, sessionSetupSql } from '../../../postgres-client/session.js';
import { configError } from '../../db/endpoint.js';
import type { ResultStream } from '../../db/result.js';
import { connectionLost, type DriverConnection, type JdbcDriver, serverError } from '../../db/session.js';
import { columnOf, findCells, postgresDialect } from './dialect.js';

/** A refused login, an unknown database, a missing privilege, or a fault in the URL's options. */
const LOGIN_STATES = /^(28|3D|42|22|55P02)/;

/** Whether each targetServerType wants a standby, and whether it insists. */
const SERVER_TYPES = {
  any: null,
  primary: { standby: false, insists: true },
  master: { standby: false, insists: true },
  secondary: { standby: true, insists: true },
  slave: { standby: true, insists: true },
  preferPrimary: { standby: false, insists: false },
  preferSecondary: { standby: true, insists: false },
  preferSlave: { standby: true, insists: false },
};

function failureOf(error: unknown): Error {
  return error instanceof pg.DatabaseError ? serverError(error, isRetriableState(error.code)) : connectionLost(error);
}

class PostgresConnection implements DriverConnection {
  readonly dialect = postgresDialect;
  isOpen = true;
  private running: ResultStream<unknown> | null = null;
  readonly socket: Socket;

  constructor(private readonly client: pg.Client) {
    this.socket = socketOf(client);
    client.on('error', () => {
      this.isOpen = false;
    });
    onRowDescription(client, (fields) => {
      if (this.running) this.running.columns = fields.map(columnOf);
    });
    takeDataRows(this.socket, (bytes, start, end) => this.running?.add(bytes, start, end, findCells));
  }

  run(sql: string, result: ResultStream<unknown>): void {
    this.running = result;
    this.client.query(sql).then(
      () => result.end(),
      (error: unknown) => result.end(failureOf(error)),
    );
  }

  cancel(signal: AbortSignal): Promise<void> {
    return cancelStatement(this.client, signal);
  }

  end(): Promise<void> {
    return this.client.end();
  }

  destroy(): void {
    this.isOpen = false;
    this.socket.destroy();
  }
}

export const postgresDriver: JdbcDriver = {
  async logIn(endpoint, address, ssl, signal) {
    const user = endpoint.property('user');
    if (!user) throw configError('connection.user', 'Postgres needs a user. Set connection.user.');
    const password = (): string => {
      const given = endpoint.property('password');
      if (given) return given;
      throw configError('connection.password', 'Postgres asks for a password. Set connection.password.');
    };
    const login = {
      ...address,
      user,
      password,
      ssl,
      database: endpoint.url.database || user,
      options: endpoint.property('options'),
      application_name: endpoint.property('ApplicationName'),
    };
    return new PostgresConnection(await logIn(login, signal));
  },

  classify(error) {
    if (error instanceof pg.DatabaseError) {
      if (isHbaRefusal(error)) return 'transport';
      return LOGIN_STATES.test(error.code ?? '') ? 'login' : 'retriable';
    }
    return isTlsFailure(error) ? 'transport' : 'retriable';
  },

  async prepare(session, endpoint, isLastChoice) {
    const schemas = endpoint.property('currentSchema');
    const isolation = endpoint.settings['transaction.isolation.mode'];
    const parameters = {
      ...(schemas && { search_path: schemas }),
      ...(isolation !== 'DEFAULT' && { default_transaction_isolation: isolation.replace('_', ' ') }),
    };
    await session.query(sessionSetupSql(parameters));
    const wanted = endpoint.choice('targetServerType', SERVER_TYPES);
    if (!wanted || (isLastChoice && !wanted.insists)) return true;
    const [isStandby] = await session.first('SELECT pg_is_in_recovery()');
    return (isStandby === 't') === wanted.standby;
  },
};
