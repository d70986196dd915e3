import {
  type DatabaseTransport,
  libpqRootCertificate,
  type SslMode,
  transportsFor,
} from '#src/support/database-tls.js';
import { configError, type JdbcEndpoint } from './endpoint.js';

/** Each driver's names for the modes. */
const MODES: Readonly<Record<string, SslMode>> = {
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

export function tlsMode(endpoint: JdbcEndpoint): SslMode {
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

/** The ways to connect that the URL allows, in the order in which to try them. */
export async function transports(endpoint: JdbcEndpoint): Promise<DatabaseTransport[]> {
  const factory = endpoint.property('sslfactory');
  if (factory && !/\.(NonValidating|LibPQ|DefaultJavaSSL)Factory$/.test(factory)) {
    throw endpoint.refuse('sslfactory', 'Use sslmode, sslrootcert, sslcert and sslkey');
  }
  const file = (...names: string[]): string | Buffer | undefined => {
    const value = endpoint.property(...names);
    return value?.startsWith('-----BEGIN') ? Buffer.from(value) : value;
  };
  const defaultRoot = endpoint.url.driver === 'postgresql' ? libpqRootCertificate() : undefined;
  return transportsFor({
    mode: tlsMode(endpoint),
    files: {
      sslrootcert: file('sslrootcert', 'serverSslCert') ?? defaultRoot,
      sslcert: file('sslcert'),
      sslkey: file('sslkey'),
    },
    passphrase: endpoint.property('sslpassword'),
    prefix: '',
    refuse: (name, complaint) => configError('connection.url', `${name} in connection.url ${complaint}`),
  });
}
