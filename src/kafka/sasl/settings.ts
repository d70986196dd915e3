import { type ConfigProblem, messageOf, type ReadSettings, Settings, setting, splitList } from '../../api/index.js';
import { type LoginModule, moduleOfJaasFile, parseLoginModule, systemProperty } from './jaas.js';

const TOKEN_ENDPOINT_HANDLERS = [
  'org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler',
  'org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler',
];

export const saslSettings = new Settings({
  'sasl.mechanism': setting.choice(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512', 'OAUTHBEARER', 'GSSAPI'], {
    default: 'GSSAPI',
    doc: 'How to log in.',
  }),
  'sasl.jaas.config': setting
    .password({
      default: null,
      doc: 'The login module and its options. By default, `KafkaClient` in the JAAS file that `KAFKA_OPTS` names.',
    })
    .map(parseLoginModule),
  'sasl.kerberos.service.name': setting.string({ default: null, doc: "The first part of the brokers' principals." }),
  'sasl.oauthbearer.token.endpoint.url': setting.string({
    default: null,
    doc: 'Gives tokens for client credentials. A `file:` URL holds a token.',
  }),
  'sasl.oauthbearer.client.credentials.client.id': setting.string({
    default: null,
    doc: 'By default, the JAAS option `clientId`.',
  }),
  'sasl.oauthbearer.client.credentials.client.secret': setting.password({
    default: null,
    doc: 'By default, the JAAS option `clientSecret`.',
  }),
  'sasl.oauthbearer.scope': setting.string({ default: null, doc: 'By default, the JAAS option `scope`.' }),
  'sasl.oauthbearer.header.urlencode': setting.boolean({
    default: false,
    doc: 'URL-encodes the id and the secret in the request for a token.',
  }),
  'sasl.oauthbearer.jwt.retriever.class': setting.unsupported({
    harmless: ['Default', 'ClientCredentials', 'File'].map(
      (kind) => `org.apache.kafka.common.security.oauthbearer.${kind}JwtRetriever`,
    ),
    doc: 'Other ways to get a token, such as a signed assertion.',
  }),
  'sasl.login.callback.handler.class': setting.unsupported({
    harmless: TOKEN_ENDPOINT_HANDLERS,
    doc: "A Java class that gets credentials. Kafka's own `OAuthBearerLoginCallbackHandler` is accepted.",
  }),
  'sasl.client.callback.handler.class': setting.unsupported({ doc: 'A Java class that answers the broker.' }),
  'sasl.login.class': setting.unsupported({ doc: 'A Java class that logs in.' }),
});

export type SaslSettings = ReadSettings<typeof saslSettings>;

const ALLOWED_URLS = 'org.apache.kafka.sasl.oauthbearer.allowed.urls';
const JAAS = 'sasl.jaas.config';
const TOKEN_URL = 'sasl.oauthbearer.token.endpoint.url';

export type JaasOptions = LoginModule['options'];

/** Null where neither the config nor a JAAS file has a login module. */
export function jaasOptions(settings: SaslSettings): JaasOptions | null {
  return (settings[JAAS] ?? moduleOfJaasFile('KafkaClient'))?.options ?? null;
}

export function clientCredentials(settings: SaslSettings, options: JaasOptions): { id?: string; secret?: string } {
  return {
    id: settings['sasl.oauthbearer.client.credentials.client.id'] ?? options.get('clientId'),
    secret: settings['sasl.oauthbearer.client.credentials.client.secret'] ?? options.get('clientSecret'),
  };
}

export function kerberosService(settings: SaslSettings, options: JaasOptions): string | undefined {
  return settings['sasl.kerberos.service.name'] || options.get('serviceName');
}

export const keytabVariable = (path: string): string => `FILE:${path}`;

/**
 * Points the Kerberos library at the keytab of the first of these clients that uses GSSAPI. The library reads that only
 * from the process's environment, which only the main thread can set. It then gets and renews tickets by itself.
 */
export function adoptKeytab(clients: readonly (SaslSettings & { readonly 'security.protocol': string })[]): void {
  const client = clients.find(
    (each) => each['security.protocol'].startsWith('SASL') && each['sasl.mechanism'] === 'GSSAPI',
  );
  if (!client) return;
  const krb5Config = systemProperty('java.security.krb5.conf');
  if (krb5Config) process.env.KRB5_CONFIG = krb5Config;
  process.env.KRB5_CLIENT_KTNAME = keytabVariable(jaasOptions(client)?.get('keyTab') ?? '');
  process.env.KRB5CCNAME = 'MEMORY:penstock';
}

/** A key, and what completes a sentence that starts with it. */
type LoginProblem = [key: string, predicate: string];

function oauthProblem(settings: SaslSettings, options: JaasOptions): LoginProblem | null {
  const url = settings[TOKEN_URL];
  if (!url) {
    const isUnsecured = [...options.keys()].some((key) => key.startsWith('unsecuredLoginStringClaim_'));
    return isUnsecured ? null : [TOKEN_URL, 'is needed for OAUTHBEARER'];
  }
  if (!URL.canParse(url) || !/^(https?|file):/.test(url)) return [TOKEN_URL, 'must be an https:, http: or file: URL'];
  // Otherwise whoever may create a connector could have any file sent to a broker of theirs.
  if (!splitList(systemProperty(ALLOWED_URLS) ?? '').includes(url)) {
    return [TOKEN_URL, `must be allowed, as on the JVM. Add -D${ALLOWED_URLS}=<the URL> to the variable KAFKA_OPTS`];
  }
  const { id, secret } = clientCredentials(settings, options);
  return url.startsWith('file:') || (id && secret) ? null : [JAAS, 'needs the options clientId and clientSecret'];
}

function kerberosProblem(settings: SaslSettings, options: JaasOptions): LoginProblem | null {
  if (!options.get('keyTab') || !options.get('principal')) {
    return [JAAS, 'needs the options keyTab and principal for GSSAPI, which is the default sasl.mechanism'];
  }
  return kerberosService(settings, options) ? null : ['sasl.kerberos.service.name', 'is needed for GSSAPI'];
}

function loginProblem(settings: SaslSettings): LoginProblem | null {
  const mechanism = settings['sasl.mechanism'];
  const options = jaasOptions(settings);
  if (!options) return [JAAS, `is needed for ${mechanism}`];
  if (mechanism === 'GSSAPI') return kerberosProblem(settings, options);
  if (mechanism === 'OAUTHBEARER') return oauthProblem(settings, options);
  if (options.get('tokenauth') === 'true')
    return [JAAS, 'asks for a delegation token, which Penstock does not implement'];
  return options.get('username') && options.get('password') ? null : [JAAS, 'needs the options username and password'];
}

/** Finds what a login still needs, once each setting is valid by itself. */
export function loginProblems(settings: SaslSettings, prefix: string): ConfigProblem[] {
  try {
    const problem = loginProblem(settings);
    return problem ? [{ key: prefix + problem[0], message: `${prefix}${problem.join(' ')}.` }] : [];
  } catch (error) {
    return [{ key: prefix + JAAS, message: messageOf(error) }];
  }
}
