import { join } from 'node:path';
import { until } from '../faults/until.js';
import { type Properties, type Reply, request, startPenstock, type Worker, workerProperties } from '../stack/index.js';
import type { Config } from './lists.js';
import type { Interruption } from './scenario.js';

export interface DeploymentOptions {
  /** Of the connector and the group. */
  readonly name: string;
  readonly kafka: string;
  /** Otherwise the worker is standalone, since that restarts sooner. */
  readonly isDistributed: boolean;
  /** Added to the worker's own. */
  readonly properties: Properties;
  readonly folder: string;
  readonly checkout?: string;
  /** Gets every reply of the REST API. */
  onReply(path: string, text: string): void;
}

export interface HeldTopic {
  readonly topic: string;
  readonly since: string;
  readonly code: string;
  readonly message: string;
  readonly sql: string | null;
}

export interface Report {
  readonly phase?: string;
  readonly tables?: readonly { readonly table: string; readonly topic: string }[];
  readonly pendingTables?: readonly string[];
  readonly lag?: { readonly records: number } | null;
  readonly heldTopics?: readonly HeldTopic[];
}

interface State {
  readonly state: string;
  readonly worker_id?: string;
  readonly trace?: string;
}

interface Status {
  readonly connector?: State;
  readonly tasks?: readonly State[];
}

/** One worker with one connector. A second worker takes over from one that is frozen. */
export class Deployment {
  private readonly workers: Worker[] = [];
  private worker: Worker | undefined;
  private frozen: Worker | undefined;
  private properties: Properties | undefined;
  private storedConfig: string | undefined;
  private stopped = false;

  constructor(private readonly options: DeploymentOptions) {}

  log(): string {
    return this.workers.map((worker, index) => `--- Worker ${index + 1}\n${worker.output()}`).join('');
  }

  /** Brings the connector up with this config, from any state. Returns the refusal, if there is one. */
  async start(config: Config): Promise<string | undefined> {
    this.worker ??= await this.startWorker();
    const { frozen } = this;
    if (frozen) {
      await until(
        'another worker to take over',
        async () => {
          const { connector, tasks = [] } = await this.status();
          return [connector, ...tasks].every((each) => each?.worker_id !== new URL(frozen.url).host);
        },
        200,
      );
    }
    if (this.storedConfig !== JSON.stringify(config)) {
      const { status, body } = await this.call<{ message: string }>('PUT', '/config', config);
      if (status === 400) return body.message;
      this.storedConfig = JSON.stringify(config);
    }
    if (this.stopped) await this.call('PUT', '/resume');
    this.stopped = false;
    return undefined;
  }

  async interrupt(how: Interruption): Promise<void> {
    if (how === 'stop') {
      await this.call('PUT', '/stop');
      this.stopped = true;
      await until('the connector to stop', async () => {
        const { connector, tasks } = await this.status();
        return connector?.state === 'STOPPED' && tasks?.length === 0;
      });
      return;
    }
    if (how === 'SIGSTOP') {
      this.frozen = this.worker;
      if (this.frozen) process.kill(this.frozen.pid, how);
      this.worker = undefined;
      // The next worker needs another port.
      this.properties = undefined;
      return;
    }
    const exit = await (how === 'SIGKILL' ? this.worker?.kill() : this.worker?.stop());
    this.worker = undefined;
    if (!this.options.isDistributed) this.storedConfig = undefined;
    if (how === 'SIGTERM' && exit?.signal === 'SIGKILL') throw new Error('The worker did not stop after SIGTERM.');
  }

  /** The worker goes on where it was, and then stays in the group. */
  async thaw(): Promise<void> {
    const { frozen } = this;
    if (!frozen) return;
    this.frozen = undefined;
    process.kill(frozen.pid, 'SIGCONT');
    await until(
      'the thawed worker to answer',
      async () => (await request(frozen.url, 'GET', '/health')).status === 200,
      200,
    );
  }

  async end(): Promise<void> {
    await Promise.all(this.workers.map((worker) => worker.kill()));
  }

  /** The trace of a failed connector or task. */
  async failure(): Promise<string | undefined> {
    const { connector, tasks = [] } = await this.status();
    const failed = [connector, ...tasks].find((each) => each?.state === 'FAILED');
    return failed && (failed.trace ?? '');
  }

  /** One for each task, which is missing until the task runs. */
  async reports(): Promise<(Report | undefined)[]> {
    const { body } = await this.call<{ tasks?: { report?: Report }[] }>('GET', '', undefined, '/penstock');
    return (body.tasks ?? []).map(({ report }) => report ?? undefined);
  }

  async report(): Promise<Report | undefined> {
    return (await this.reports())[0];
  }

  async offsets(): Promise<string> {
    return JSON.stringify((await this.call<{ offsets?: unknown[] }>('GET', '/offsets')).body.offsets ?? []);
  }

  private async status(): Promise<Status> {
    return (await this.call<Status>('GET', '/status')).body;
  }

  /** A worker answers 409 or 5xx while its group rebalances. */
  private async call<Body>(method: string, route: string, body?: Config, root = ''): Promise<Reply<Body>> {
    const path = `${root}/connectors/${this.options.name}${route}`;
    let reply: Reply<Body> | undefined;
    const answered = async (): Promise<boolean> => {
      reply = await request<Body>(this.worker?.url ?? '', method, path, body);
      this.options.onReply(path, reply.text);
      if (reply.status === 409 || reply.status >= 500) throw new Error(reply.text);
      return true;
    };
    await until(`the worker to answer ${method} ${path}`, answered, 200);
    return reply as Reply<Body>;
  }

  private async startWorker(): Promise<Worker> {
    const { name, kafka, isDistributed, properties, folder, checkout } = this.options;
    const distributed = {
      'session.timeout.ms': 3000,
      'heartbeat.interval.ms': 500,
      'scheduled.rebalance.max.delay.ms': 0,
      'offset.storage.partitions': 1,
      'status.storage.partitions': 1,
    };
    this.properties ??= await workerProperties({
      bootstrap: kafka,
      group: name,
      'offset.flush.interval.ms': 200,
      'penstock.task.threads': 1,
      // A failure has to stay until it is seen.
      'penstock.restart.enable': false,
      ...(isDistributed ? distributed : { 'offset.storage.file.filename': join(folder, `${name}.offsets`) }),
      ...properties,
    });
    const worker = await startPenstock(this.properties, { checkout, standalone: !isDistributed });
    this.workers.push(worker);
    return worker;
  }
}
