import type { Socket } from 'node:net';
import { messageOf, RetriableError } from 'penstock/api';
import pg from 'pg';
import { abortable } from '#src/support/waiting.js';
import { cancelStatement, isPassingState } from '../../../shared/postgres.js';
import { isTlsError } from '../../../shared/tls.js';
import type { Driver } from '../connect.js';
import { refusal } from '../endpoint.js';
import type { Result } from '../result.js';
import { type Link, StatementError } from '../session.js';
import { columnOf } from './columns.js';
import { findCells, takeDataRows } from './data-rows.js';
import { postgresDialect } from './dialect.js';

/** A refused login, an unknown database, a missing privilege, or a fault in the URL's options. */
const LOGIN_STATES = /^(28|3D|42|22|55P02)/;
const NO_HBA_ENTRY = '28000';

const SESSION_SETUP = `
  SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET bytea_output = 'hex'; SET extra_float_digits = 3;
  SET client_encoding = 'UTF8'`;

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

/** What we use of pg beyond its documented interface. */
interface Internals {
  readonly connection: pg.Connection & { readonly stream: Socket };
}
const internals = (client: pg.Client): Internals => client as unknown as Internals;

function failureOf(error: unknown): Error {
  if (!(error instanceof pg.DatabaseError)) {
    return new RetriableError(`Lost the connection to the database: ${messageOf(error)}`);
  }
  const Failure = isPassingState(error.code) ? RetriableError : StatementError;
  return new Failure(`The database answered: ${error.message}`, { cause: error });
}

class PostgresLink implements Link {
  readonly dialect = postgresDialect;
  isOpen = true;
  private running: Result<unknown> | null = null;
  private readonly socket: Socket;

  constructor(private readonly client: pg.Client) {
    const { connection } = internals(client);
    this.socket = connection.stream;
    client.on('error', () => {
      this.isOpen = false;
    });
    connection.on('rowDescription', ({ fields }: { fields: pg.FieldDef[] }) => {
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
    const client = new pg.Client({
      ...address,
      user,
      database: endpoint.url.database || user,
      // As a function, so that pg never falls back on the worker's own PGPASSWORD or ~/.pgpass.
      password: () => {
        const password = endpoint.property('password');
        if (password) return password;
        throw refusal('connection.password', 'Postgres asks for a password. Set connection.password.');
      },
      // Without a host, an IP address would be checked as "localhost".
      ssl: ssl && { ...ssl, host: address.host },
      options: endpoint.property('options'),
      application_name: endpoint.property('ApplicationName') ?? 'Penstock',
      keepAlive: true,
      keepAliveInitialDelayMillis: 30_000,
    });
    // The running statement, or the next, reports it too.
    client.on('error', () => {});
    try {
      await abortable(client.connect(), signal);
      return new PostgresLink(client);
    } catch (error) {
      internals(client).connection.stream.destroy();
      throw error;
    }
  },

  classify(error) {
    if (error instanceof pg.DatabaseError) {
      if (error.code === NO_HBA_ENTRY && error.message.includes('pg_hba.conf')) return 'transport';
      return LOGIN_STATES.test(error.code ?? '') ? 'login' : 'passing';
    }
    return isTlsError(error) || messageOf(error).includes('does not support SSL') ? 'transport' : 'passing';
  },

  async prepare(session, endpoint, isLastChoice) {
    await session.query(SESSION_SETUP);
    const schemas = endpoint.property('currentSchema');
    if (schemas) await session.query(`SELECT set_config('search_path', ${pg.escapeLiteral(schemas)}, false)`);
    const isolation = endpoint.settings['transaction.isolation.mode'];
    if (isolation !== 'DEFAULT') {
      await session.query(`SET default_transaction_isolation = '${isolation.replace('_', ' ')}'`);
    }
    const wanted = endpoint.choice('targetServerType', SERVER_TYPES);
    if (!wanted || (isLastChoice && !wanted.insists)) return true;
    const [isStandby] = await session.first('SELECT pg_is_in_recovery()');
    return (isStandby === 't') === wanted.standby;
  },
};
