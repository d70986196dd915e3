// Logs in to MySQL or MariaDB under the rules of Connector/J.
import { readFile } from 'node:fs/promises';
import { connect } from 'node:net';
import mysql, { type Connection, type ConnectionOptions, type SslOptions } from 'mysql2';
import { allowedPath, messageOf } from 'penstock/api';
import type { DatabaseTransport } from '#src/support/database-tls.js';
import { abortable } from '#src/support/waiting.js';
import type { JdbcEndpoint } from '../../db/endpoint.js';
import type { JdbcAddress } from '../../db/url.js';

const TLS_VERSIONS = ['TLSv1.2', 'TLSv1.3'] as const;

function tlsOptions(endpoint: JdbcEndpoint, tls: Exclude<DatabaseTransport, false>): SslOptions {
  if (tls.pfx) throw endpoint.refuse('sslkey', 'For MySQL, give PEM files in sslcert and sslkey');
  const verifies = tls.rejectUnauthorized === true;
  if (verifies && !tls.ca && !endpoint.flag('fallbackToSystemTrustStore', true)) {
    throw endpoint.refuse('fallbackToSystemTrustStore', 'Give the certificate authority as a PEM file in sslrootcert');
  }
  const named = endpoint
    .property('tlsVersions', 'enabledTLSProtocols', 'enabledSslProtocolSuites')
    ?.split(/\s*[,;]\s*/);
  const versions = TLS_VERSIONS.filter((version) => named?.includes(version) ?? true);
  if (versions.length === 0) throw endpoint.refuse('tlsVersions', `List ${TLS_VERSIONS.join(' or ')}`);
  const limits = { minVersion: versions[0], maxVersion: versions.at(-1) };
  return { ...tls, ...limits, verifyIdentity: verifies && !tls.checkServerIdentity } as SslOptions;
}

/** Without TLS the password is encrypted to the server's key, and anyone on the path could answer a request for it. */
async function serverKeyOptions(endpoint: JdbcEndpoint): Promise<ConnectionOptions> {
  const file = endpoint.property('serverRSAPublicKeyFile');
  if (!file) return { allowPublicKeyRetrieval: endpoint.flag('allowPublicKeyRetrieval', false) };
  try {
    return { serverPublicKey: await readFile(allowedPath(file)) };
  } catch (error) {
    throw endpoint.refuse('serverRSAPublicKeyFile', `It cannot be read: ${messageOf(error).replace(/\.$/, '')}`);
  }
}

/** Makes one attempt, and leaves no socket open if it fails. */
export async function logIn(
  endpoint: JdbcEndpoint,
  address: JdbcAddress,
  tls: DatabaseTransport,
  signal: AbortSignal,
): Promise<Connection> {
  // Logins by token, as on RDS and Azure, need the plugin that sends the password as it is.
  const security = tls
    ? { ssl: tlsOptions(endpoint, tls), enableCleartextPlugin: true }
    : await serverKeyOptions(endpoint);
  const socket = connect({ ...address, noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 });
  // mysql2 gives TLS no host that is an IP address, so Node would check the certificate against "localhost".
  Object.assign(socket, { _host: address.host });
  const connection = mysql.createConnection({
    ...address,
    ...security,
    stream: socket,
    user: endpoint.property('user'),
    password: endpoint.property('password'),
    database: endpoint.url.database || undefined,
    charset: 'utf8mb4',
    connectTimeout: 0,
    // With session tracking, mysql2 would follow the server to another encoding than the one that is set next.
    flags: ['-LOCAL_FILES', '-SESSION_TRACK'],
    disableEval: true,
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
