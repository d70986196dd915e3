import { type ConfigProblem, messageOf, splitList } from '../../api/index.js';
import type { LoginModule } from './jaas.js';
import { moduleOfJaasFile, systemProperty } from './jaas.js';
import type { SaslSettings } from './settings.js';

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
