import { withPrefix } from '../../api/index.js';
import { type BrokerAddress, formatAddress } from '../protocol/addresses.js';
import { kafkaError } from '../protocol/error-codes.js';
import { ErrorCode, KafkaError } from '../protocol/errors.js';
import {
  type ApiVersionRanges,
  type KafkaJsTransport,
  logInWithPassword,
  type SaslExchange,
} from '../transport/kafkajs.js';
import { type JaasOptions, jaasOptions } from './credentials.js';
import { logInWithKerberos } from './kerberos.js';
import { TokenSource } from './oauth.js';
import type { SaslSettings } from './settings.js';

const SEPARATOR = '\x01';

/** Logs one client's connections in with SASL. */
export class Login {
  private readonly options: JaasOptions;
  private readonly tokens: TokenSource;

  constructor(private readonly settings: SaslSettings) {
    this.options = jaasOptions(settings) ?? new Map();
    this.tokens = new TokenSource(settings, this.options);
  }

  /** Returns how long the broker lets the session last, or 0 if for ever. */
  async run(
    transport: KafkaJsTransport,
    versions: ApiVersionRanges,
    address: BrokerAddress,
    isRenewal: boolean,
  ): Promise<number> {
    const broker = formatAddress(address);
    const mechanism = this.settings['sasl.mechanism'];
    const refused = (reason: string, remedy: string): Error =>
      kafkaError(
        'KAFKA_LOGIN_FAILED',
        `The Kafka broker at ${broker} refused the ${mechanism} login (${reason}). ${remedy}.`,
      );
    const { errorCode, enabledMechanisms } = await transport.call('SaslHandshake', { mechanism }, versions);
    if (errorCode === ErrorCode.UNSUPPORTED_SASL_MECHANISM) {
      throw refused('it is not enabled', `Set sasl.mechanism to ${enabledMechanisms.join(' or ')}`);
    }
    if (errorCode !== ErrorCode.NONE) {
      // Brokers refuse a second renewal within a second, and a new connection gets round that.
      if (isRenewal)
        throw new KafkaError('KAFKA_NOT_READY', `The Kafka broker at ${broker} did not renew the session.`);
      throw kafkaError(
        'KAFKA_LOGIN_FAILED',
        `The listener at ${broker} expects no login. Check that security.protocol matches it.`,
      );
    }

    let lifetimeMs = 0;
    const exchange: SaslExchange = async (message) => {
      const reply = await transport.authenticate(message, versions);
      if (reply.errorCode !== ErrorCode.NONE) {
        this.tokens.forget();
        const remedy = mechanism === 'OAUTHBEARER' ? "the token's issuer, audience and scope" : 'the credentials';
        throw refused(reply.errorMessage ?? `error ${reply.errorCode}`, `Check sasl.jaas.config and ${remedy}`);
      }
      lifetimeMs = Number(reply.sessionLifetimeMs ?? 0);
      return reply.authBytes;
    };
    await this.authenticate(exchange, address);
    return lifetimeMs;
  }

  private authenticate(exchange: SaslExchange, { host }: BrokerAddress): Promise<void> {
    const mechanism = this.settings['sasl.mechanism'];
    if (mechanism === 'OAUTHBEARER') return this.presentToken(exchange);
    if (mechanism === 'GSSAPI') return logInWithKerberos(this.settings, this.options, host, exchange);
    const { username = '', password = '' } = Object.fromEntries(this.options);
    return logInWithPassword(mechanism, { username, password }, exchange);
  }

  /** OAUTHBEARER, as in RFC 7628. kafkajs's own version takes the broker's error challenge for a success. */
  private async presentToken(exchange: SaslExchange): Promise<void> {
    const prefix = this.settings['sasl.oauthbearer.token.endpoint.url'] ? 'extension_' : 'unsecuredLoginExtension_';
    const extensions = Object.entries(withPrefix(Object.fromEntries(this.options), prefix));
    const fields = ['n,,', `auth=Bearer ${await this.tokens.get()}`, ...extensions.map((pair) => pair.join('='))];
    const errorChallenge = await exchange(Buffer.from([...fields, '', ''].join(SEPARATOR)));
    // The broker sends its refusal only after the client acknowledges the error challenge.
    if (errorChallenge.length > 0) await exchange(Buffer.from(SEPARATOR));
  }
}
