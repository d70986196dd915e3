import { join } from 'node:path';
import { until } from '../faults/until.js';
import { type Properties, type Reply, request, startPenstock, type Worker, workerProperties } from '../stack/index.js';
import type { Config } from './lists.js';
import type { Interruption } from './scenario.js';

export interface DeploymentOptions {
  /** Of the connector and the group. */
  readonly name: string;
  readonly kafka: string;
  readonly exactlyOnce: boolean;
  readonly folder: string;
  readonly checkout?: string;
  /** Gets every reply of the REST API. */
  onReply(path: string, text: string): void;
}

export interface Report {
  readonly phase?: string;
  readonly tables?: readonly { readonly table: string; readonly topic: string }[];
  readonly pendingTables?: readonly string[];
}

interface State {
  readonly state: string;
  readonly trace?: string;
}

interface Status {
  readonly connector?: State;
  readonly tasks?: readonly State[];
}

/** One worker with one connector. It is standalone unless it runs exactly-once, since that restarts sooner. */
export class Deployment {
  private readonly workers: Worker[] = [];
  private worker: Worker | undefined;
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
    const exit = await (how === 'SIGKILL' ? this.worker?.kill() : this.worker?.stop());
    this.worker = undefined;
    if (!this.options.exactlyOnce) this.storedConfig = undefined;
    if (how === 'SIGTERM' && exit?.signal === 'SIGKILL') throw new Error('The worker did not stop after SIGTERM.');
  }

  /** The trace of a failed connector or task. */
  async failure(): Promise<string | undefined> {
    const { connector, tasks = [] } = await this.status();
    const failed = [connector, ...tasks].find((each) => each?.state === 'FAILED');
    return failed && (failed.trace ?? '');
  }

  async report(): Promise<Report | undefined> {
    const { body } = await this.call<{ tasks?: { report?: Report }[] }>('GET', '', undefined, '/penstock');
    return body.tasks?.[0]?.report ?? undefined;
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
    const { name, kafka, exactlyOnce, folder, checkout } = this.options;
    const distributed = {
      'exactly.once.source.support': 'enabled',
      'session.timeout.ms': 3000,
      'heartbeat.interval.ms': 500,
      'scheduled.rebalance.max.delay.ms': 0,
      'offset.storage.partitions': 1,
      'status.storage.partitions': 1,
    };
    this.properties ??= await workerProperties({
      bootstrap: kafka,
      group: name,
      'key.converter.schemas.enable': false,
      'value.converter.schemas.enable': false,
      'offset.flush.interval.ms': 200,
      'penstock.task.threads': 1,
      // A failure has to stay until it is seen.
      'penstock.restart.enable': false,
      ...(exactlyOnce ? distributed : { 'offset.storage.file.filename': join(folder, 'offsets') }),
    });
    const worker = await startPenstock(this.properties, { checkout, standalone: !exactlyOnce });
    this.workers.push(worker);
    return worker;
  }
}
