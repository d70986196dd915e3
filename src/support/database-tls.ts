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

type TlsFile = 'sslrootcert' | 'sslcrl' | 'sslcert' | 'sslkey';

interface DatabaseTlsSettings {
  readonly mode: SslMode;
  /** Whose meaning the modes have. */
  readonly rules: 'libpq' | 'connector/j';
  /** Each is a path, or the file's content. */
  readonly files: Readonly<Record<TlsFile, string | Buffer | null | undefined>>;
  readonly passphrase: string | undefined;
  /** What stands before `sslcert` and `sslpassword` in the names of the settings. */
  readonly prefix: string;
  /** Makes the error for a setting. `complaint` follows the setting's name. */
  refuse(file: TlsFile, complaint: string): Error;
}

const LIBPQ_FILES = ['root.crt', 'root.crl'] as const;
const libpqPath = (name: string): string => join(homedir(), '.postgresql', name);

/** The authorities that Postgres's clients trust by default, or their revocations, if the worker has that file. */
export const libpqFile = (name: (typeof LIBPQ_FILES)[number]): string | undefined =>
  existsSync(libpqPath(name)) ? libpqPath(name) : undefined;

/** In place of a file, this stands for the authorities that Node trusts. */
export const SYSTEM_AUTHORITIES = 'system';

async function readTlsFile({ files, refuse }: DatabaseTlsSettings, name: TlsFile): Promise<Buffer | undefined> {
  const file = files[name] || undefined;
  if (typeof file !== 'string') return file;
  try {
    // The default file is the worker's own choice, so it need not be within the allowed paths.
    return await readFile(LIBPQ_FILES.map(libpqPath).includes(file) ? file : allowedPath(file));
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

/** Anyone can get a certificate from a public authority, so those are trusted only together with the host's name. */
function effectiveMode({ mode, rules, files, prefix, refuse }: DatabaseTlsSettings): SslMode {
  const root = files.sslrootcert;
  if (root === SYSTEM_AUTHORITIES) return mode === 'disable' ? mode : 'verify-full';
  if (mode === 'verify-ca' && !root) {
    if (rules === 'connector/j') return 'verify-full';
    throw refuse(
      'sslrootcert',
      `is not set, and ${prefix}sslmode=verify-ca needs it. Set it to the PEM file of your certificate authority, ` +
        'or use verify-full if that is a public one.',
    );
  }
  return mode === 'require' && root && rules === 'libpq' ? 'verify-ca' : mode;
}

async function serverVerification(settings: DatabaseTlsSettings, mode: SslMode): Promise<ConnectionOptions> {
  if (mode !== 'verify-ca' && mode !== 'verify-full') return { rejectUnauthorized: false };
  const ca = settings.files.sslrootcert === SYSTEM_AUTHORITIES ? undefined : await readTlsFile(settings, 'sslrootcert');
  const crl = await readTlsFile(settings, 'sslcrl');
  try {
    if (crl) createSecureContext({ crl });
  } catch (error) {
    throw settings.refuse('sslcrl', `cannot be used: ${messageOf(error)}. Give a PEM file.`);
  }
  return {
    rejectUnauthorized: true,
    ...(ca && { ca }),
    ...(crl && { crl }),
    ...(mode === 'verify-ca' && { checkServerIdentity: () => undefined }),
  };
}

/** The ways to connect that the mode allows, in the order in which to try them. */
export async function transportsFor(settings: DatabaseTlsSettings): Promise<DatabaseTransport[]> {
  const mode = effectiveMode(settings);
  if (mode === 'disable') return [false];
  const tls = { ...(await clientIdentity(settings)), ...(await serverVerification(settings, mode)) };
  if (mode === 'prefer') return [tls, false];
  return mode === 'allow' ? [false, tls] : [tls];
}

/** Whether a connection failed over TLS itself, such as on a certificate. */
export function isTlsError(error: unknown): boolean {
  return /^(ERR_(SSL|TLS|OSSL)|EPROTO$|UNABLE_TO_|CRL_|INVALID_(CA|PURPOSE)$)|CERT/.test(
    String((error as NodeJS.ErrnoException).code),
  );
}
