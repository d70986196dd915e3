import type { ConnectionOptions } from 'node:tls';
import { messageOf } from '../../api/index.js';
import { commonError } from '../../support/error-codes.js';
import { type HttpReply, type HttpRequest, httpRequest } from '../../support/http.js';
import { readSecurityFile } from '../../support/tls/files.js';
import type { StoreContents } from '../../support/tls/jks.js';
import { identityIn, readStore } from '../../support/tls/key-stores.js';
import { UsageError } from '../terminal/command-line.js';

/** How a command authenticates to a worker, and which workers it trusts. */
export interface Credentials {
  readonly authorization?: string;
  /** How to give a login, for when the worker refuses. */
  readonly loginHint: string;
  /** Called for an https:// address only. */
  tls(): ConnectionOptions;
}

function authorization(env: NodeJS.ProcessEnv): string | undefined {
  const { PENSTOCK_TOKEN: token, PENSTOCK_USER: user, PENSTOCK_PASSWORD: password = '' } = env;
  if (token && user) throw new UsageError('Set PENSTOCK_TOKEN or PENSTOCK_USER, not both.');
  if (token) return `Bearer ${token.trim()}`;
  return user ? `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}` : undefined;
}

function using<T>(variable: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw commonError.UNREADABLE_FILE(`Cannot use ${variable}: ${messageOf(error).replace(/\.$/, '')}.`);
  }
}

function tlsFrom(env: NodeJS.ProcessEnv): ConnectionOptions {
  const open = (variable: string, passwordVariable: string): StoreContents[] => {
    const path = env[variable];
    if (!path) return [];
    const bytes = readSecurityFile(path, variable);
    return [using(variable, () => readStore(bytes, env[passwordVariable] || null, null))];
  };
  const [trust] = open('PENSTOCK_CA', 'PENSTOCK_CA_PASSWORD');
  if (trust?.certificates.length === 0)
    throw commonError.UNREADABLE_FILE('Cannot use PENSTOCK_CA: it holds no certificate.');
  const own = ['PENSTOCK_CERT', 'PENSTOCK_KEY'].flatMap((variable) => open(variable, 'PENSTOCK_KEY_PASSWORD'));
  const joined = { keys: own.flatMap(({ keys }) => keys), certificates: own.flatMap((one) => one.certificates) };
  return {
    ...(trust && { ca: trust.certificates.map(String), allowPartialTrustChain: true }),
    ...(own.length > 0 && using('PENSTOCK_CERT and PENSTOCK_KEY', () => identityIn(joined))),
  };
}

/** `fallback` gives the stores where the environment names none. */
export function credentialsFrom(env: NodeJS.ProcessEnv, fallback?: () => ConnectionOptions): Credentials {
  let tls: ConnectionOptions | undefined;
  const read = fallback && !env.PENSTOCK_CA && !env.PENSTOCK_CERT ? fallback : () => tlsFrom(env);
  const loginHint = 'Set PENSTOCK_USER and PENSTOCK_PASSWORD, or PENSTOCK_TOKEN';
  return { authorization: authorization(env), loginHint, tls: () => (tls ??= read()) };
}

/** For a second cluster, which must not be sent the first one's password. */
export function tlsOnlyCredentials(env: NodeJS.ProcessEnv): Credentials {
  return { tls: credentialsFrom(env).tls, loginHint: 'Give a login as http://user:password@host:port' };
}

/** A login in the URL takes precedence over `credentials`. */
export function send(url: URL, request: HttpRequest, { authorization, tls }: Credentials): Promise<HttpReply> {
  const headers = {
    accept: 'application/json',
    ...(authorization && !url.username && { authorization }),
    ...(request.body && { 'content-type': 'application/json' }),
  };
  return httpRequest(url, { ...request, headers, tls });
}

function tlsRemedy(code: string, url: URL): string | null {
  if (url.protocol !== 'https:') return code === 'ECONNRESET' ? 'If the worker serves HTTPS, use https://' : null;
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') return 'Use a host name that its certificate has';
  if (/^UNABLE_TO_|SELF_SIGNED/.test(code)) return 'Name the authority that signed its certificate in PENSTOCK_CA';
  if (code === 'EPROTO') return 'If the worker serves plain HTTP, use http://';
  // A server that distrusts the client's certificate may hang up with no alert.
  const isRejected = /ALERT_|^ECONNRESET$|^EPIPE$/.test(code);
  return isRejected ? 'It may want a client certificate that it trusts, in PENSTOCK_CERT and PENSTOCK_KEY' : null;
}

/** Why `send` failed, with the remedy if the cause is one of TLS. */
export function failureOf(error: unknown, url: URL): string {
  const cause = messageOf(error)
    .replace(/^.*SSL routines:[^:]*:([^:]*):.*$/s, '$1')
    .replace(/\.$/, '');
  const remedy = tlsRemedy(String((error as NodeJS.ErrnoException).code), url);
  return remedy ? `${cause}. ${remedy}` : cause;
}
