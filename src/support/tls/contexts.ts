import { createHash } from 'node:crypto';
import { type ConnectionOptions, createSecureContext, type SecureContext, type SecureContextOptions } from 'node:tls';
import { messageOf } from '../../api/index.js';
import { commonError } from '../error-codes.js';
import { readSecurityFile, unreadable } from './files.js';
import { identityIn, readStore } from './key-stores.js';
import type { TlsSettings } from './settings.js';

const MAX_CACHED_CONTEXTS = 32;
const contexts = new Map<string, SecureContext>();

/** OpenSSL has Java's names for the suites of TLS 1.3, and its own for the older ones. */
function opensslSuite(name: string): string {
  const [, exchange, cipher] = /^TLS_(\w+)_WITH_(\w+)$/.exec(name) ?? [];
  if (!exchange || !cipher) return name;
  const short = cipher.replace(/^AES_/, 'AES').replace('_CBC', '').replace('POLY1305_SHA256', 'POLY1305');
  return (exchange === 'RSA' ? short : `${exchange}_${short}`).replaceAll('_', '-');
}

function protocolOptions(settings: TlsSettings): SecureContextOptions {
  const suites = settings['ssl.cipher.suites'];
  const versions = settings['ssl.enabled.protocols'];
  return {
    minVersion: versions[0],
    maxVersion: settings['ssl.protocol'] === 'TLSv1.2' ? 'TLSv1.2' : versions.at(-1),
    ...(suites.length > 0 && { ciphers: suites.map(opensslSuite).join(':') }),
  };
}

interface Store {
  readonly bytes: Buffer;
  /** For messages. */
  readonly name: string;
}

function storeOf(settings: TlsSettings, kind: 'truststore' | 'keystore', prefix: string): Store | null {
  const key = `ssl.${kind}.location` as const;
  const inline =
    kind === 'truststore'
      ? settings['ssl.truststore.certificates']
      : [settings['ssl.keystore.key'], settings['ssl.keystore.certificate.chain']].join('');
  const path = settings[key];
  if (path && inline)
    throw commonError.INVALID_SETTING(`${prefix}${key} is set, and so is PEM text for it. Keep one of them.`);
  if (path) return { bytes: readSecurityFile(path, prefix + key), name: path };
  return inline ? { bytes: Buffer.from(inline), name: 'given as PEM text' } : null;
}

function optionsFrom(
  settings: TlsSettings,
  trust: Store | null,
  own: Store | null,
  prefix: string,
): SecureContextOptions {
  const opening = <T>(kind: string, { name }: Store, open: () => T): T => {
    try {
      return open();
    } catch (error) {
      const keys = `the ${prefix}ssl.${kind}.* keys${kind === 'keystore' ? ` and ${prefix}ssl.key.password` : ''}`;
      throw unreadable(`Cannot use the ${kind} ${name}: ${messageOf(error)}. Check ${keys}.`);
    }
  };
  const trusted = ({ bytes }: Store): SecureContextOptions => {
    const { certificates } = readStore(bytes, settings['ssl.truststore.password'] || null, null);
    if (certificates.length === 0) throw unreadable('it holds no certificate');
    // Java trusts whatever is in the store, be it a root or not.
    return { ca: certificates.map(String), allowPartialTrustChain: true };
  };
  const identity = ({ bytes }: Store): SecureContextOptions =>
    identityIn(readStore(bytes, settings['ssl.keystore.password'] || null, settings['ssl.key.password'] || null));
  return {
    ...protocolOptions(settings),
    ...(trust && opening('truststore', trust, () => trusted(trust))),
    ...(own && opening('keystore', own, () => identity(own))),
  };
}

function contextFrom(options: SecureContextOptions): SecureContext {
  try {
    return createSecureContext(options);
  } catch (error) {
    throw commonError.INVALID_SETTING(
      `Cannot set TLS up: ${messageOf(error)}. Check ssl.cipher.suites and the stores.`,
    );
  }
}

/** `prefix` is what the keys have before `ssl.`, for messages. */
export function serverTls(settings: TlsSettings, prefix: string): SecureContextOptions {
  const own = storeOf(settings, 'keystore', prefix);
  const options = optionsFrom(settings, storeOf(settings, 'truststore', prefix), own, prefix);
  contextFrom(options);
  return options;
}

/**
 * The stores are read at each call, so a new connection gets a renewed certificate. Unchanged ones are decrypted only
 * once.
 */
export function clientTls(settings: TlsSettings, prefix = ''): ConnectionOptions {
  const [trust, own] = [storeOf(settings, 'truststore', prefix), storeOf(settings, 'keystore', prefix)];
  const hash = createHash('sha256').update(
    JSON.stringify(Object.entries(settings).filter(([key]) => key.startsWith('ssl.'))),
  );
  for (const store of [trust, own]) hash.update(store?.bytes ?? '');
  const digest = hash.digest('base64');
  const secureContext = contexts.get(digest) ?? contextFrom(optionsFrom(settings, trust, own, prefix));
  if (contexts.size >= MAX_CACHED_CONTEXTS) contexts.clear();
  contexts.set(digest, secureContext);
  const checksHost = settings['ssl.endpoint.identification.algorithm'] !== '';
  return { secureContext, rejectUnauthorized: true, ...(!checksHost && { checkServerIdentity: () => undefined }) };
}

/** What to do about a failed handshake. Null for an error of another kind, which is worth a retry. */
export function tlsRemedy(error: unknown): string | null {
  const code = String((error as NodeJS.ErrnoException).code);
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') {
    return 'Use a host name that its certificate has, or set ssl.endpoint.identification.algorithm to an empty value';
  }
  if (/^CERT_(HAS_EXPIRED|NOT_YET_VALID)$/.test(code)) return "Renew its certificate, or correct this machine's clock";
  if (/ALERT_(\w*CERTIFICATE|UNKNOWN_CA)/.test(code)) {
    return 'It wants a client certificate that it trusts: check ssl.keystore.location';
  }
  if (/ALERT_(HANDSHAKE_FAILURE|PROTOCOL_VERSION)|NO_CIPHERS|NO_PROTOCOLS/.test(code)) {
    return 'Check ssl.enabled.protocols, ssl.cipher.suites and ssl.keystore.location';
  }
  const isUntrusted = /^UNABLE_TO_|SELF_SIGNED|^CERT_|^INVALID_(CA|PURPOSE)$/.test(code);
  return isUntrusted ? 'Put the authority that signed its certificate in ssl.truststore.location' : null;
}
