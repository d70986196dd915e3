import { createPrivateKey } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { type ConnectionOptions, createSecureContext } from 'node:tls';
import { allowedPath } from 'penstock/api';

export const usualRootCertificate = (): string => join(homedir(), '.postgresql', 'root.crt');

/** The drivers' default file is the worker's own choice, so it need not be within the allowed paths. */
export async function readTlsFile(path: string): Promise<Buffer> {
  return readFile(path === usualRootCertificate() ? path : allowedPath(path));
}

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
