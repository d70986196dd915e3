import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem } from 'node:os';
import kafkajs, { type Admin } from 'kafkajs';
import pg from 'pg';
import {
  type Postgres,
  type Properties,
  STOCK_BROKER_JVM,
  startKafka,
  startPostgres,
  workerProperties,
} from '../../scripts/stack/index.js';
import { step } from '../../scripts/stack/progress.js';
import { messageOf, sleep } from '../../src/api/index.js';
import { Topics } from '../topics.js';
import { POSTGRES_SETTINGS } from '../workload.js';

const MANY_SESSIONS = {
  max_replication_slots: 150,
  max_wal_senders: 150,
  max_connections: 400,
};
const ADMIN_TIMEOUT_MS = 120_000;
const TOPICS_AT_ONCE = 250;

/** The servers of a run. Its topics share a prefix, so that a broker that is only borrowed can be cleared of them. */
export class Rig {
  readonly topics: Topics;
  readonly client: kafkajs.Kafka;
  private readonly prefix = `bench${randomBytes(3).toString('hex')}`;
  private names = 0;

  private constructor(
    readonly postgres: Postgres,
    readonly bootstrap: string,
    /** Undefined for a borrowed broker. */
    readonly brokerPid: number | undefined,
    readonly signal: AbortSignal,
  ) {
    this.topics = new Topics(bootstrap);
    const logLevel = kafkajs.logLevel.NOTHING;
    this.client = new kafkajs.Kafka({ brokers: [bootstrap], logLevel, requestTimeout: ADMIN_TIMEOUT_MS });
  }

  /** `borrowed` is the address of a one-broker cluster to use instead of starting one. */
  static async start(borrowed: string | undefined, signal: AbortSignal): Promise<Rig> {
    if (process.platform !== 'linux') throw new Error('The benchmark needs Linux: it reads CPU and memory from /proc.');
    const [postgres, kafka] = await step('Starting the servers', () =>
      Promise.all([
        startPostgres({ settings: { ...POSTGRES_SETTINGS, ...MANY_SESSIONS } }),
        borrowed ? { bootstrap: borrowed, brokers: [] } : startKafka({ jvmFlags: STOCK_BROKER_JVM }),
      ]),
    );
    return new Rig(postgres, kafka.bootstrap, kafka.brokers[0]?.pid, signal);
  }

  get postgresPid(): number {
    return Number.parseInt(readFileSync(`${this.postgres.dataDirectory}/postmaster.pid`, 'utf8'), 10);
  }

  /** Fit for a group, a connector, a topic prefix, a slot and a database alike. */
  newName(): string {
    return `${this.prefix}_${++this.names}_x`;
  }

  workerProperties(overrides: Properties = {}): Promise<Properties> {
    return workerProperties({ ...overrides, bootstrap: this.bootstrap, group: this.newName() });
  }

  async connect(database = 'postgres'): Promise<pg.Client> {
    // The next query reports a lost connection.
    const client = new pg.Client(`${this.postgres.url}/${database}`).on('error', () => {});
    await client.connect();
    return client;
  }

  /** Each has one partition, which is ready when this resolves. */
  async createTopics(names: readonly string[]): Promise<void> {
    for (let first = 0; first < names.length; first += TOPICS_AT_ONCE) {
      const topics = names.slice(first, first + TOPICS_AT_ONCE).map((topic) => ({ topic, numPartitions: 1 }));
      await this.asAdmin((admin) => admin.createTopics({ topics, waitForLeaders: false, timeout: ADMIN_TIMEOUT_MS }));
    }
    const deadline = performance.now() + ADMIN_TIMEOUT_MS;
    for (const name of names) {
      while ((await this.topics.count(name).catch(() => null)) === null) {
        if (performance.now() > deadline) throw new Error(`The broker did not open the topic ${name}.`);
        await sleep(50, this.signal);
      }
    }
  }

  deleteTopics(prefix: string): Promise<void> {
    return this.asAdmin(async (admin) => {
      const topics = (await admin.listTopics()).filter((topic) => topic.startsWith(prefix));
      if (topics.length > 0) await admin.deleteTopics({ topics, timeout: ADMIN_TIMEOUT_MS });
    });
  }

  async close(): Promise<void> {
    this.topics.close();
    if (this.brokerPid === undefined) await this.deleteTopics(this.prefix);
  }

  private async asAdmin<T>(work: (admin: Admin) => Promise<T>): Promise<T> {
    const admin = this.client.admin();
    await admin.connect();
    return work(admin).finally(() => admin.disconnect());
  }
}

export function withLog(error: unknown, worker: { output(): string }): Error {
  return new Error(`${messageOf(error)}\n\nThe end of the worker's log:\n${worker.output().slice(-4000)}`);
}

export const MACHINE =
  `${availableParallelism()} cores (${cpus()[0]?.model}) and ${Math.round(totalmem() / 2 ** 30)} GiB, shared by the ` +
  `worker, Kafka and Postgres. Node ${process.versions.node}.`;
