import { readFileSync } from 'node:fs';
import { type ConnectionOptions, createSecureContext } from 'node:tls';
import { type Config, ConfigError, messageOf, withPrefix } from '../../api/index.js';
import type { AvroSettings } from './settings.js';

const SSL = 'schema.registry.ssl.';
const JKS_MAGIC = 'feedfeed';

const problem = (key: string, reason: string): ConfigError =>
  new ConfigError([{ key, message: `The Avro converter's ${key} ${reason}` }]);

const isPem = (store: Buffer): boolean => store.includes('-----BEGIN ');

function readStore(key: string, path: string | null): Buffer | undefined {
  if (!path) return undefined;
  try {
    return readFileSync(path);
  } catch (error) {
    throw problem(key, `cannot be read: ${messageOf(error)}`);
  }
}

function trust(values: AvroSettings): ConnectionOptions {
  const key = `${SSL}truststore.location`;
  const store = readStore(key, values[key]);
  if (store && !isPem(store)) throw problem(key, 'is not PEM. Convert it with: keytool -list -rfc -keystore FILE');
  return { ca: store ?? (values[`${SSL}truststore.certificates`] || undefined) };
}

function identity(values: AvroSettings): ConnectionOptions {
  const key = `${SSL}keystore.location`;
  const store = readStore(key, values[key]);
  if (store?.toString('hex', 0, 4) === JKS_MAGIC) {
    throw problem(key, 'is a JKS file. Convert it with: keytool -importkeystore -deststoretype PKCS12');
  }
  if (store && !isPem(store)) return { pfx: store, passphrase: values[`${SSL}keystore.password`] ?? undefined };
  return {
    key: store ?? (values[`${SSL}keystore.key`] || undefined),
    cert: store ?? (values[`${SSL}keystore.certificate.chain`] || undefined),
    passphrase: values[`${SSL}key.password`] ?? undefined,
  };
}

export function tlsOptions(values: AvroSettings): ConnectionOptions {
  const options = { ...trust(values), ...identity(values) };
  try {
    createSecureContext(options);
  } catch (error) {
    throw problem(`${SSL}keystore.*`, `cannot be used (${messageOf(error)}). Check the key and its password.`);
  }
  if (values[`${SSL}endpoint.identification.algorithm`] === '') options.checkServerIdentity = () => undefined;
  return options;
}

function authorization(url: URL, values: AvroSettings): string | null {
  if (values['bearer.auth.token']) return `Bearer ${values['bearer.auth.token']}`;
  let user = url.username && decodeURIComponent(`${url.username}:${url.password}`);
  if (values['basic.auth.credentials.source'] === 'USER_INFO') {
    user = values['basic.auth.user.info'] ?? '';
    if (!user) throw problem('basic.auth.user.info', 'is needed, since basic.auth.credentials.source is USER_INFO.');
  }
  return user && `Basic ${Buffer.from(user).toString('base64')}`;
}

export function requestHeaders(url: URL, values: AvroSettings, config: Config): Record<string, string> {
  const headers = Object.entries({
    authorization: authorization(url, values),
    'target-sr-cluster': values['bearer.auth.logical.cluster'],
    'confluent-identity-pool-id': values['bearer.auth.identity.pool.id'],
    ...withPrefix(config, 'request.header.'),
  });
  return Object.fromEntries(headers.filter((header): header is [string, string] => Boolean(header[1])));
}
