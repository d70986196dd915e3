import { type Config, ConfigError, type ReadSettings, Settings, setting, withPrefix } from 'penstock/api';
import {
  type DatabaseTransport,
  libpqFile,
  type SslMode,
  SYSTEM_AUTHORITIES,
  transportsFor,
} from '#src/support/database-tls.js';
import { commonError } from '#src/support/error-codes.js';
import { type JdbcUrl, parseJdbcUrl } from './url.js';

/** Shortens the declarations of the settings in one group. */
export function inGroup(group: string) {
  return <const T extends object>(doc: string, options: T) => ({ doc, group, ...options });
}
const group = 'Database';

export const connectionSettings = {
  'connection.url': setting.password({ group, importance: 'HIGH', doc: 'The JDBC URL.' }).map(parseJdbcUrl),
  'connection.user': setting.string({ group, importance: 'HIGH', default: null, doc: 'The user, unless in the URL.' }),
  'connection.password': setting.password({ group, importance: 'HIGH', default: null, doc: 'The password.' }),
  'connection.attempts': setting.int({
    group,
    default: 3,
    doc: 'Has no effect: `query.retry.attempts` limits the retries.',
  }),
  'connection.backoff.ms': setting.long({ group, default: 10_000, min: 0, doc: 'The longest pause between retries.' }),
  'dialect.name': setting
    .string({ group, default: '', doc: 'Has no effect: the URL decides the dialect.' })
    .map((name) => {
      if (/^((MySql|PostgreSql|Generic)DatabaseDialect)?$/.test(name)) return name;
      throw commonError.INVALID_SETTING(
        'Penstock has MySqlDatabaseDialect and PostgreSqlDatabaseDialect only. Remove it',
      );
    }),
  'query.timeout.ms': setting.long({
    group,
    default: 0,
    min: 0,
    doc: 'How long to wait for a statement before cancelling and retrying it. 0 is no limit.',
  }),
  'transaction.isolation.mode': setting.choice(
    ['DEFAULT', 'READ_UNCOMMITTED', 'READ_COMMITTED', 'REPEATABLE_READ', 'SERIALIZABLE'],
    { group, default: 'DEFAULT', doc: 'The isolation level of each statement.' },
  ),
};

const settings = new Settings(connectionSettings);

/** Driver properties that need Java classes or Java's key stores, with what to do instead. */
const REFUSED: Readonly<Record<string, string>> = {
  socketFactory: 'Connect through a proxy that listens on a TCP port',
  localSocket: 'Connect over TCP',
  socksProxyHost: 'Connect directly',
  authenticationPluginClassName: 'Log in with a password or a client certificate',
  credentialType: 'Log in with a password or a client certificate',
  queryInterceptors: 'Remove it',
  sslhostnameverifier: 'Use sslmode=verify-full',
  trustCertificateKeyStoreUrl: 'Give the certificate authority as a PEM file in sslrootcert',
  trustStore: 'Give the certificate authority as a PEM file in sslrootcert',
  clientCertificateKeyStoreUrl: 'Give PEM files in sslcert and sslkey',
  keyStore: 'Give PEM files in sslcert and sslkey',
  tlsCiphersuites: "Limit the ciphers on the server, or with Node's --tls-cipher-list",
  enabledSSLCipherSuites: "Limit the ciphers on the server, or with Node's --tls-cipher-list",
  authenticationPlugins: 'Log in with a password or a client certificate',
  disabledAuthenticationPlugins: 'Remove it, and use sslMode=VERIFY_IDENTITY to keep the password from strangers',
  restrictedAuth: 'Remove it, and use sslMode=verify-full to keep the password from strangers',
};

export function configError(key: string, message: string): ConfigError {
  return new ConfigError([{ key, message }]);
}

/** What a connector does with its sessions. */
export interface JdbcUse {
  /** The connector's key for the user, for messages. */
  readonly userKey: string;
  /** Whether its transactions must be able to write, and be durable once committed. */
  readonly writes: boolean;
}

const CONNECT_TIMEOUT_MS = 10_000;
const FLAGS = { true: true, yes: true, 1: true, false: false, no: false, 0: false };

/** Where and how to connect: the URL, with the `connection.*` keys as further driver properties. */
export class JdbcEndpoint {
  readonly url: JdbcUrl;
  readonly settings: ReadSettings<typeof settings>;
  private readonly properties: ReadonlyMap<string, string>;

  constructor(
    config: Config,
    readonly use: JdbcUse = { userKey: 'connection.user', writes: false },
  ) {
    this.settings = settings.read(config);
    this.url = this.settings['connection.url'];
    const keys = Object.entries(withPrefix(config, 'connection.'));
    this.properties = new Map([
      ...this.url.parameters,
      ...keys.filter(([, value]) => value !== '').map(([key, value]) => [key.toLowerCase(), value] as const),
    ]);
    for (const [name, remedy] of Object.entries(REFUSED)) if (this.property(name)) throw this.refuse(name, remedy);
  }

  /** The first of these driver properties that is set. */
  property(...names: string[]): string | undefined {
    return names.map((name) => this.properties.get(name.toLowerCase())).find((value) => value !== undefined);
  }

  flag(name: string, fallback: boolean): boolean {
    return this.property(name) === '' || (this.choice(name, FLAGS) ?? fallback);
  }

  /** How long a login may take. It also sets how soon a silent server is asked after. */
  get connectTimeoutMs(): number {
    return this.milliseconds('connectTimeout') || CONNECT_TIMEOUT_MS;
  }

  /** A property that Postgres's driver gives in seconds and the others in milliseconds. 0 if unset. */
  milliseconds(name: string): number {
    return (Number(this.property(name)) || 0) * (this.url.driver === 'postgresql' ? 1000 : 1);
  }

  /** The entry of `choices` that a property names, whatever its case, hyphens and underscores. */
  choice<T>(name: string, choices: Readonly<Record<string, T>>): T | undefined {
    const text = this.property(name);
    if (text === undefined) return undefined;
    const plain = (word: string): string => word.toLowerCase().replace(/[-_]/g, '');
    const found = Object.keys(choices).find((choice) => plain(choice) === plain(text));
    if (found === undefined) throw this.refuse(name, `Set it to one of ${Object.keys(choices).join(', ')}`);
    return choices[found];
  }

  refuse(name: string, remedy: string): ConfigError {
    return configError('connection.url', `Penstock cannot honour the property ${name} of connection.url. ${remedy}.`);
  }
}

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
  const isPostgres = endpoint.url.driver === 'postgresql';
  const defaultFile = (name: 'root.crt' | 'root.crl'): string | undefined => {
    if (!isPostgres || factory?.endsWith('.NonValidatingFactory')) return undefined;
    if (!factory?.endsWith('.DefaultJavaSSLFactory')) return libpqFile(name);
    // This factory always checks the certificate, against the public authorities.
    return name === 'root.crt' ? SYSTEM_AUTHORITIES : undefined;
  };
  return transportsFor({
    mode: tlsMode(endpoint),
    rules: isPostgres ? 'libpq' : 'connector/j',
    files: {
      sslrootcert: file('sslrootcert', 'serverSslCert') ?? defaultFile('root.crt'),
      sslcrl: file('sslcrl') ?? defaultFile('root.crl'),
      sslcert: file('sslcert'),
      sslkey: file('sslkey'),
    },
    passphrase: endpoint.property('sslpassword'),
    prefix: '',
    refuse: (name, complaint) => configError('connection.url', `${name} in connection.url ${complaint}`),
  });
}
