import type { Config } from '../../api/index.js';
import type { ConfigStore, ConnectorState, TaskSet } from '../../storage/config-store.js';
import { connectorPath } from '../../support/connector-path.js';
import { SerialQueue } from '../../support/waiting.js';
import type { ClusterContext } from '../context.js';
import { clusterError, RequestError, WrongWorkerError } from '../error-codes.js';
import type { Signatures } from '../group/signatures.js';

export function requireConnector(configs: ConfigStore, name: string, message?: string): ConnectorState {
  const connector = configs.connectors.get(name);
  if (!connector) throw new RequestError(404, message ?? `Connector ${name} not found`);
  return connector;
}

/** The changes that only the group's leader may make, one at a time. */
export class Leadership {
  private readonly writes = new SerialQueue();
  /** The rounds under way. A second round at once could fence the new tasks, after the first has let them start. */
  private readonly fencingRounds = new WeakMap<TaskSet, Promise<void>>();

  constructor(
    private readonly context: ClusterContext,
    readonly signatures: Signatures | null,
  ) {}

  /** Throws `WrongWorkerError` unless this worker leads. */
  async requireLeader(signal: AbortSignal): Promise<void> {
    const { isLeader, leaderUrl } = await this.context.coordination.settled(signal);
    if (!isLeader) throw new WrongWorkerError(leaderUrl);
  }

  /** Runs `change` on up-to-date configs if this worker leads, and otherwise throws `WrongWorkerError`. */
  asLeader<T>(change: () => Promise<T>, signal: AbortSignal): Promise<T> {
    return this.writes.run(async () => {
      await this.requireLeader(signal);
      await this.context.configs.refresh(signal);
      return change().finally(() => {
        // A write failed. Only a rebalance can tell whether this worker may claim the right to write again.
        if (this.context.configs.leaderWriter?.isClaimed === false) this.context.coordination.requestRebalance();
      });
    });
  }

  storeTasks(name: string, configs: readonly Config[], signal: AbortSignal): Promise<void> {
    return this.asLeader(async () => {
      const { target } = requireConnector(this.context.configs, name);
      if (target === 'STOPPED' && configs.length > 0) {
        throw new RequestError(400, `Cannot submit non-empty set of task configs for stopped connector ${name}`);
      }
      await this.context.configs.writeTasks(name, configs, signal);
    }, signal);
  }

  /** Stores a connector's tasks from whichever worker owns it. */
  async publishTasks(name: string, configs: readonly Config[], signal: AbortSignal): Promise<void> {
    const path = `.${connectorPath(name, '/tasks')}`;
    const asked = await this.askLeader('POST', path, Buffer.from(JSON.stringify(configs)), signal);
    if (!asked) await this.storeTasks(name, configs, signal);
  }

  /**
   * Has the leader fence the tasks. Unless the request itself is invalid, a refusal is retriable: the leader may be
   * changing.
   */
  async requestFencing(name: string, signal: AbortSignal): Promise<void> {
    const path = `.${connectorPath(name, '/fence')}`;
    try {
      if (!(await this.askLeader('PUT', path, Buffer.alloc(0), signal))) await this.fence(name, signal);
    } catch (error) {
      const isWorthRetrying = error instanceof RequestError && error.status !== 400;
      throw isWorthRetrying ? clusterError.PEER_UNAVAILABLE(error.message) : error;
    }
  }

  /**
   * Fences the producers of a connector's earlier tasks before the new tasks start. Each task fences the earlier one
   * with its number, but work may have moved between task numbers, and there may be fewer tasks now.
   */
  async fence(name: string, signal: AbortSignal): Promise<void> {
    const { configs } = this.context;
    const begin = async (): Promise<{ round?: Promise<void> }> => {
      const { tasks } = requireConnector(configs, name);
      if (!tasks || !configs.fencingOf(name).isDue) return {};
      const round =
        this.fencingRounds.get(tasks) ??
        this.runFencing(name, tasks, signal).finally(() => this.fencingRounds.delete(tasks));
      this.fencingRounds.set(tasks, round);
      return { round };
    };
    // The round is awaited outside the leader's queue, since it waits for the connector's own Kafka cluster.
    await (await this.asLeader(begin, signal)).round;
  }

  private async runFencing(name: string, tasks: TaskSet, signal: AbortSignal): Promise<void> {
    const { configs, host } = this.context;
    const { taskCount: oldCount } = configs.fencingOf(name);
    const count = tasks.configs.length;
    if (oldCount > 1 || (oldCount === 1 && count !== 1)) {
      await host.call('fenceTasks', [requireConnector(configs, name).config, oldCount], signal);
    }
    await this.asLeader(async () => {
      if (requireConnector(configs, name).tasks !== tasks) {
        throw new RequestError(
          409,
          `The connector ${name} got new task configs while its old tasks were being fenced.`,
        );
      }
      await configs.write([{ kind: 'task-count', connector: name, tasks: count }], signal);
    }, signal);
  }

  /**
   * Makes a signed call to the leader, and then reads the configs that it stored. Returns false, with no call, if this
   * worker leads.
   */
  private async askLeader(method: string, path: string, body: Buffer, signal: AbortSignal): Promise<boolean> {
    const { isLeader, leaderUrl, signed } = await this.context.coordination.settled(signal);
    if (isLeader) return false;
    await this.context.configs.refresh(signal);
    const headers = (signed && this.signatures?.sign(body)) || {};
    const url = new URL(`${path}?forward=false`, leaderUrl);
    const reply = await this.context.peers.request(url, { method, headers, body, signal });
    if (reply.status >= 300) throw new RequestError(reply.status, `The leader answered ${reply.status}: ${reply.body}`);
    await this.context.configs.refresh(signal);
    return true;
  }
}
