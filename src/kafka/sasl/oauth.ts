import { fileURLToPath } from 'node:url';
import { ConnectError, messageOf, withPrefix } from '../../api/index.js';
import { type HttpReply, httpRequest } from '../../support/http.js';
import { parseObject } from '../../support/json.js';
import { clientTls, tlsRemedy } from '../../support/tls/contexts.js';
import { readSecurityFile } from '../../support/tls/files.js';
import { tlsSettings } from '../../support/tls/settings.js';
import { loginFailed } from '../protocol/error-codes.js';
import { KafkaError } from '../protocol/errors.js';
import { clientCredentials, type JaasOptions, type SaslSettings } from './settings.js';

const TIMEOUT_MS = 10_000;
const MAX_REPLY_BYTES = 1024 * 1024;
/**
 * The fraction of its life after which a token is renewed. It is less than a session's, so a connection that logs in
 * again gets a new token.
 */
const RENEW_TOKEN_AT = 0.8;
/** A session ends when its token does, so a token that is about to expire is not used. */
const MIN_REMAINING_MS = 2000;
const UNSECURED_LIFETIME_S = 3600;

export const optionsUnder = (options: JaasOptions, prefix: string): [name: string, value: string][] =>
  Object.entries(withPrefix(Object.fromEntries(options), prefix));

/** The unsigned token that Kafka's default handler makes, for development. */
function unsecuredToken(options: JaasOptions): string {
  const claims = (kind: string, convert: (text: string) => unknown): [string, unknown][] =>
    optionsUnder(options, `unsecuredLogin${kind}Claim_`).map(([name, text]) => [name, convert(text)]);
  const iat = Date.now() / 1000;
  const payload = Object.fromEntries([
    ['iat', iat],
    ['exp', iat + Number(options.get('unsecuredLoginLifetimeSeconds') ?? UNSECURED_LIFETIME_S)],
    ...claims('String', String),
    ...claims('Number', Number),
    ...claims('List', (text) => text.slice(1).split(text.charAt(0))),
  ]);
  return `${[{ alg: 'none' }, payload].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.`;
}

function requestToken(url: URL, settings: SaslSettings, options: JaasOptions): Promise<HttpReply> {
  const { id = '', secret = '' } = clientCredentials(settings, options);
  const pair = [id, secret].map(settings['sasl.oauthbearer.header.urlencode'] ? encodeURIComponent : String);
  const scope = settings['sasl.oauthbearer.scope'] ?? options.get('scope');
  return httpRequest(url, {
    method: 'POST',
    headers: {
      accept: 'application/json',
      authorization: `Basic ${Buffer.from(pair.join(':')).toString('base64')}`,
      'content-type': 'application/x-www-form-urlencoded',
    },
    body: new URLSearchParams({ grant_type: 'client_credentials', ...(scope && { scope }) }).toString(),
    // As in Java, the endpoint's ssl.* keys are JAAS options.
    tls: () => clientTls(tlsSettings.read(Object.fromEntries(options))),
    timeoutMs: TIMEOUT_MS,
    maxReplyBytes: MAX_REPLY_BYTES,
  });
}

/** Gets one client's OAuth tokens. The client's connections share a token until it is due for renewal. */
export class TokenSource {
  private token: Promise<string> | null = null;
  private renewAt = 0;

  constructor(
    private readonly settings: SaslSettings,
    private readonly options: JaasOptions,
  ) {}

  async get(): Promise<string> {
    const url = this.settings['sasl.oauthbearer.token.endpoint.url'];
    if (!url) return unsecuredToken(this.options);
    if (url.startsWith('file:')) {
      return readSecurityFile(fileURLToPath(url), 'sasl.oauthbearer.token.endpoint.url').toString().trim();
    }
    if (!this.token || Date.now() >= this.renewAt) {
      this.renewAt = Number.POSITIVE_INFINITY;
      this.token = this.request(new URL(url));
      this.token.catch(() => this.forget());
    }
    return this.token;
  }

  forget(): void {
    this.token = null;
  }

  private async request(url: URL): Promise<string> {
    const endpoint = `The token endpoint ${url.origin}${url.pathname}`;
    const { status, body } = await requestToken(url, this.settings, this.options).catch((error: unknown) => {
      if (error instanceof ConnectError) throw error;
      const remedy = tlsRemedy(error);
      const advice = remedy ? ` ${remedy}, as an option of sasl.jaas.config.` : '';
      throw new KafkaError(
        remedy ? 'KAFKA_TLS_FAILED' : 'KAFKA_LOGIN_UNAVAILABLE',
        `${endpoint} cannot be reached (${messageOf(error)}).${advice}`,
      );
    });
    if (status >= 500 || status === 408 || status === 429) {
      throw new KafkaError('KAFKA_LOGIN_UNAVAILABLE', `${endpoint} answered ${status}.`);
    }
    const { access_token: token, expires_in: expiresIn, error } = parseObject(body.toString()) ?? {};
    if (status !== 200 || typeof token !== 'string') {
      const code = typeof error === 'string' && /^\w{1,64}$/.test(error) ? ` ${error}` : '';
      throw loginFailed(`${endpoint} gave no token (${status}${code}). Check clientId, clientSecret and scope.`);
    }
    const { exp } = parseObject(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString()) ?? {};
    const lifetimeMs = typeof exp === 'number' ? exp * 1000 - Date.now() : Number(expiresIn) * 1000 || 0;
    this.renewAt = Date.now() + Math.min(lifetimeMs * RENEW_TOKEN_AT, lifetimeMs - MIN_REMAINING_MS);
    return token;
  }
}
