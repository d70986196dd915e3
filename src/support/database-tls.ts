// TLS for connections to databases, by the modes and files that libpq and the JDBC drivers have in common.
import { createPrivateKey } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { type ConnectionOptions, createSecureContext } from 'node:tls';
import { allowedPath, messageOf } from '../api/index.js';

export type SslMode = 'disable' | 'allow' | 'prefer' | 'require' | 'verify-ca' | 'verify-full';

/** One way to connect. False is plain text. */
export type DatabaseTransport = ConnectionOptions | false;

type TlsFile = 'sslrootcert' | 'sslcert' | 'sslkey';

interface DatabaseTlsSettings {
  readonly mode: SslMode;
  /** Each is a path, or the file's content. */
  readonly files: Readonly<Record<TlsFile, string | Buffer | null | undefined>>;
  readonly passphrase: string | undefined;
  /** What stands before `sslcert` and `sslpassword` in the names of the settings. */
  readonly prefix: string;
  /** Makes the error for a setting. `complaint` follows the setting's name. */
  refuse(file: TlsFile, complaint: string): Error;
}

const libpqRootPath = (): string => join(homedir(), '.postgresql', 'root.crt');

/** The authorities that Postgres's clients trust by default, if the worker has that file. */
export const libpqRootCertificate = (): string | undefined =>
  existsSync(libpqRootPath()) ? libpqRootPath() : undefined;

async function readTlsFile({ files, refuse }: DatabaseTlsSettings, name: TlsFile): Promise<Buffer | undefined> {
  const file = files[name] || undefined;
  if (typeof file !== 'string') return file;
  try {
    // The default file is the worker's own choice, so it need not be within the allowed paths.
    return await readFile(file === libpqRootPath() ? file : allowedPath(file));
  } catch (error) {
    const reason = messageOf(error).replace(/\.$/, '');
    throw refuse(name, `cannot be read: ${reason}. Give the path of a file on every worker.`);
  }
}

/** Takes a key in any form that the JDBC drivers read: PKCS#12, or PKCS#8 as PEM or DER. */
async function clientIdentity(settings: DatabaseTlsSettings): Promise<ConnectionOptions> {
  const { files, passphrase, prefix, refuse } = settings;
  const key = await readTlsFile(settings, 'sslkey');
  if (!key) return {};
  const cert = await readTlsFile(settings, 'sslcert');
  const asPem = (): string | Buffer => {
    const format = key.includes('-----BEGIN') ? 'pem' : 'der';
    return createPrivateKey({ key, format, type: 'pkcs8', passphrase }).export({ format: 'pem', type: 'pkcs8' });
  };
  try {
    const identity = /\.(p12|pfx)$/.test(String(files.sslkey)) ? { pfx: key, passphrase } : { cert, key: asPem() };
    createSecureContext(identity);
    return identity;
  } catch (error) {
    throw refuse('sslkey', `cannot be used: ${messageOf(error)}. Check it, ${prefix}sslcert and ${prefix}sslpassword.`);
  }
}

async function serverVerification(settings: DatabaseTlsSettings): Promise<ConnectionOptions> {
  const { mode } = settings;
  if (mode !== 'verify-ca' && mode !== 'verify-full') return { rejectUnauthorized: false };
  const ca = await readTlsFile(settings, 'sslrootcert');
  return {
    rejectUnauthorized: true,
    ...(ca && { ca }),
    ...(mode === 'verify-ca' && { checkServerIdentity: () => undefined }),
  };
}

/** The ways to connect that the mode allows, in the order in which to try them. */
export async function transportsFor(settings: DatabaseTlsSettings): Promise<DatabaseTransport[]> {
  const { mode } = settings;
  if (mode === 'disable') return [false];
  const tls = { ...(await clientIdentity(settings)), ...(await serverVerification(settings)) };
  if (mode === 'prefer') return [tls, false];
  return mode === 'allow' ? [false, tls] : [tls];
}

/** Whether a connection failed over TLS itself, such as on a certificate. */
export function isTlsError(error: unknown): boolean {
  return /^(ERR_(SSL|TLS|OSSL)|EPROTO$|UNABLE_TO_)|CERT/.test(String((error as NodeJS.ErrnoException).code));
}
