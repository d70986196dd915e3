import { createRequire } from 'node:module';
import { messageOf } from '../../api/index.js';
import { readSecurityFile } from '../../support/tls/files.js';
import { loginFailed } from '../protocol/error-codes.js';
import { KafkaError } from '../protocol/errors.js';
import type { SaslExchange } from '../transport/kafkajs.js';
import { type JaasOptions, kerberosService, keytabVariable, type SaslSettings } from './settings.js';

/** What is used of the `kerberos` package, which need not be installed. Its tokens are Base64. */
interface Kerberos {
  readonly GSS_MECH_OID_KRB5: number;
  initializeClient(
    service: string,
    options: { principal: string | undefined; mechOID: number },
  ): Promise<{
    readonly contextComplete: boolean;
    step(challenge: string): Promise<string | null>;
    unwrap(challenge: string): Promise<string>;
    wrap(message: string, options: object): Promise<string>;
  }>;
}

/** RFC 4752: no security layer, and so no buffer size. */
const NO_SECURITY_LAYER = Buffer.from([1, 0, 0, 0]).toString('base64');

function loadKerberos(): Kerberos {
  try {
    return createRequire(import.meta.url)('kerberos');
  } catch (error) {
    const [reason] = messageOf(error).split('\n');
    throw loginFailed(
      `GSSAPI needs the package kerberos (${reason}). Install MIT Kerberos's libraries, and the npm package kerberos beside Penstock (see docs/tasks/install.md).`,
    );
  }
}

function explain(error: unknown): never {
  const reason = messageOf(error).replace(/\.$/, '');
  // The library gives no code for this, only MIT Kerberos's text.
  if (/Cannot contact any KDC/.test(reason))
    throw new KafkaError('KAFKA_LOGIN_UNAVAILABLE', `Kerberos is not answering (${reason}).`);
  throw loginFailed(
    `Kerberos gave no ticket (${reason}). Check principal and keyTab in sasl.jaas.config, sasl.kerberos.service.name and krb5.conf.`,
  );
}

export async function logInWithKerberos(
  settings: SaslSettings,
  options: JaasOptions,
  host: string,
  exchange: SaslExchange,
): Promise<void> {
  const kerberos = loadKerberos();
  const keytab = options.get('keyTab') ?? '';
  if (process.env.KRB5_CLIENT_KTNAME !== keytabVariable(keytab)) {
    throw loginFailed(`A worker has one keytab, that of its own sasl.jaas.config, and ${keytab} is not it.`);
  }
  readSecurityFile(keytab, 'keyTab in sasl.jaas.config');
  const identity = { principal: options.get('principal'), mechOID: kerberos.GSS_MECH_OID_KRB5 };
  const client = await kerberos
    .initializeClient(`${kerberosService(settings, options)}@${host}`, identity)
    .catch(explain);
  const send = async (token: string | null): Promise<string> =>
    (await exchange(Buffer.from(token ?? '', 'base64'))).toString('base64');
  let challenge = '';
  while (!client.contextComplete) challenge = await send(await client.step(challenge).catch(explain));
  await client.unwrap(challenge).catch(explain);
  await send(await client.wrap(NO_SECURITY_LAYER, {}).catch(explain));
}
