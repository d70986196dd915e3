import { randomBytes } from 'node:crypto';
import { messageOf } from '../../src/api/index.js';
import type { Child } from '../stack/child.js';
import { Cluster, type Mode, WORKERS } from './cluster.js';
import { FAULTS, type FaultName, type Scene } from './faults.js';
import { Random } from './random.js';
import { PARTITIONS, startReader } from './reader.js';
import { BROKERS, type Servers } from './servers.js';
import { until } from './until.js';
import { openPool, Writer } from './writer.js';

/** In each table. A run that moved fewer has shown little. */
const FEWEST_ROWS_PER_FAULT = 50;

export interface TrialOptions {
  readonly seed: string;
  readonly faults: number;
  readonly kinds: readonly FaultName[];
  readonly modes: readonly Mode[];
  readonly sessionTimeoutMs: number;
  readonly broken: boolean;
  readonly logFolder: string;
  onProgress(line: string): void;
}

export interface ModeResult {
  readonly mode: Mode;
  readonly rows: number;
  readonly repeats: number;
  /** By the kind of event, the milliseconds until every connector had delivered a row written after it. */
  readonly recoveries: ReadonlyMap<string, readonly number[]>;
}

export interface TrialResult {
  readonly injected: number;
  readonly modes: readonly ModeResult[];
  readonly violations: readonly string[];
}

/** Every kind comes once before any comes again. */
export function schedule({ seed, faults, kinds }: Pick<TrialOptions, 'seed' | 'faults' | 'kinds'>): FaultName[] {
  const random = new Random(`${seed}/schedule`);
  const rounds = Array.from({ length: Math.ceil(faults / kinds.length) }, () => random.shuffled(kinds));
  return rounds.flat().slice(0, faults);
}

export function tooFewRows(rows: number, faults: number): string[] {
  return rows < FEWEST_ROWS_PER_FAULT * faults ? [`only ${rows} rows were moved during ${faults} faults`] : [];
}

/** One run: writers, a cluster for each mode and a reader, with faults one after another. */
export class Trial {
  private readonly pool;
  private readonly writers: readonly Writer[];
  private readonly clusters: readonly Cluster[];
  private readonly recoveries = new Map<Mode, Map<string, number[]>>();
  private reader: Child | undefined;
  private injected = 0;

  constructor(
    private readonly servers: Servers,
    private readonly options: TrialOptions,
  ) {
    const run = `run${randomBytes(3).toString('hex')}`;
    this.pool = openPool(servers.postgres.url);
    this.writers = Array.from(
      { length: WORKERS },
      (_, index) => new Writer(this.pool, `${run}_${index}`, new Random(`${options.seed}/writer/${index}`)),
    );
    this.clusters = options.modes.map((mode) => new Cluster(mode, servers, this.writers, { ...options, run }));
  }

  async run(): Promise<TrialResult> {
    const violations: string[] = [];
    try {
      await this.start();
      await this.injectAll();
      await this.drain();
      violations.push(...this.verdict());
    } catch (error) {
      violations.push(messageOf(error));
    }
    await this.stop();
    const modes = this.clusters.map(({ mode, streams }) => ({
      mode,
      rows: streams.reduce((sum, { history }) => sum + history.size, 0),
      repeats: streams.reduce((sum, { history }) => sum + history.repeats, 0),
      recoveries: this.recoveries.get(mode) ?? new Map(),
    }));
    return { injected: this.injected, modes, violations };
  }

  private async start(): Promise<void> {
    const streams = this.clusters.flatMap((cluster) => cluster.streams);
    const topics = streams.map(({ topic }) => ({ topic, numPartitions: PARTITIONS, replicationFactor: BROKERS }));
    await this.servers.asAdmin((admin) => admin.createTopics({ topics, waitForLeaders: false }));
    await Promise.all(this.writers.map((writer) => writer.createTable()));
    const histories = new Map(streams.map(({ topic, history }) => [topic, history]));
    this.reader = await startReader(this.servers.kafka.directBootstrap, histories);
    await Promise.all(this.clusters.map((cluster) => cluster.start()));
    // A snapshot promises no order, so rows are written only once every connector streams.
    await until('the connectors to stream', async () => {
      const streaming = `SELECT FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid
        WHERE slot_name = ANY($1) AND state = 'streaming'`;
      return (await this.pool.query(streaming, [streams.map(({ name }) => name)])).rowCount === streams.length;
    });
    for (const writer of this.writers) writer.start();
    await this.recover();
  }

  private async injectAll(): Promise<void> {
    const { seed, faults, onProgress } = this.options;
    for (const name of schedule(this.options)) {
      const started = performance.now();
      const scene: Scene = {
        servers: this.servers,
        clusters: this.clusters,
        sessionTimeoutMs: this.options.sessionTimeoutMs,
        random: new Random(`${seed}/fault/${this.injected++}`),
        flowing: (cluster, timed) => this.flowing(cluster, timed),
      };
      const label = `${this.injected}/${faults} ${name}`;
      try {
        await FAULTS[name](scene);
        await this.recover();
      } catch (error) {
        throw new Error(`Stuck at fault ${label}. ${messageOf(error)}`);
      }
      onProgress(`${new Date().toISOString()} ${label}: ${((performance.now() - started) / 1000).toFixed(1)} s`);
    }
  }

  private async recover(): Promise<void> {
    const recover = async (cluster: Cluster): Promise<void> => {
      await until('the group to settle', () => cluster.isSettled(), 200);
      await this.flowing(cluster);
    };
    await Promise.all(this.clusters.map(recover));
  }

  private async flowing({ mode, streams }: Cluster, timed?: Parameters<Scene['flowing']>[1]): Promise<void> {
    let marks: number[] = [];
    await until('Postgres', async () => {
      marks = await Promise.all(streams.map(({ writer }) => writer.highest()));
      return true;
    });
    await until(`${mode} rows to flow`, () => {
      const stuck = streams.filter(({ history }, index) => history.newest <= (marks[index] ?? 0));
      if (stuck.length > 0) throw new Error(`Nothing new came from ${stuck.map(({ name }) => name).join(', ')}.`);
      return true;
    });
    if (!timed) return;
    const byLabel = this.recoveries.get(mode) ?? new Map<string, number[]>();
    byLabel.set(timed.label, [...(byLabel.get(timed.label) ?? []), performance.now() - timed.since]);
    this.recoveries.set(mode, byLabel);
  }

  /** Ends each table with a row for every key. Once those are in, so is all that will ever come before them. */
  private async drain(): Promise<void> {
    const firstClosing = new Map<Writer, number>();
    for (const writer of this.writers) firstClosing.set(writer, await writer.close());
    const streams = this.clusters.flatMap((cluster) => cluster.streams);
    await until('the last rows', () =>
      streams.every(({ history, writer }) => history.hasAll(firstClosing.get(writer) ?? 1, writer.written)),
    );
  }

  private verdict(): string[] {
    return this.clusters.flatMap(({ mode, streams }) =>
      streams.flatMap(({ writer, history }, index) =>
        [
          ...history.violations(writer.written, mode === 'at-least-once'),
          ...tooFewRows(history.size, this.injected),
        ].map((violation) => `${mode}, table ${index}: ${violation}`),
      ),
    );
  }

  private async stop(): Promise<void> {
    this.servers.network.heal();
    await Promise.all([this.reader?.kill(), ...[...this.writers, ...this.clusters].map((each) => each.stop())]);
    await this.pool.end();
  }
}
