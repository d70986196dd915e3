import { existsSync } from 'node:fs';
import type { ConnectionOptions } from 'node:tls';
import { messageOf } from 'penstock/api';
import { clientIdentity, readTlsFile, usualRootCertificate } from '../../shared/tls.js';
import { type PostgresSettings, refusal } from '../config/settings.js';

export function serverHost(settings: PostgresSettings): string {
  return settings['database.hostname'].replace(/^\[(.*)\]$/, '$1');
}

async function readSettingFile(key: string, path: string): Promise<Buffer> {
  try {
    return await readTlsFile(path);
  } catch (error) {
    const reason = messageOf(error).replace(/\.$/, '');
    throw refusal(key, `${key} cannot be read: ${reason}. Give the path of a file on every worker.`);
  }
}

async function identity(settings: PostgresSettings): Promise<ConnectionOptions> {
  const { 'database.sslkey': keyPath, 'database.sslcert': certPath } = settings;
  if (!keyPath) return {};
  const passphrase = settings['database.sslpassword'] ?? undefined;
  const key = await readSettingFile('database.sslkey', keyPath);
  const cert = certPath ? await readSettingFile('database.sslcert', certPath) : undefined;
  try {
    return clientIdentity({ path: keyPath, key, cert, passphrase });
  } catch (error) {
    throw refusal(
      'database.sslkey',
      `database.sslkey cannot be used: ${messageOf(error)}. Check it, database.sslcert and database.sslpassword.`,
    );
  }
}

async function verification(settings: PostgresSettings): Promise<ConnectionOptions> {
  const mode = settings['database.sslmode'];
  if (mode !== 'verify-ca' && mode !== 'verify-full') return { rejectUnauthorized: false };
  const usualPath = usualRootCertificate();
  const path = settings['database.sslrootcert'] || (existsSync(usualPath) ? usualPath : null);
  if (!path && mode === 'verify-ca') {
    throw refusal(
      'database.sslrootcert',
      'database.sslmode=verify-ca needs database.sslrootcert. Set it to the PEM file of your certificate authority.',
    );
  }
  return {
    rejectUnauthorized: true,
    // pg names the host only if it is not an address, and Node would then check for localhost.
    host: serverHost(settings),
    ...(path && { ca: await readSettingFile('database.sslrootcert', path) }),
    ...(mode === 'verify-ca' && { checkServerIdentity: () => undefined }),
  };
}

/** The ways to connect that `database.sslmode` allows, in the order to try them. False is plain text. */
export async function transports(settings: PostgresSettings): Promise<(ConnectionOptions | false)[]> {
  const mode = settings['database.sslmode'];
  if (mode === 'disable') return [false];
  const tls = { ...(await identity(settings)), ...(await verification(settings)) };
  if (mode === 'prefer') return [tls, false];
  return mode === 'allow' ? [false, tls] : [tls];
}
