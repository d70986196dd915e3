import { existsSync } from 'node:fs';
import type { ConnectionOptions } from 'node:tls';
import { messageOf } from 'penstock/api';
import { clientIdentity, readTlsFile, usualRootCertificate } from '../../shared/tls.js';
import { type Endpoint, refusal } from './endpoint.js';

type Mode = 'disable' | 'allow' | 'prefer' | 'require' | 'verify-ca' | 'verify-full';

/** Each driver's names for the modes. */
const MODES: Readonly<Record<string, Mode>> = {
  disable: 'disable',
  disabled: 'disable',
  allow: 'allow',
  prefer: 'prefer',
  preferred: 'prefer',
  require: 'require',
  required: 'require',
  trust: 'require',
  'verify-ca': 'verify-ca',
  'verify-full': 'verify-full',
  'verify-identity': 'verify-full',
};

export function tlsMode(endpoint: Endpoint): Mode {
  const named = endpoint.choice('sslmode', MODES);
  if (named) return named;
  const { driver } = endpoint.url;
  if (driver === 'postgresql') {
    if (!endpoint.flag('ssl', false)) return 'prefer';
    return endpoint.property('sslfactory')?.endsWith('.NonValidatingFactory') ? 'require' : 'verify-full';
  }
  if (!endpoint.flag('useSSL', true)) return 'disable';
  if (driver === 'mariadb' && endpoint.flag('useSSL', false)) {
    if (endpoint.flag('trustServerCertificate', false)) return 'require';
    return endpoint.flag('disableSslHostnameVerification', false) ? 'verify-ca' : 'verify-full';
  }
  if (endpoint.flag('verifyServerCertificate', false)) return 'verify-ca';
  return endpoint.flag('requireSSL', false) ? 'require' : 'prefer';
}

async function read(name: string, path: string): Promise<Buffer> {
  if (path.startsWith('-----BEGIN')) return Buffer.from(path);
  try {
    return await readTlsFile(path);
  } catch (error) {
    throw refusal(
      'connection.url',
      `${name} in connection.url cannot be read: ${messageOf(error).replace(/\.$/, '')}. Give the path of a file on every worker.`,
    );
  }
}

async function identity(endpoint: Endpoint): Promise<ConnectionOptions> {
  const path = endpoint.property('sslkey');
  if (!path) return {};
  const certPath = endpoint.property('sslcert');
  const key = await read('sslkey', path);
  const cert = certPath ? await read('sslcert', certPath) : undefined;
  try {
    return clientIdentity({ path, key, cert, passphrase: endpoint.property('sslpassword') });
  } catch (error) {
    throw refusal(
      'connection.url',
      `sslkey in connection.url cannot be used: ${messageOf(error)}. Check it, sslcert and sslpassword.`,
    );
  }
}

async function verification(endpoint: Endpoint, mode: Mode): Promise<ConnectionOptions> {
  if (mode !== 'verify-ca' && mode !== 'verify-full') return { rejectUnauthorized: false };
  const usual = usualRootCertificate();
  const hasUsual = endpoint.url.driver === 'postgresql' && existsSync(usual);
  const path = endpoint.property('sslrootcert', 'serverSslCert') ?? (hasUsual ? usual : undefined);
  return {
    rejectUnauthorized: true,
    ...(path && { ca: await read('sslrootcert', path) }),
    ...(mode === 'verify-ca' && { checkServerIdentity: () => undefined }),
  };
}

export type Transport = ConnectionOptions | false;

/** The ways to connect that the URL allows, in the order to try them. False is plain text. */
export async function transports(endpoint: Endpoint): Promise<Transport[]> {
  const factory = endpoint.property('sslfactory');
  if (factory && !/\.(NonValidating|LibPQ|DefaultJavaSSL)Factory$/.test(factory)) {
    throw endpoint.refuse('sslfactory', 'Use sslmode, sslrootcert, sslcert and sslkey');
  }
  const mode = tlsMode(endpoint);
  if (mode === 'disable') return [false];
  const tls = { ...(await identity(endpoint)), ...(await verification(endpoint, mode)) };
  if (mode === 'prefer') return [tls, false];
  return mode === 'allow' ? [false, tls] : [tls];
}
