import type { Config } from '../../api/index.js';
import type { ConnectorState } from '../../storage/config-state.js';
import type { ConfigStore } from '../../storage/config-store.js';
import { SerialQueue } from '../../support/waiting.js';
import type { Coordination } from '../coordination.js';
import { RequestError, WrongWorkerError } from '../error-codes.js';
import type { Signatures } from '../group/signatures.js';
import type { PeerClient } from '../peer-client.js';

export function requireConnector(configs: ConfigStore, name: string, message?: string): ConnectorState {
  const connector = configs.connectors.get(name);
  if (!connector) throw new RequestError(404, message ?? `Connector ${name} not found`);
  return connector;
}

/** The changes that only the group's leader may make, one at a time. */
export class Leadership {
  private readonly writes = new SerialQueue();

  constructor(
    private readonly configs: ConfigStore,
    private readonly coordination: Coordination,
    private readonly peers: PeerClient,
    readonly signatures: Signatures | null,
  ) {}

  /** Throws `WrongWorkerError` unless this worker leads. */
  async requireLeader(signal: AbortSignal): Promise<void> {
    const { isLeader, leaderUrl } = await this.coordination.settled(signal);
    if (!isLeader) throw new WrongWorkerError(leaderUrl);
  }

  /** Runs `change` on up-to-date configs if this worker leads, and otherwise throws `WrongWorkerError`. */
  asLeader<T>(change: () => Promise<T>, signal: AbortSignal): Promise<T> {
    return this.writes.run(async () => {
      await this.requireLeader(signal);
      await this.configs.refresh(signal);
      return change().finally(() => {
        // A write failed. Only a rebalance can tell whether this worker may claim the right to write again.
        if (this.configs.leaderWriter?.isClaimed === false) this.coordination.requestRebalance();
      });
    });
  }

  storeTasks(name: string, configs: readonly Config[], signal: AbortSignal): Promise<void> {
    return this.asLeader(async () => {
      const { target } = requireConnector(this.configs, name);
      if (target === 'STOPPED' && configs.length > 0) {
        throw new RequestError(400, `Cannot submit non-empty set of task configs for stopped connector ${name}`);
      }
      await this.configs.writeTasks(name, configs, signal);
    }, signal);
  }

  /** Stores a connector's tasks from whichever worker owns it. */
  async publishTasks(name: string, configs: readonly Config[], signal: AbortSignal): Promise<void> {
    const path = `connectors/${encodeURIComponent(name)}/tasks`;
    const asked = await this.askLeader('POST', path, Buffer.from(JSON.stringify(configs)), signal);
    if (!asked) await this.storeTasks(name, configs, signal);
  }

  /**
   * Makes a signed call to the leader, and then reads the configs that it stored. Returns false, with no call, if this
   * worker leads.
   */
  async askLeader(method: string, path: string, body: Buffer, signal: AbortSignal): Promise<boolean> {
    const { isLeader, leaderUrl, signed } = await this.coordination.settled(signal);
    if (isLeader) return false;
    await this.configs.refresh(signal);
    const headers = (signed && this.signatures?.sign(body)) || {};
    const url = new URL(`${path}?forward=false`, leaderUrl);
    const reply = await this.peers.request(url, { method, headers, body, signal });
    if (reply.status >= 300) throw new RequestError(reply.status, `The leader answered ${reply.status}: ${reply.body}`);
    await this.configs.refresh(signal);
    return true;
  }
}
