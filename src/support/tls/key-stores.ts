import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { createRequire } from 'node:module';
import type Forge from 'node-forge';
import { messageOf } from '../../api/index.js';
import { unreadable } from './files.js';
import { isJks, readJks, type StoreContents } from './jks.js';

const PEM_BLOCK = /-----BEGIN ([A-Z\d ]+)-----([^-]*)-----END \1-----/g;
const DER_SEQUENCE = 0x30;

function pemKey(label: string, der: Buffer, passphrase: string): KeyObject {
  const type = label.startsWith('RSA') ? 'pkcs1' : label.startsWith('EC ') ? 'sec1' : 'pkcs8';
  try {
    return createPrivateKey({ key: der, format: 'der', type, passphrase });
  } catch {
    throw unreadable(label.startsWith('ENCRYPTED') ? "the key's password is wrong" : 'the key is damaged');
  }
}

/** A value in a properties file has often lost its line breaks, which OpenSSL's own reader needs. */
function readPem(text: string, keyPassword: string): StoreContents {
  const blocks = [...text.matchAll(PEM_BLOCK)].map(([, label = '', body = '']) => ({
    label,
    der: Buffer.from(body, 'base64'),
  }));
  return {
    certificates: blocks.filter(({ label }) => label === 'CERTIFICATE').map(({ der }) => new X509Certificate(der)),
    keys: blocks.flatMap(({ label, der }) =>
      label.endsWith('PRIVATE KEY') ? [() => pemKey(label, der, keyPassword)] : [],
    ),
  };
}

/** Node's own reader cannot give a store's certificates alone, and refuses the RC2 that Java 8 wrote. */
function readPkcs12(bytes: Buffer, password: string): StoreContents {
  const { asn1, pkcs12, pki }: typeof Forge = createRequire(import.meta.url)('node-forge');
  const der = (value: Forge.asn1.Asn1): Buffer => Buffer.from(asn1.toDer(value).getBytes(), 'binary');
  let bags: Forge.pkcs12.Bag[];
  try {
    const store = pkcs12.pkcs12FromAsn1(asn1.fromDer(bytes.toString('binary')), password);
    bags = store.safeContents.flatMap(({ safeBags }) => safeBags);
  } catch (error) {
    const reason = messageOf(error);
    throw unreadable(/password|decrypt/i.test(reason) ? 'the password is wrong' : reason.replace(/\.$/, ''));
  }
  // node-forge decodes only RSA keys and certificates, and hands over any other as ASN.1.
  const keyOf = ({ key, asn1: other }: Forge.pkcs12.Bag): KeyObject =>
    key
      ? createPrivateKey(pki.privateKeyToPem(key))
      : createPrivateKey({ key: der(other), format: 'der', type: 'pkcs8' });
  return {
    certificates: bags
      .filter(({ type }) => type === pki.oids.certBag)
      .map(({ cert, asn1: other }) => new X509Certificate(der(cert ? pki.certificateToAsn1(cert) : other))),
    keys: bags.filter(({ type }) => type !== pki.oids.certBag).map((bag) => () => keyOf(bag)),
  };
}

/** The content decides the format: Java too opens PKCS12 that is declared as JKS, and the reverse. */
export function readStore(bytes: Buffer, password: string | null, keyPassword: string | null): StoreContents {
  const forKey = keyPassword ?? password ?? '';
  if (isJks(bytes)) return readJks(bytes, password, forKey);
  if (bytes.includes('-----BEGIN')) return readPem(bytes.toString(), forKey);
  if (bytes[0] === DER_SEQUENCE) return readPkcs12(bytes, password ?? '');
  throw unreadable('it is not JKS, PKCS12 or PEM');
}

/** The store's key with its certificate, and then that certificate's issuers, as PEM. */
export function identityIn({ keys, certificates }: StoreContents): { key: string; cert: string } {
  const [key] = keys.length === 1 ? keys.map((decrypt) => decrypt()) : [];
  if (!key) throw unreadable(`it must hold one private key, and holds ${keys.length}`);
  const chain: X509Certificate[] = [];
  let next = certificates.find((certificate) => certificate.checkPrivateKey(key));
  if (!next) throw unreadable('it holds no certificate for its key');
  while (next && !chain.includes(next)) {
    const issued: X509Certificate = next;
    chain.push(issued);
    next = certificates.find((issuer) => issued.checkIssued(issuer));
  }
  return { key: key.export({ format: 'pem', type: 'pkcs8' }).toString(), cert: chain.join('') };
}
