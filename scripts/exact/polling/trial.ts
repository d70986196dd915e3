import { randomBytes } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type { Admin } from 'kafkajs';
import { messageOf } from '../../../src/api/index.js';
import { until } from '../../faults/until.js';
import { Deployment } from '../deployment.js';
import type { Config } from '../lists.js';
import { TopicReader } from '../topic-reader.js';
import { Replay } from './compare.js';
import { type ComparedTable, type PollingScenario, type PollingStep, SESSIONS } from './scenario.js';
import type { PolledServer, SqlClient } from './servers.js';

export interface PollingTrialOptions {
  readonly server: PolledServer;
  readonly kafka: string;
  readonly admin: Admin;
  readonly patienceMs: number;
  readonly logFolder: string;
  readonly checkout?: string;
  readonly settings?: Config;
}

export interface PollingFailure {
  readonly kind: 'difference' | 'task failed' | 'refused' | 'harness';
  readonly message: string;
}

export interface PollingResult {
  readonly failure?: PollingFailure;
  readonly config: Config;
  readonly history: readonly string[];
  readonly folder: string;
}

/** Runs one seed, with a database and a worker of its own. */
export class PollingTrial {
  private readonly name: string;
  private readonly folder: string;
  private readonly config: Config;
  private readonly deployment: Deployment;
  private readonly reader: TopicReader;
  private readonly replays = new Map<string, Replay>();
  private readonly history: string[] = [];
  private sessions: SqlClient[] = [];

  constructor(
    private readonly scenario: PollingScenario,
    private readonly options: PollingTrialOptions,
  ) {
    const { seed, onReplica, isDistributed, isExactlyOnce } = scenario;
    const { server, kafka, checkout, logFolder } = options;
    this.name = `polling_${seed}_${randomBytes(3).toString('hex')}`;
    const { name } = this;
    this.folder = join(logFolder, name);
    this.config = {
      'connector.class': 'io.confluent.connect.jdbc.JdbcSourceConnector',
      'connection.url': server.url(name, onReplica),
      'connection.user': 'reader',
      'catalog.pattern': name,
      'topic.prefix': `${name}.`,
      ...scenario.config,
      ...options.settings,
    };
    const properties = isExactlyOnce ? { 'exactly.once.source.support': 'enabled' } : {};
    this.deployment = new Deployment({
      name,
      kafka,
      isDistributed,
      properties,
      folder: this.folder,
      checkout,
      onReply() {},
    });
    this.reader = new TopicReader(kafka);
  }

  async run(): Promise<PollingResult> {
    const { name, folder, config, history, deployment } = this;
    const { server, admin } = this.options;
    mkdirSync(folder);
    const owner = await server.connect();
    const failure = await this.play(owner).catch(
      (error): PollingFailure => ({ kind: 'harness', message: messageOf(error) }),
    );
    await deployment.end();
    await Promise.all(this.sessions.map((session) => session.end()));
    if (failure) {
      writeFileSync(join(folder, 'worker.log'), deployment.log());
      writeFileSync(join(folder, 'history.sql'), history.join('\n'));
    }
    await owner.query(`DROP DATABASE IF EXISTS ${name}${this.scenario.engine === 'postgres' ? ' WITH (FORCE)' : ''}`);
    await owner.end();
    const topics = (await admin.listTopics()).filter((topic) => topic.includes(name));
    if (topics.length > 0) await admin.deleteTopics({ topics, timeout: 60_000 });
    return { failure, config, history, folder };
  }

  private async play(owner: SqlClient): Promise<PollingFailure | undefined> {
    await owner.query(`CREATE DATABASE ${this.name}`);
    this.sessions = await Promise.all(Array.from({ length: SESSIONS }, () => this.options.server.connect(this.name)));
    for (const step of this.scenario.steps) {
      this.history.push(
        step.kind === 'sql' ? `/* ${step.session} */ ${step.sql};` : `-- ${'how' in step ? step.how : step.kind}`,
      );
      const failure = await this.take(step);
      if (failure) return failure;
    }
    return undefined;
  }

  private async take(step: PollingStep): Promise<PollingFailure | undefined> {
    if (step.kind === 'compare') return this.compare(step.tables);
    if (step.kind === 'start') return this.start();
    if (step.kind === 'sql') await this.sessions[step.session]?.query(step.sql);
    else if (step.kind === 'interrupt') await this.deployment.interrupt(step.how);
    else if (step.kind === 'wait') await delay(step.ms);
    else await this.deployment.thaw();
    return undefined;
  }

  private async start(): Promise<PollingFailure | undefined> {
    const { tables } = this.scenario.steps.find((step) => step.kind === 'compare') as {
      tables: readonly ComparedTable[];
    };
    if (this.replays.size === 0) {
      for (const { name } of tables) this.replays.set(name, new Replay(this.scenario));
      await this.options.admin.createTopics({
        topics: this.topics().map((topic) => ({ topic, numPartitions: 1 })),
        waitForLeaders: false,
      });
      await until(
        'the replica to have the tables',
        async () => {
          const client = await this.options.server.connect(this.name, this.scenario.onReplica);
          return client.query(`SELECT 1 FROM ${tables.at(-1)?.name} LIMIT 0`).finally(client.end);
        },
        100,
      );
    }
    const message = await this.deployment.start(this.config);
    return message === undefined ? undefined : { kind: 'refused', message };
  }

  private topics(): string[] {
    return [...this.replays.keys()].map((table) => `${this.name}.${table}`);
  }

  private async compare(tables: readonly ComparedTable[]): Promise<PollingFailure | undefined> {
    const deadline = performance.now() + this.options.patienceMs;
    for (let pauseMs = 100; ; pauseMs = Math.min(1.3 * pauseMs, 1000)) {
      await delay(pauseMs);
      const message = await this.difference(tables);
      if (message === undefined) return undefined;
      const trace = await this.deployment.failure();
      if (trace !== undefined) return { kind: 'task failed', message: trace.split('\n', 3).join('\n') };
      if (performance.now() > deadline) return { kind: 'difference', message };
    }
  }

  private async difference(tables: readonly ComparedTable[]): Promise<string | undefined> {
    await this.reader.catchUp(this.topics());
    for (const table of tables) {
      const replay = this.replays.get(table.name) as Replay;
      replay.update(this.reader.partitionsOf(`${this.name}.${table.name}`)[0] ?? []);
      const difference = await replay.differenceFrom(this.sessions[0] as SqlClient, table);
      if (difference !== undefined) return difference;
    }
    return undefined;
  }
}
