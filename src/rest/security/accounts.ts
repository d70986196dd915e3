import { createHash, createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { RequestError } from '../../cluster/error-codes.js';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import { parseProperties } from '../../java/properties.js';
import { JAAS_FILE_PROPERTY, moduleOfJaasFile } from '../../kafka/index.js';
import { readSecurityFile } from '../../support/tls/files.js';
import { SerialQueue } from '../../support/waiting.js';
import { restError } from '../error-codes.js';
import type { Session } from '../route.js';

const PROPERTY_FILE_MODULE = 'org.apache.kafka.connect.rest.basic.auth.extension.PropertyFileLoginModule';
const BCRYPT_LINE = /^([^:]+):(\$2[aby]\$(?:0[4-9]|1\d)\$[./A-Za-z\d]{53})$/;
const TOKEN_LINE = /^([^:]+):([\da-f]{64})$/i;
const MAX_WAITING_CHECKS = 32;

const invalidAccounts = (message: string): Error => restError.INVALID_ACCOUNTS(message);

/** Reads pairs of a name and a hash. A message never quotes a line, which may have a password in place of its hash. */
function readHashes(path: string | null, setting: string, form: RegExp, shape: string): [string, string][] {
  if (path === null) return [];
  const lines = readSecurityFile(path, setting).toString().split('\n');
  const pairs = lines.flatMap((line, index): [string, string][] => {
    if (/^\s*(#|$)/.test(line)) return [];
    const [, name, hash] = form.exec(line.trim()) ?? [];
    if (!name || !hash) throw invalidAccounts(`Line ${index + 1} of ${path} (${setting}) must be ${shape}.`);
    return [[name, hash]];
  });
  if (pairs.length === 0) throw invalidAccounts(`${path} (${setting}) names nobody. Add a line: ${shape}.`);
  return pairs;
}

/** The names and plain passwords of Connect's basic-auth extension. */
function readExtensionUsers(): [string, string][] {
  const module = moduleOfJaasFile('KafkaConnect');
  const path = module?.options.get('file');
  if (module?.className !== PROPERTY_FILE_MODULE || !path) {
    throw invalidAccounts(
      `rest.extension.classes needs -D${JAAS_FILE_PROPERTY}=FILE in the variable KAFKA_OPTS, and in that file: ` +
        `KafkaConnect { ${PROPERTY_FILE_MODULE} required file="USERS"; }; Penstock runs no other login module.`,
    );
  }
  const users = Object.entries(parseProperties(readSecurityFile(path, 'the JAAS option file')));
  if (users.length > 0 && users.every(([, password]) => password !== '')) return users;
  throw invalidAccounts(`${path} must name a user, and give each a password, as name=password.`);
}

/** Who may call the API. The files are read once. */
export class Accounts {
  private readonly hashes: ReadonlyMap<string, string>;
  private readonly namesByTokenHash: ReadonlyMap<string, string>;
  private readonly readonlyNames: readonly string[];
  /** An HMAC of each password that is known to be right, so that bcrypt runs once for a user and not for every request. */
  private readonly fingerprints = new Map<string, Buffer>();
  private readonly fingerprintKey = randomBytes(32);
  private readonly checks = new SerialQueue();
  private waitingChecks = 0;
  /** For `WWW-Authenticate`. */
  readonly challenges: readonly string[];

  constructor(settings: WorkerSettings) {
    const [usersKey, tokensKey] = ['penstock.rest.users.file', 'penstock.rest.tokens.file'] as const;
    this.hashes = new Map(
      readHashes(settings[usersKey], usersKey, BCRYPT_LINE, 'name:bcrypt hash, as from htpasswd -B'),
    );
    const tokens = readHashes(settings[tokensKey], tokensKey, TOKEN_LINE, "name:the token's SHA-256 in hex");
    this.namesByTokenHash = new Map(tokens.map(([name, hash]) => [hash.toLowerCase(), name]));
    for (const [name, password] of settings['rest.extension.classes'] ? readExtensionUsers() : []) {
      this.fingerprints.set(name, this.fingerprint(password));
    }
    const users = [...this.hashes.keys(), ...this.fingerprints.keys()];
    const known = [...users, ...this.namesByTokenHash.values()];
    this.readonlyNames = settings['penstock.rest.readonly.names'];
    // A misspelled name would leave its owner with every right.
    const unknown = this.readonlyNames.find((name) => !known.includes(name));
    if (unknown !== undefined) {
      throw invalidAccounts(`penstock.rest.readonly.names has ${unknown}, which is no user or token. Correct it.`);
    }
    this.challenges = [
      ...(users.length > 0 ? ['Basic realm="Penstock", charset="UTF-8"'] : []),
      ...(tokens.length > 0 ? ['Bearer realm="Penstock"'] : []),
    ];
  }

  get takesTokens(): boolean {
    return this.namesByTokenHash.size > 0;
  }

  /** Null if the header proves nobody's identity. */
  async sessionOf(authorization = ''): Promise<Session | null> {
    const [, scheme, value = ''] = /^(basic|bearer) +(\S+)$/i.exec(authorization) ?? [];
    if (!scheme) return null;
    const name =
      scheme.toLowerCase() === 'basic'
        ? await this.userOf(Buffer.from(value, 'base64').toString())
        : this.namesByTokenHash.get(createHash('sha256').update(value).digest('hex'));
    if (name === undefined) return null;
    return { name, role: this.readonlyNames.includes(name) ? 'readonly' : 'admin' };
  }

  private fingerprint(password: string): Buffer {
    return createHmac('sha256', this.fingerprintKey).update(password).digest();
  }

  private async userOf(pair: string): Promise<string | undefined> {
    const [, name, password] = /^([^:]*):(.*)$/s.exec(pair) ?? [];
    if (name === undefined || password === undefined) return undefined;
    const given = this.fingerprint(password);
    const isKnown = (): boolean => {
      const right = this.fingerprints.get(name);
      return right !== undefined && timingSafeEqual(right, given);
    };
    if (isKnown()) return name;
    const [anyHash] = this.hashes.values();
    if (anyHash === undefined) return undefined;
    const check = async (): Promise<boolean> => {
      if (isKnown()) return true;
      const { compare } = await import('bcryptjs');
      // An unknown name takes as long as a wrong password.
      const isRight = (await compare(password, this.hashes.get(name) ?? anyHash)) && this.hashes.has(name);
      if (isRight) this.fingerprints.set(name, given);
      return isRight;
    };
    // The checks run one at a time, since they share a thread with the group's heartbeats.
    if (this.waitingChecks >= MAX_WAITING_CHECKS) throw new RequestError(429, 'Too many logins at once. Try again.');
    this.waitingChecks++;
    return (await this.checks.run(check).finally(() => this.waitingChecks--)) ? name : undefined;
  }
}
