import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import type pg from 'pg';
import type { FAILPOINTS } from '../../src/runtime/source/failpoints.js';
import {
  javaEnvironment,
  type Properties,
  preloading,
  request,
  startPenstock,
  type Worker,
  workerProperties,
} from '../stack/index.js';
import { faultPluginPath, JavaSink, JavaSource } from './java.js';
import {
  CopySink,
  InsertSink,
  LogSource,
  type Pipeline,
  PollingSource,
  SLOW_TOPIC_MARK,
  SnapshotSource,
  type SourcePipeline,
} from './pipelines.js';
import { BROKERS, type Servers } from './servers.js';
import type { ChangingTable, NumberedTable } from './tables.js';
import { Traps } from './traps.js';
import { until } from './until.js';

export type Mode = keyof typeof FAILPOINTS;

export const MODES: readonly Mode[] = ['at-least-once', 'exactly-once'];
export const WORKERS = 3;
/** The largest batch in a topic that a sink reads. Those of the snapshots compress to less. */
export const SINK_BATCH_BYTES = 6144;

const REQUEST_TIMEOUT_MS = 3000;
const HOST_STALL_TIMEOUT_MS = 8000;

export interface ClusterOptions {
  /** Tells the runs on one set of servers apart. */
  readonly run: string;
  readonly sessionTimeoutMs: number;
  readonly broken: boolean;
  /** Adds a Java source and a Java sink. */
  readonly java?: boolean;
  readonly logFolder: string;
}

/** All clusters read the same tables. */
export interface Tables {
  readonly numbered: readonly NumberedTable[];
  readonly polled: ChangingTable;
  /** One for each initial snapshot. */
  readonly snapshotted: readonly ChangingTable[];
}

interface TaskStatus {
  readonly state: string;
  readonly worker_id: string;
  readonly trace?: string;
}

/** Three workers with one kind of delivery, and their connectors. */
export class Cluster {
  readonly logSources: readonly LogSource[];
  readonly snapshotSources: readonly SnapshotSource[];
  readonly pollingSource: PollingSource;
  readonly copySink: CopySink;
  readonly insertSink: InsertSink;
  readonly java: readonly [JavaSource, JavaSink] | readonly [] = [];
  readonly traps = new Traps();
  /** The error code of each failure that a worker has logged, once that worker has ended. */
  readonly failures: string[] = [];
  private readonly group: string;
  private readonly workers: Worker[] = [];
  private readonly properties: Properties[] = [];
  private snapshotIndex = 0;

  constructor(
    readonly mode: Mode,
    private readonly servers: Servers,
    private readonly pool: pg.Pool,
    tables: Tables,
    private readonly options: ClusterOptions,
  ) {
    const { postgres } = servers;
    const group = `${options.run}_${mode.replaceAll('-', '_')}`;
    const mayRepeat = mode === 'at-least-once';
    this.group = group;
    this.logSources = tables.numbered.map(
      (table, index) =>
        new LogSource(`${group}_${index}`, table, postgres, mayRepeat, {
          'transaction.boundary': ['poll', 'interval', 'connector'][index] ?? 'poll',
          'transaction.boundary.interval.ms': '500',
          ...(index === 0 && { 'producer.override.batch.size': `${SINK_BATCH_BYTES}` }),
          ...(index === 1 && { 'offsets.storage.topic': `${group}_${index}-offsets` }),
        }),
    );
    const prefix = group + SLOW_TOPIC_MARK;
    this.snapshotSources = tables.snapshotted.map(
      (table, index) => new SnapshotSource(prefix + index, table, postgres, index % 2 === 1),
    );
    this.pollingSource = new PollingSource(`${group}_polling`, tables.polled, postgres, mayRepeat);
    this.copySink = new CopySink(`${group}_copy`, `${prefix}.*changing\\d+`, () => this.snapshotSource, pool, postgres);
    this.insertSink = new InsertSink(`${group}_inserts`, this.logSources[0] as LogSource, pool, postgres);
    if (!options.java) return;
    const source = new JavaSource(`${group}_java`, tables.numbered[0] as NumberedTable, postgres, mayRepeat);
    this.java = [source, new JavaSink(`${group}_java_copy`, source, pool, postgres)];
  }

  get snapshotSource(): SnapshotSource {
    return this.snapshotSources[this.snapshotIndex] as SnapshotSource;
  }

  get usedSnapshotSources(): SnapshotSource[] {
    return this.snapshotSources.slice(0, this.snapshotIndex + 1);
  }

  get numberedSources(): (LogSource | JavaSource)[] {
    const [javaSource] = this.java;
    return javaSource ? [...this.logSources, javaSource] : [...this.logSources];
  }

  get allSources(): SourcePipeline[] {
    return [...this.numberedSources, ...this.snapshotSources, this.pollingSource];
  }

  /** The connectors that exist just now. */
  get pipelines(): Pipeline[] {
    return [...this.logSources, this.snapshotSource, this.pollingSource, this.copySink, this.insertSink, ...this.java];
  }

  worker(seat: number): Worker {
    const worker = this.workers[seat];
    if (!worker) throw new Error(`Worker ${seat} has not been started.`);
    return worker;
  }

