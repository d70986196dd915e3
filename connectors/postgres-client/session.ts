import { once } from 'node:events';
import { connect } from 'node:net';
import { messageOf } from 'penstock/api';
import pg from 'pg';
import type { DatabaseTransport } from '#src/support/database-tls.js';
import { abortable } from '#src/support/waiting.js';
import { TlsDeclinedError } from './failures.js';
import { backendKey, socketOf } from './pg-internals.js';

const CANCEL_REQUEST_CODE = 80877102;
/** The server's one-byte answer if it has no TLS. */
const TLS_DECLINED = 0x4e;

export interface PostgresLogin extends pg.ClientConfig {
  /** Called only if the server asks. Given no function, pg would fall back on the worker's PGPASSWORD or ~/.pgpass. */
  readonly password: () => string;
  readonly ssl: DatabaseTransport;
  readonly replication?: 'database';
}

/** Makes one attempt to connect, and leaves no socket open if it fails. */
export async function logIn(login: PostgresLogin, signal: AbortSignal): Promise<pg.Client> {
  const client = new pg.Client({
    keepAlive: true,
    keepAliveInitialDelayMillis: 30_000,
    ...login,
    application_name: login.application_name ?? 'Penstock',
  });
  // pg also reports the error to the running query, or to the next one.
  client.on('error', () => {});
  // pg's error for a server without TLS has no code, so the server's answer is read here too.
  let isTlsDeclined = false;
  if (login.ssl) {
    socketOf(client).once('data', (answer: Buffer) => {
      isTlsDeclined = answer[0] === TLS_DECLINED;
    });
  }
  try {
    await abortable(client.connect(), signal);
    return client;
  } catch (error) {
    socketOf(client).destroy();
    throw isTlsDeclined ? new TlsDeclinedError(messageOf(error)) : error;
  }
}

/** The text forms that both connectors parse. */
const TEXT_FORMS = {
  TimeZone: 'UTC',
  DateStyle: 'ISO',
  bytea_output: 'hex',
  extra_float_digits: '3',
  client_encoding: 'UTF8',
};

/** The statement that sets the text forms and `parameters` for a session. It skips parameters that the server lacks. */
export function sessionSetupSql(parameters: Readonly<Record<string, string>>): string {
  const rows = Object.entries({ ...TEXT_FORMS, ...parameters }).map((row) => `(${row.map(pg.escapeLiteral).join()})`);
  return `SELECT pg_catalog.set_config(name, value, false) FROM (VALUES ${rows.join()}) AS wanted (name, value)
    WHERE pg_catalog.current_setting(name, true) IS NOT NULL`;
}

/** Asks on a new socket, since a server that is sorting, or waiting for a lock, does not notice a closed one. */
export async function cancelStatement(client: pg.Client, signal: AbortSignal): Promise<void> {
  const { processID, secretKey } = backendKey(client);
  const request = Buffer.alloc(16);
  for (const [index, word] of [request.length, CANCEL_REQUEST_CODE, processID, secretKey].entries()) {
    request.writeInt32BE(word, 4 * index);
  }
  const socket = connect({ host: client.host, port: client.port, signal });
  socket.resume().write(request);
  await once(socket, 'close');
}
