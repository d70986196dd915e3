import type { ConnectorHost } from '../../runtime/threads/connector-host.js';
import type { TaskSet } from '../../storage/config-state.js';
import type { ConfigStore } from '../../storage/config-store.js';
import { clusterError, RequestError } from '../error-codes.js';
import { type Leadership, requireConnector } from './leadership.js';

/**
 * Fences the producers of a connector's earlier tasks before the new tasks start. Each task fences the earlier one with
 * its number, but work may have moved between task numbers, and there may be fewer tasks now.
 */
export class Fencing {
  /**
   * The rounds under way. A second round at the same time could fence the new tasks, once the first has let them start.
   */
  private readonly rounds = new WeakMap<TaskSet, Promise<void>>();

  constructor(
    private readonly configs: ConfigStore,
    private readonly leadership: Leadership,
    private readonly host: ConnectorHost,
  ) {}

  /**
   * Has the leader fence the tasks. Unless the request itself is invalid, a refusal is retriable: the leader may be
   * changing.
   */
  async request(name: string, signal: AbortSignal): Promise<void> {
    const path = `connectors/${encodeURIComponent(name)}/fence`;
    try {
      if (!(await this.leadership.askLeader('PUT', path, Buffer.alloc(0), signal))) await this.fence(name, signal);
    } catch (error) {
      const mayPass = error instanceof RequestError && error.status !== 400;
      throw mayPass ? clusterError('PEER_UNAVAILABLE', error.message) : error;
    }
  }

  /** Runs only on the leader. */
  async fence(name: string, signal: AbortSignal): Promise<void> {
    const begin = async (): Promise<{ round?: Promise<void> }> => {
      const { tasks } = requireConnector(this.configs, name);
      if (!tasks || !this.configs.fencingOf(name).isDue) return {};
      const round = this.rounds.get(tasks) ?? this.run(name, tasks, signal).finally(() => this.rounds.delete(tasks));
      this.rounds.set(tasks, round);
      return { round };
    };
    // The round is awaited outside the leader's queue, since it waits for the connector's own Kafka cluster.
    await (await this.leadership.asLeader(begin, signal)).round;
  }

  private async run(name: string, tasks: TaskSet, signal: AbortSignal): Promise<void> {
    const { taskCount: oldCount } = this.configs.fencingOf(name);
    const count = tasks.configs.length;
    if (oldCount > 1 || (oldCount === 1 && count !== 1)) {
      await this.host.call('fenceTasks', [requireConnector(this.configs, name).config, oldCount], signal);
    }
    await this.leadership.asLeader(async () => {
      if (requireConnector(this.configs, name).tasks !== tasks) {
        throw new RequestError(
          409,
          `The connector ${name} got new task configs while its old tasks were being fenced.`,
        );
      }
      await this.configs.write([{ kind: 'task-count', connector: name, tasks: count }], signal);
    }, signal);
  }
}
