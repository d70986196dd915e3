import type { Socket } from 'node:net';
import pg from 'pg';
import type { DatabaseTransport } from '#src/support/database-tls.js';
import { allowedMethods, REQUIRE_AUTH_FORM } from '../../../postgres-client/authentication.js';
import { isRetriableState, loginRefusal } from '../../../postgres-client/failures.js';
import type { PostgresLogin } from '../../../postgres-client/login.js';
import { onRowDescription, sendCancelRequest, socketOf, takeDataRows } from '../../../postgres-client/pg-internals.js';
import { PostgresSession } from '../../../postgres-client/session.js';
import { configError, type JdbcEndpoint } from '../../db/endpoint.js';
import type { ResultStream } from '../../db/result.js';
import {
  CHECK_TLS,
  checkLogin,
  connectionLost,
  type DriverConnection,
  type JdbcDriver,
  serverError,
} from '../../db/session.js';
import type { JdbcAddress } from '../../db/url.js';
import { columnOf, findCells, postgresDialect } from './dialect.js';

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

  constructor(private readonly session: PostgresSession) {
    const { client } = session;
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
    this.session.query(sql).then(
      () => result.end(),
      (error: unknown) => result.end(failureOf(error)),
    );
  }

  cancel(signal: AbortSignal): Promise<void> {
    return sendCancelRequest(this.session.client, signal);
  }

  end(): Promise<void> {
    return this.session.client.end();
  }

  destroy(): void {
    this.isOpen = false;
    this.socket.destroy();
  }
}

const CHANNEL_BINDING = { disable: 'disable', prefer: 'prefer', require: 'require' } as const;

/** Hosted services hand out URLs with libpq's names for the properties, so those count too. */
function loginOf(endpoint: JdbcEndpoint, address: JdbcAddress, ssl: DatabaseTransport): PostgresLogin {
  const { userKey } = endpoint.use;
  const user = endpoint.property('user');
  if (!user) throw configError(userKey, `Postgres needs a user. Set ${userKey}.`);
  if (endpoint.property('gssEncMode')?.toLowerCase() === 'require') throw endpoint.refuse('gssEncMode', 'Use sslmode');
  const methods = allowedMethods(endpoint.property('requireAuth', 'require_auth') ?? '');
  if (!methods) throw endpoint.refuse('requireAuth', REQUIRE_AUTH_FORM);
  const channelBinding =
    endpoint.choice('channelBinding', CHANNEL_BINDING) ??
    endpoint.choice('channel_binding', CHANNEL_BINDING) ??
    'prefer';
  return {
    ...address,
    user,
    database: endpoint.url.database || user,
    password: () => {
      const given = endpoint.property('password');
      if (given) return given;
      throw configError('connection.password', 'Postgres asks for a password. Set connection.password.');
    },
    ssl,
    sslNegotiation:
      endpoint.choice('sslNegotiation', { postgres: 'postgres', direct: 'direct' } as const) ?? 'postgres',
    authentication: { channelBinding, methods },
    applicationName: endpoint.property('ApplicationName') || 'Penstock',
    timeoutMs: endpoint.connectTimeoutMs,
    keepAlive: true,
    options: endpoint.property('options'),
  };
}

const REMEDIES = {
  tls: CHECK_TLS,
  authentication: "Check channelBinding and requireAuth in connection.url, and the method in the server's pg_hba.conf.",
  parameter: 'Check options and currentSchema in connection.url.',
  pooling:
    'Use a pooler in transaction or session mode, and replace options in connection.url with currentSchema or ALTER ROLE … SET.',
};

export const postgresDriver: JdbcDriver = {
  async logIn(endpoint, address, ssl, signal) {
    const schemas = endpoint.property('currentSchema');
    const mode = endpoint.settings['transaction.isolation.mode'];
    const { writes } = endpoint.use;
    const needs = {
      // Compiling a batch of writes would take longer than running it.
      parameters: { ...(schemas && { search_path: schemas }), ...(writes && { jit: 'off' }) },
      isolation: mode === 'DEFAULT' ? 'READ COMMITTED' : mode.replace('_', ' '),
      writes,
    };
    return new PostgresConnection(await PostgresSession.open(loginOf(endpoint, address, ssl), needs, signal));
  },

  classify(error, endpoint) {
    const refusal = loginRefusal(error);
    if (!refusal) return null;
    const hba = `Check ${endpoint.use.userKey}, the TLS properties in connection.url and the server's pg_hba.conf.`;
    const remedies: Partial<Record<typeof refusal, string>> = { ...REMEDIES, hba };
    return {
      remedy: remedies[refusal] ?? checkLogin(endpoint),
      triesNextTransport: refusal === 'tls' || refusal === 'hba',
    };
  },

  async prepare(session, endpoint, isLastChoice) {
    const wanted = endpoint.choice('targetServerType', SERVER_TYPES);
    if (!wanted || (isLastChoice && !wanted.insists)) return true;
    const [isStandby] = await session.first('SELECT pg_is_in_recovery()');
    return (isStandby === 't') === wanted.standby;
  },
};
