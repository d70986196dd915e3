import { messageOf } from 'penstock/api';
import pg from 'pg';
import type { DatabaseTransport } from '#src/support/database-tls.js';
import { abortable } from '#src/support/waiting.js';
import { type AuthenticationPolicy, guardAuthentication } from './authentication.js';
import { TlsDeclinedError } from './failures.js';
import { setStartupParameters, socketOf } from './pg-internals.js';

/** The server's one-byte answer if it has no TLS. */
const TLS_DECLINED = 0x4e;

export const SSL_NEGOTIATIONS = ['postgres', 'direct'] as const;

export interface PostgresLogin {
  readonly host: string;
  readonly port: number;
  readonly user: string;
  readonly database: string;
  /** Called only if the server asks. Given no function, pg would fall back on the worker's PGPASSWORD or ~/.pgpass. */
  readonly password: () => string;
  readonly ssl: DatabaseTransport;
  readonly sslNegotiation: (typeof SSL_NEGOTIATIONS)[number];
  readonly authentication: AuthenticationPolicy;
  readonly applicationName: string;
  /** How long a login may take. It also sets how soon a silent server is asked after. */
  readonly timeoutMs: number;
  readonly keepAlive: boolean;
  /** Command-line options for the server, such as `-c work_mem=1GB`. */
  readonly options?: string;
  readonly replication?: 'database';
}

/** Makes one attempt to connect, and leaves no socket open if it fails. */
export async function logIn(login: PostgresLogin, signal: AbortSignal): Promise<pg.Client> {
  const { host, port, user, database, password, ssl, authentication, options, replication } = login;
  if (!ssl && login.sslNegotiation === 'direct') {
    throw new TlsDeclinedError('sslNegotiation=direct needs an sslmode of require or above');
  }
  const client = new pg.Client({
    ...{ host, port, user, database, password, ssl },
    sslnegotiation: login.sslNegotiation,
    enableChannelBinding: ssl !== false && authentication.channelBinding !== 'disable',
    application_name: login.applicationName,
    keepAlive: login.keepAlive,
    keepAliveInitialDelayMillis: 30_000,
  });
  setStartupParameters(client, { options, replication });
  // pg also reports the error to the running query, or to the next one.
  client.on('error', () => {});
  // pg's error for a server without TLS has no code, so the server's answer is read here too.
  let isTlsDeclined = false;
  if (ssl && login.sslNegotiation !== 'direct') {
    socketOf(client).once('data', (answer: Buffer) => {
      isTlsDeclined = answer[0] === TLS_DECLINED;
    });
  }
  const breach = guardAuthentication(client, authentication);
  try {
    await abortable(client.connect(), signal);
    if (breach()) throw breach();
    return client;
  } catch (error) {
    socketOf(client).destroy();
    throw isTlsDeclined ? new TlsDeclinedError(messageOf(error)) : (breach() ?? error);
  }
}
