import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import forge from 'node-forge';
import { run, tempDirectory } from '#scripts/stack/index.js';
import { locate } from '#scripts/stack/install.js';
import { JAVA } from '#scripts/stack/tools.js';

const { pki, pkcs12, asn1, md } = forge;
const DAY_MS = 86_400_000;

export const STORE_PASSWORD = 'store-secret';
export const KEY_PASSWORD = 'key-secret';

function issue(name, issuer, extensions = []) {
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const key = pki.privateKeyFromPem(privateKey.export({ format: 'pem', type: 'pkcs8' }));
  const cert = pki.createCertificate();
  cert.publicKey = pki.setRsaPublicKey(key.n, key.e);
  cert.serialNumber = `01${randomBytes(8).toString('hex')}`;
  cert.validity = { notBefore: new Date(Date.now() - DAY_MS), notAfter: new Date(Date.now() + DAY_MS) };
  cert.setSubject([{ name: 'commonName', value: name }]);
  cert.setIssuer((issuer?.cert ?? cert).subject.attributes);
  cert.setExtensions(extensions);
  cert.sign(issuer?.key ?? key, md.sha256.create());
  const keyPem = privateKey.export({ format: 'pem', type: 'pkcs8' });
  return { key, cert, privateKey, keyPem, certPem: pki.certificateToPem(cert) };
}

/** An authority, a server that is `localhost` alone, a client behind an intermediate, and a stranger, in PEM files. */
export function makeCertificates() {
  const { path } = tempDirectory('certificates');
  const file = (name, content) => {
    if (content !== undefined) writeFileSync(join(path, name), content);
    return join(path, name);
  };
  const isAuthority = [{ name: 'basicConstraints', cA: true }];
  const ca = issue('authority', null, isAuthority);
  const intermediate = issue('intermediate', ca, isAuthority);
  const server = issue('server', ca, [{ name: 'subjectAltName', altNames: [{ type: 2, value: 'localhost' }] }]);
  const client = issue('client', intermediate);
  const stranger = issue('stranger', null);
  file('ca.pem', ca.certPem);
  file('server.pem', server.keyPem + server.certPem);
  file('client.pem', intermediate.certPem + client.certPem + client.keyPem);
  file('stranger.pem', stranger.keyPem + stranger.certPem);
  return { file, ca, intermediate, server, client, stranger };
}

export async function keytool(...args) {
  return run(join(await locate(JAVA), 'keytool'), ['-J-XX:TieredStopAtLevel=1', '-noprompt', ...args]);
}

/** Has Java write `client.jks`, `client.p12`, `trust.jks` and `trust.p12`. The last is encrypted as Java 8 did it. */
export async function makeJavaStores({ file, client, intermediate }) {
  const bundle = pkcs12.toPkcs12Asn1(client.key, [client.cert, intermediate.cert], STORE_PASSWORD, {
    algorithm: '3des',
    friendlyName: 'client',
  });
  const source = file('source.p12', Buffer.from(asn1.toDer(bundle).getBytes(), 'binary'));
  const copy = (name, type, ...more) =>
    keytool(
      ...['-importkeystore', '-srckeystore', source, '-srcstorepass', STORE_PASSWORD, '-srcalias', 'client'],
      ...['-destkeystore', file(name), '-deststoretype', type, '-deststorepass', STORE_PASSWORD, ...more],
    );
  const trust = (name, type, ...more) =>
    keytool(
      ...['-importcert', '-file', file('ca.pem'), '-keystore', file(name), '-storetype', type],
      ...['-storepass', STORE_PASSWORD, ...more],
    );
  await copy('client.jks', 'JKS', '-destkeypass', KEY_PASSWORD);
  await copy('client.p12', 'PKCS12');
  await trust('trust.jks', 'JKS');
  await trust('trust.p12', 'PKCS12', '-J-Dkeystore.pkcs12.legacy');
}
