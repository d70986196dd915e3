import { type BrokerAddress, formatAddress } from '../protocol/addresses.js';
import { loginFailed } from '../protocol/error-codes.js';
import { ErrorCode, KafkaError } from '../protocol/errors.js';
import {
  type ApiVersionRanges,
  type KafkaJsTransport,
  logInWithPassword,
  type SaslExchange,
} from '../transport/kafkajs.js';
import { logInWithKerberos } from './kerberos.js';
import { optionsUnder, TokenSource } from './oauth.js';
import { type JaasOptions, jaasOptions, type SaslSettings } from './settings.js';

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
      loginFailed(`The Kafka broker at ${broker} refused the ${mechanism} login (${reason}). ${remedy}.`);
    const { errorCode, enabledMechanisms } = await transport.call('SaslHandshake', { mechanism }, versions);
    if (errorCode === ErrorCode.UNSUPPORTED_SASL_MECHANISM) {
      throw refused('it is not enabled', `Set sasl.mechanism to ${enabledMechanisms.join(' or ')}`);
    }
    if (errorCode !== ErrorCode.NONE) {
      // Brokers refuse a second renewal within a second, and a new connection gets round that.
      if (isRenewal)
        throw new KafkaError('KAFKA_NOT_READY', `The Kafka broker at ${broker} did not renew the session.`);
      throw loginFailed(`The listener at ${broker} expects no login. Check that security.protocol matches it.`);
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
    if (mechanism === 'OAUTHBEARER') await this.presentToken(exchange);
    else if (mechanism === 'GSSAPI') await logInWithKerberos(this.settings, this.options, address.host, exchange);
    else await logInWithPassword(mechanism, this.options, exchange);
    return lifetimeMs;
  }

  /** OAUTHBEARER, as in RFC 7628. kafkajs's own version takes the broker's error challenge for a success. */
  private async presentToken(exchange: SaslExchange): Promise<void> {
    const prefix = this.settings['sasl.oauthbearer.token.endpoint.url'] ? 'extension_' : 'unsecuredLoginExtension_';
    const extensions = optionsUnder(this.options, prefix);
    const fields = ['n,,', `auth=Bearer ${await this.tokens.get()}`, ...extensions.map((pair) => pair.join('='))];
    const errorChallenge = await exchange(Buffer.from([...fields, '', ''].join(SEPARATOR)));
    // The broker sends its refusal only after the client acknowledges the error challenge.
    if (errorChallenge.length > 0) await exchange(Buffer.from(SEPARATOR));
  }
}