  seatOf(pid: number): number {
    return this.workers.findIndex((worker) => worker.pid === pid);
  }

  async seatOfTask(pipeline: Pipeline): Promise<number> {
    let seat = -1;
    await until(`the task of ${pipeline.name} to run`, async () => {
      const [task] = (await this.tasks()).get(pipeline.name) ?? [];
      seat = this.workers.findIndex(({ url }) => new URL(url).host === task?.worker_id);
      return seat >= 0 && task?.state === 'RUNNING';
    });
    return seat;
  }

  async runsAny(seat: number, pipelines: readonly Pipeline[]): Promise<boolean> {
    const [tasks, { host }] = [await this.tasks(), new URL(this.worker(seat).url)];
    return pipelines.some(({ name }) => tasks.get(name)?.some((task) => task.worker_id === host));
  }

  async start(): Promise<void> {
    await this.insertSink.createTable();
    await this.java[1]?.createTable();
    await Promise.all(Array.from({ length: WORKERS }, (_, seat) => this.startWorker(seat)));
    for (const pipeline of this.pipelines) await this.put(pipeline);
  }

  /** Deletes the connector that takes snapshots, with its slot, and creates the next. */
  async replaceSnapshotSource(): Promise<void> {
    const { name } = this.snapshotSource;
    await until(
      `${name} to be deleted`,
      async () => {
        await request(this.worker(0).url, 'DELETE', `/connectors/${name}`);
        return this.pool.query('SELECT pg_drop_replication_slot($1)', [name]);
      },
      100,
    );
    this.snapshotIndex++;
    await this.put(this.snapshotSource);
  }

  /** A worker comes back at the address that it had. */
  async startWorker(seat: number): Promise<void> {
    const { broken, java, logFolder } = this.options;
    const properties = this.properties[seat] ?? (await this.propertiesOf(seat));
    this.properties[seat] = properties;
    const runtimeFlags = broken ? preloading(new URL('broken-build.js', import.meta.url)) : [];
    const env = { ...this.traps.env, ...(java && (await javaEnvironment())) };
    const worker = await startPenstock(properties, { env, runtimeFlags });
    this.workers[seat] = worker;
    void worker.exited.then(() => {
      const output = worker.output();
      appendFileSync(join(logFolder, `${this.mode}-${seat}.log`), output);
      for (const [, code = ''] of output.matchAll(/\] Failed\. .*Code: (\w+)/g)) this.failures.push(code);
    });
  }

  /** Waits until each worker answers as a member and has a task, and every task runs. */
  settled(): Promise<void> {
    const isSettled = async (): Promise<boolean> => {
      const health = await Promise.all(this.workers.map(({ url }) => request(url, 'GET', '/health')));
      const byConnector = await this.tasks();
      const tasks = this.pipelines.flatMap(({ name }) => byConnector.get(name) ?? []);
      const owners = new Set(tasks.map((task) => task.worker_id));
      if (owners.size < WORKERS || tasks.some(({ state }) => state !== 'RUNNING')) {
        throw new Error(`The ${this.mode} tasks are ${JSON.stringify([...byConnector])}.`);
      }
      return health.every(({ status }) => status === 200);
    };
    return until('the group to settle', isSettled, 250);
  }

  async stop(): Promise<void> {
    await Promise.all(this.workers.map((worker) => worker.kill()));
  }

  private async tasks(): Promise<Map<string, TaskStatus[]>> {
    type Statuses = Record<string, { status: { tasks: TaskStatus[] } }>;
    const { body } = await request<Statuses>(this.worker(0).url, 'GET', '/connectors?expand=status');
    return new Map(Object.entries(body).map(([name, { status }]) => [name, status.tasks]));
  }

  private put({ name, config }: Pipeline): Promise<void> {
    const isAccepted = async (): Promise<boolean> => {
      const { status, text } = await request(this.worker(0).url, 'PUT', `/connectors/${name}/config`, config);
      if (status >= 300) throw new Error(text);
      return true;
    };
    return until(`the connector ${name} to be accepted`, isAccepted, 250);
  }

  private async propertiesOf(seat: number): Promise<Properties> {
    return workerProperties({
      bootstrap: this.servers.kafka.bootstrap,
      group: this.group,
      'client.id': `${seat}/worker`,
      'producer.client.id': `${seat}/task`,
      'consumer.client.id': `${seat}/sink`,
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
      'consumer.request.timeout.ms': REQUEST_TIMEOUT_MS,
      'consumer.session.timeout.ms': this.options.sessionTimeoutMs,
      'consumer.heartbeat.interval.ms': 500,
      'consumer.isolation.level': 'read_committed',
      'penstock.restart.delay.ms': 1000,
      'penstock.restart.delay.max.ms': 2000,
      'penstock.task.threads': 1,
      'value.converter.schemas.enable': false,
      ...(this.options.java && {
        'plugin.path': await faultPluginPath(),
        'penstock.java.options': '-XX:TieredStopAtLevel=1',
        'penstock.java.stall.timeout.ms': HOST_STALL_TIMEOUT_MS,
      }),
    });
  }
}
