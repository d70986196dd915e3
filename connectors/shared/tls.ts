import { createPrivateKey } from 'node:crypto';
import { type ConnectionOptions, createSecureContext } from 'node:tls';

export interface ClientKey {
  readonly path: string;
  readonly key: Buffer;
  readonly cert: Buffer | undefined;
  readonly passphrase: string | undefined;
}

/** TLS options for a key in any form that the JDBC drivers read: PKCS#12, or PKCS#8 as PEM or DER. Throws if unusable. */
export function clientIdentity({ path, key, cert, passphrase }: ClientKey): ConnectionOptions {
  const asPem = (): string | Buffer => {
    const format = key.includes('-----BEGIN') ? 'pem' : 'der';
    return createPrivateKey({ key, format, type: 'pkcs8', passphrase }).export({ format: 'pem', type: 'pkcs8' });
  };
  const identity = /\.(p12|pfx)$/.test(path) ? { pfx: key, passphrase } : { cert, key: asPem() };
  createSecureContext(identity);
  return identity;
}

/** Whether a connection failed over TLS itself, such as on a certificate. */
export function isTlsError(error: unknown): boolean {
  return /^(ERR_(SSL|TLS|OSSL)|EPROTO$|UNABLE_TO_)|CERT/.test(String((error as NodeJS.ErrnoException).code));
}
