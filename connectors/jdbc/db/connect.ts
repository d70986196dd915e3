import { ConnectError, messageOf, RetriableError } from 'penstock/api';
import type { Transport } from '#src/support/database-tls.js';
import { withTimeout } from '#src/support/waiting.js';
import { type Endpoint, refusal } from './endpoint.js';
import { type Link, Session } from './session.js';
import { transports } from './tls.js';
import type { Address } from './url.js';

const CONNECT_TIMEOUT_MS = 10_000;

/** `transport` is worth trying again with or without TLS; `login` needs a person; `passing` may end by itself. */
export type LoginFailure = 'transport' | 'login' | 'passing';

export interface Driver {
  logIn(endpoint: Endpoint, address: Address, transport: Transport, signal: AbortSignal): Promise<Link>;
  classify(error: unknown): LoginFailure;
  /** Gives the session the zone and text forms that the readers expect. False if the URL wants another server. */
  prepare(session: Session, endpoint: Endpoint, isLastChoice: boolean): Promise<boolean>;
}

async function driverFor(endpoint: Endpoint): Promise<Driver> {
  return endpoint.url.driver === 'postgresql'
    ? (await import('./postgres/driver.js')).postgresDriver
    : (await import('./mysql/driver.js')).mysqlDriver;
}

function explain(error: unknown, failure: LoginFailure, { host, port }: Address): Error {
  const text = `Cannot connect to the database at ${host}:${port}: ${messageOf(error).replace(/\.$/, '')}.`;
  if (failure === 'passing') return new RetriableError(`${text} Check connection.url, and that the server is running.`);
  const remedy = failure === 'login' ? 'connection.user, connection.password and the database' : 'the TLS properties';
  return refusal('connection.url', `${text} Check ${remedy} in connection.url.`);
}

async function logIn(driver: Driver, endpoint: Endpoint, address: Address, signal: AbortSignal): Promise<Link> {
  const limitMs = endpoint.milliseconds('connectTimeout') || CONNECT_TIMEOUT_MS;
  const timedOut = (): Error => new Error(`No answer in ${limitMs} ms`);
  let failure: Error | undefined;
  for (const transport of await transports(endpoint)) {
    try {
      return await withTimeout(limitMs, timedOut, (limit) => driver.logIn(endpoint, address, transport, limit), signal);
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof ConnectError) throw error;
      const kind = driver.classify(error);
      failure = explain(error, kind, address);
      if (kind !== 'transport') break;
    }
  }
  throw failure;
}

/** Tries the URL's servers in order. Throws a `ConfigError` if a person must act, and otherwise a `RetriableError`. */
export async function connect(endpoint: Endpoint, signal: AbortSignal): Promise<Session> {
  const driver = await driverFor(endpoint);
  const timeoutMs = endpoint.settings['query.timeout.ms'] || endpoint.milliseconds('socketTimeout');
  let failure: unknown = new RetriableError('No server in connection.url is of its targetServerType.');
  const passedOver: Address[] = [];
  for (const addresses of [endpoint.url.addresses, passedOver]) {
    for (const address of addresses) {
      let session: Session | undefined;
      try {
        session = new Session(await logIn(driver, endpoint, address, signal), timeoutMs, signal);
        if (await driver.prepare(session, endpoint, addresses === passedOver)) return session;
        if (addresses !== passedOver) passedOver.push(address);
      } catch (error) {
        failure = error;
      }
      await session?.close();
      if (!(failure instanceof RetriableError)) throw failure;
    }
  }
  throw failure;
}

export async function withSession<T>(
  endpoint: Endpoint,
  signal: AbortSignal,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const session = await connect(endpoint, signal);
  try {
    return await work(session);
  } finally {
    await session.close();
  }
}
