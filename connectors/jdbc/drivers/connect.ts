import { ConnectError, messageOf } from 'penstock/api';
import { isRetriable } from '#src/support/error-codes.js';
import { withTimeout } from '#src/support/waiting.js';
import { jdbcError } from '../common/error-codes.js';
import { configError, type JdbcEndpoint, transports } from '../db/endpoint.js';
import { type DriverConnection, type JdbcDriver, JdbcSession, type LoginFailure, serverCode } from '../db/session.js';
import type { JdbcAddress } from '../db/url.js';

async function driverFor(endpoint: JdbcEndpoint): Promise<JdbcDriver> {
  return endpoint.url.driver === 'postgresql'
    ? (await import('./postgres/driver.js')).postgresDriver
    : (await import('./mysql/driver.js')).mysqlDriver;
}

function explain(cause: unknown, failure: LoginFailure | null, { host, port }: JdbcAddress): Error {
  const text = `Cannot connect to the database at ${host}:${port}: ${messageOf(cause).replace(/\.$/, '')}.`;
  if (failure) return Object.assign(configError('connection.url', `${text} ${failure.remedy}`), { cause });
  const remedy = serverCode(cause)
    ? 'If it lasts, check the server and its connection limits: each task needs one connection.'
    : 'Check connection.url, and that the server is running.';
  return jdbcError.JDBC_DATABASE_UNAVAILABLE(`${text} ${remedy}`, { cause });
}

async function logIn(
  driver: JdbcDriver,
  endpoint: JdbcEndpoint,
  address: JdbcAddress,
  signal: AbortSignal,
): Promise<DriverConnection> {
  const limitMs = endpoint.connectTimeoutMs;
  const timedOut = (): Error => new Error(`No answer in ${limitMs} ms`);
  let failure: Error | undefined;
  for (const transport of await transports(endpoint)) {
    try {
      return await withTimeout(limitMs, timedOut, (limit) => driver.logIn(endpoint, address, transport, limit), signal);
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof ConnectError) throw error;
      const kind = driver.classify(error, endpoint);
      failure = explain(error, kind, address);
      if (!kind?.triesNextTransport) break;
    }
  }
  throw failure;
}

/** Tries the URL's servers in order. Throws a `ConfigError` if a person must act, and otherwise a `RetriableError`. */
export async function connect(endpoint: JdbcEndpoint, signal: AbortSignal): Promise<JdbcSession> {
  const driver = await driverFor(endpoint);
  const timeoutMs = endpoint.settings['query.timeout.ms'] || endpoint.milliseconds('socketTimeout');
  let failure: unknown = jdbcError.JDBC_DATABASE_UNAVAILABLE('No server in connection.url is of its targetServerType.');
  const skipped: JdbcAddress[] = [];
  for (const addresses of [endpoint.url.addresses, skipped]) {
    for (const address of addresses) {
      let session: JdbcSession | undefined;
      try {
        session = new JdbcSession(await logIn(driver, endpoint, address, signal), timeoutMs, signal);
        if (await driver.prepare(session, endpoint, addresses === skipped)) return session;
        if (addresses !== skipped) skipped.push(address);
      } catch (error) {
        failure = error;
      }
      await session?.close();
      if (!isRetriable(failure)) throw failure;
    }
  }
  throw failure;
}

export async function withSession<T>(
  endpoint: JdbcEndpoint,
  signal: AbortSignal,
  work: (session: JdbcSession) => Promise<T>,
): Promise<T> {
  const session = await connect(endpoint, signal);
  try {
    return await work(session);
  } finally {
    await session.close();
  }
}
