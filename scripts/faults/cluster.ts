import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import type { FAILPOINTS } from '../../src/runtime/source/failpoints.js';
import { postgresSource } from '../stack/connectors.js';
import { type Properties, request, startPenstock, type Worker, workerProperties } from '../stack/index.js';
import { History } from './history.js';
import { BROKERS, type Servers } from './servers.js';
import { Traps } from './traps.js';
import { until } from './until.js';
import type { Writer } from './writer.js';

export type Mode = keyof typeof FAILPOINTS;

export const MODES: readonly Mode[] = ['at-least-once', 'exactly-once'];
export const WORKERS = 3;
/** The index of the stream whose connector sets `offsets.storage.topic`. */
export const WITH_OWN_OFFSETS_TOPIC = 1;

const REQUEST_TIMEOUT_MS = 3000;

export interface ClusterOptions {
  /** Tells the runs on one set of servers apart. */
  readonly run: string;
  readonly sessionTimeoutMs: number;
  readonly broken: boolean;
  readonly logFolder: string;
}

/** A connector, and the rows that it should and did deliver. */
export interface Stream {
  readonly name: string;
  readonly topic: string;
  readonly writer: Writer;
  readonly history: History;
}

interface TaskStatus {
  readonly state: string;
  readonly worker_id: string;
  readonly trace?: string;
}

/** Three workers with one kind of delivery, and a connector for each table. */
export class Cluster {
  readonly streams: readonly Stream[];
  readonly traps = new Traps();
  private readonly group: string;
  private readonly workers: Worker[] = [];
  private readonly properties: Properties[] = [];

  constructor(
    readonly mode: Mode,
    private readonly servers: Servers,
    writers: readonly Writer[],
    private readonly options: ClusterOptions,
  ) {
    this.group = `${options.run}_${mode.replaceAll('-', '_')}`;
    this.streams = writers.map((writer, index) => {
      const name = `${this.group}_${index}`;
      return { name, topic: `${name}.public.${writer.table}`, writer, history: new History() };
    });
  }

  worker(seat: number): Worker {
    const worker = this.workers[seat];
    if (!worker) throw new Error(`Worker ${seat} has not been started.`);
    return worker;
  }

  seatOf(pid: number): number {
    return this.workers.findIndex((worker) => worker.pid === pid);
  }

  /** The worker that runs the task of the stream with this index. */
  async seatOfTask(index: number): Promise<number> {
    const owner = (await this.tasks())[index]?.worker_id;
    return this.workers.findIndex(({ url }) => new URL(url).host === owner);
  }

  async start(): Promise<void> {
    await Promise.all(Array.from({ length: WORKERS }, (_, seat) => this.startWorker(seat)));
    for (const stream of this.streams) {
      const put = () => request(this.worker(0).url, 'PUT', `/connectors/${stream.name}/config`, this.configOf(stream));
      await until(`the connector ${stream.name} to be accepted`, async () => {
        const { status, text } = await put();
        if (status >= 300) throw new Error(text);
        return true;
      });
    }
  }

  /** A worker comes back at the address that it had. */
  async startWorker(seat: number): Promise<void> {
    const { broken, logFolder } = this.options;
    const properties = this.properties[seat] ?? (await this.propertiesOf(seat));
    this.properties[seat] = properties;
    const runtimeFlags = broken ? [`--import=${new URL('broken-build.js', import.meta.url)}`] : [];
    const worker = await startPenstock(properties, { env: this.traps.env, runtimeFlags });
    this.workers[seat] = worker;
    void worker.exited.then(() => appendFileSync(join(logFolder, `${this.mode}-${seat}.log`), worker.output()));
  }

  /** Whether each worker answers as a member, and runs one task. */
  async isSettled(): Promise<boolean> {
    const health = await Promise.all(this.workers.map(({ url }) => request(url, 'GET', '/health')));
    const tasks = await this.tasks();
    const owners = new Set(tasks.filter((task) => task?.state === 'RUNNING').map((task) => task?.worker_id));
    if (owners.size < WORKERS) throw new Error(`The ${this.mode} tasks are ${JSON.stringify(tasks)}.`);
    return health.every(({ status }) => status === 200);
  }

  async stop(): Promise<void> {
    await Promise.all(this.workers.map((worker) => worker.kill()));
  }

  private tasks(): Promise<(TaskStatus | undefined)[]> {
    const { url } = this.worker(0);
    const read = ({ name }: Stream) => request<{ tasks?: TaskStatus[] }>(url, 'GET', `/connectors/${name}/status`);
    return Promise.all(this.streams.map(async (stream) => (await read(stream)).body.tasks?.[0]));
  }

  private propertiesOf(seat: number): Promise<Properties> {
    return workerProperties({
      bootstrap: this.servers.kafka.bootstrap,
      group: this.group,
      'client.id': `${seat}/worker`,
      'producer.client.id': `${seat}/task`,
      'admin.client.id': `${seat}/admin`,
      'config.storage.replication.factor': BROKERS,
      'offset.storage.replication.factor': BROKERS,
      'status.storage.replication.factor': BROKERS,
      'status.storage.partitions': 1,
      'exactly.once.source.support': this.mode === 'exactly-once' ? 'enabled' : 'disabled',
      'session.timeout.ms': this.options.sessionTimeoutMs,
      'heartbeat.interval.ms': Math.min(3000, this.options.sessionTimeoutMs >> 1),
      'scheduled.rebalance.max.delay.ms': 0,
      'offset.flush.interval.ms': 500,
      'request.timeout.ms': REQUEST_TIMEOUT_MS,
      'producer.request.timeout.ms': REQUEST_TIMEOUT_MS,
      'value.converter.schemas.enable': false,
    });
  }

  private configOf(stream: Stream): Properties {
    const { name, writer } = stream;
    const index = this.streams.indexOf(stream);
    return {
      ...postgresSource(this.servers.postgres),
      'topic.prefix': name,
      'slot.name': name,
      'publication.name': writer.table,
      'table.include.list': `public.${writer.table}`,
      'message.key.columns': `public.${writer.table}:k`,
      transforms: 'row',
      'transforms.row.type': 'org.apache.kafka.connect.transforms.ExtractField$Value',
      'transforms.row.field': 'after',
      'transaction.boundary': ['poll', 'interval', 'connector'][index],
      'transaction.boundary.interval.ms': '500',
      ...(index === WITH_OWN_OFFSETS_TOPIC && { 'offsets.storage.topic': `${name}-offsets` }),
    };
  }
}
