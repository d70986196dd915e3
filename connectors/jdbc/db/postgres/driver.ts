import type { Socket } from 'node:net';
import { messageOf, RetriableError } from 'penstock/api';
import pg from 'pg';
import { isHbaRefusal, isRetriableState, isTlsFailure } from '../../../postgres-client/failures.js';
import { onRowDescription, socketOf, takeDataRows } from '../../../postgres-client/pg-internals.js';
import { cancelStatement, logIn, sessionSetupSql } from '../../../postgres-client/session.js';
import type { Driver } from '../connect.js';
import { refusal } from '../endpoint.js';
import type { Result } from '../result.js';
import { type Link, StatementError } from '../session.js';
import { columnOf } from './columns.js';
import { findCells } from './data-rows.js';
import { postgresDialect } from './dialect.js';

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
  if (!(error instanceof pg.DatabaseError)) {
    return new RetriableError(`Lost the connection to the database: ${messageOf(error)}`);
  }
  const Failure = isRetriableState(error.code) ? RetriableError : StatementError;
  return new Failure(`The database answered: ${error.message}`, { cause: error });
}

class PostgresLink implements Link {
  readonly dialect = postgresDialect;
  isOpen = true;
  private running: Result<unknown> | null = null;
  private readonly socket: Socket;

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

  run(sql: string, result: Result<unknown>): void {
    this.running = result;
    this.client.query(sql).then(
      () => result.end(),
      (error: unknown) => result.end(failureOf(error)),
    );
  }

  pause(): void {
    this.socket.pause();
  }

  resume(): void {
    this.socket.resume();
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

export const postgresDriver: Driver = {
  async logIn(endpoint, address, ssl, signal) {
    const user = endpoint.property('user');
    if (!user) throw refusal('connection.user', 'Postgres needs a user. Set connection.user.');
    const password = (): string => {
      const given = endpoint.property('password');
      if (given) return given;
      throw refusal('connection.password', 'Postgres asks for a password. Set connection.password.');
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
    return new PostgresLink(await logIn(login, signal));
  },

  classify(error) {
    if (error instanceof pg.DatabaseError) {
      if (isHbaRefusal(error)) return 'transport';
      return LOGIN_STATES.test(error.code ?? '') ? 'login' : 'passing';
    }
    return isTlsFailure(error) ? 'transport' : 'passing';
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
