import { createHash, createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { DistributedSettings } from '../../config/settings/worker-settings.js';
import type { SessionKey } from '../../storage/config-records.js';
import type { ConfigStore } from '../../storage/config-store.js';
import { clusterError, RequestError } from '../error-codes.js';

export const SIGNATURE_HEADER = 'x-connect-authorization';
const ALGORITHM_HEADER = 'x-connect-request-signature-algorithm';

const digestOf = (javaAlgorithm: string): string => javaAlgorithm.replace(/^Hmac/i, '').toLowerCase();

/** Signs and checks the calls between workers, with the key that the leader shares through the config topic. */
export class Signatures {
  constructor(
    private readonly configs: ConfigStore,
    private readonly settings: DistributedSettings,
  ) {}

  /** For the leader: writes a new key if there is none, or if it is old or not as the settings ask. */
  async renewKey(signal: AbortSignal): Promise<void> {
    const algorithm = this.settings['inter.worker.key.generation.algorithm'];
    const wantedBits = this.settings['inter.worker.key.size'];
    const ttlMs = this.settings['inter.worker.key.ttl.ms'];
    const current = this.configs.sessionKey;
    const isUsable =
      current?.algorithm === algorithm &&
      (wantedBits === null || current.key.length === Math.ceil(wantedBits / 8)) &&
      (ttlMs === 0 || Date.now() < current.createdAt + ttlMs);
    if (isUsable) return;
    const bytes = wantedBits === null ? createHash(digestOf(algorithm)).digest().length : Math.ceil(wantedBits / 8);
    const key: SessionKey = { key: randomBytes(bytes), algorithm, createdAt: Date.now() };
    await this.configs.write([{ kind: 'session-key', ...key }], signal);
  }

  sign(body: Buffer): Record<string, string> {
    const { sessionKey } = this.configs;
    if (!sessionKey) throw clusterError.GROUP_UNSETTLED('The leader has not shared a session key yet');
    const algorithm = this.settings['inter.worker.signature.algorithm'];
    const signature = createHmac(digestOf(algorithm), sessionKey.key).update(body).digest('base64');
    return { [SIGNATURE_HEADER]: signature, [ALGORITHM_HEADER]: algorithm };
  }

  verify(body: Buffer, header: (name: string) => string | undefined): void {
    const [signature, algorithm] = [header(SIGNATURE_HEADER), header(ALGORITHM_HEADER)];
    if (signature === undefined || algorithm === undefined) {
      throw new RequestError(400, 'Internal request missing required signature');
    }
    const accepted = this.settings['inter.worker.verification.algorithms'];
    if (!accepted.includes(algorithm)) {
      throw new RequestError(
        400,
        `The signature algorithm is not in inter.worker.verification.algorithms: ${accepted}`,
      );
    }
    const { sessionKey } = this.configs;
    if (!sessionKey) throw new RequestError(503, 'This worker has not read a session key yet');
    const expected = createHmac(digestOf(algorithm), sessionKey.key).update(body).digest();
    const given = Buffer.from(signature, 'base64');
    if (given.length !== expected.length || !timingSafeEqual(given, expected)) {
      throw new RequestError(403, 'Internal request contained invalid signature.');
    }
  }
}
