import { type ReadSettings, Settings, setting } from '../../api/index.js';
import { commonError } from '../error-codes.js';

const STORE_TYPES = ['JKS', 'PKCS12', 'PEM'] as const;
const storeType = setting.choice(STORE_TYPES, {
  default: 'JKS',
  doc: "The file's content decides, whatever this says.",
});

function tlsVersions(names: string[]): ('TLSv1.2' | 'TLSv1.3')[] {
  const versions = (['TLSv1.2', 'TLSv1.3'] as const).filter((version) => names.length === 0 || names.includes(version));
  if (versions.length === 0) throw commonError.INVALID_SETTING('List TLSv1.2, TLSv1.3 or both');
  return versions;
}

/** Java's keys for TLS, which Kafka clients and HTTPS listeners share. */
export const tlsSettings = new Settings({
  'ssl.truststore.location': setting.string({
    default: null,
    doc: "A JKS, PKCS12 or PEM file of the certificates to trust. By default, Node's authorities.",
  }),
  'ssl.truststore.password': setting.password({ default: null, doc: 'Opens that file.' }),
  'ssl.truststore.type': storeType,
  'ssl.truststore.certificates': setting.password({ default: null, doc: 'Those certificates as PEM text.' }),
  'ssl.keystore.location': setting.string({
    default: null,
    doc: 'A JKS, PKCS12 or PEM file with one private key and its certificate.',
  }),
  'ssl.keystore.password': setting.password({ default: null, doc: 'Opens that file.' }),
  'ssl.keystore.type': storeType,
  'ssl.keystore.key': setting.password({ default: null, doc: 'That key as PEM text.' }),
  'ssl.keystore.certificate.chain': setting.password({ default: null, doc: 'Its certificates as PEM text.' }),
  'ssl.key.password': setting.password({ default: null, doc: "Decrypts the key. By default, the store's password." }),
  'ssl.endpoint.identification.algorithm': setting.choice(['https', ''], {
    default: 'https',
    doc: '`https` checks that a certificate names the host. With an empty value it must only be trusted.',
  }),
  'ssl.enabled.protocols': setting
    .list({ default: 'TLSv1.2,TLSv1.3', doc: 'Versions before TLSv1.2 are never used.' })
    .map(tlsVersions),
  'ssl.protocol': setting.choice(['TLSv1.3', 'TLSv1.2', 'TLS'], {
    default: 'TLSv1.3',
    doc: 'The newest version to use.',
  }),
  'ssl.cipher.suites': setting.list({ default: '', doc: "The suites to allow, by Java's names. By default, Node's." }),
  'ssl.engine.factory.class': setting.unsupported({
    harmless: ['org.apache.kafka.common.security.ssl.DefaultSslEngineFactory'],
    doc: 'A Java class that sets TLS up.',
  }),
  'ssl.provider': setting.unsupported({ harmless: ['SunJSSE'], doc: 'A Java security provider.' }),
});

export type TlsSettings = ReadSettings<typeof tlsSettings>;
