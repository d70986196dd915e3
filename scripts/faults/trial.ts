import { randomBytes } from 'node:crypto';
import { messageOf } from '../../src/api/index.js';
import type { Child } from '../stack/child.js';
import { Cluster, type Mode, type Tables, WORKERS } from './cluster.js';
import { FAULTS, type FaultName } from './faults.js';
import { History } from './history.js';
import type { SourcePipeline } from './pipelines.js';
import { Random } from './random.js';
import { PARTITIONS, type ReadRecord, startReader } from './reader.js';
import type { FlowOptions, Scene, SnapshotKind } from './scene.js';
import { BROKERS, type Servers } from './servers.js';
import { ChangingTable, NumberedTable, openPool, type Table } from './tables.js';
import { until } from './until.js';

/** In each numbered table. A run that moved fewer has shown little. */
const FEWEST_ROWS_PER_FAULT = 20;
const START = 'the start';
const CHECK_INTERVAL_MS = 200;
const FLOW_INTERVAL_MS = 100;

export interface TrialOptions {
  readonly seed: string;
  readonly faults: number;
  readonly kinds: readonly FaultName[];
  readonly modes: readonly Mode[];
  readonly sessionTimeoutMs: number;
  /** No fault begins after this time, by `performance.now()`. */
  readonly deadline?: number;
  /** How long the results may stay wrong after a fault. */
  readonly patienceMs?: number;
  readonly broken: boolean;
  readonly java?: boolean;
  readonly logFolder: string;
  onProgress(line: string): void;
}

export interface ModeResult {
  readonly mode: Mode;
  readonly rows: number;
  readonly repeats: number;
  /** The error codes of the tasks that failed, and were restarted by their worker. */
  readonly failures: readonly string[];
  /** By the kind of event, the milliseconds until every streaming source had delivered a row written after it. */
  readonly recoveries: ReadonlyMap<string, readonly number[]>;
}

export interface TrialResult {
  /** The faults after which every check has passed. */
  readonly passed: readonly string[];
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

/** One run: tables, a cluster for each mode and a reader, with faults one after another and a check after each. */
export class Trial {
  private readonly pool;
  private readonly tables: Tables;
  private readonly clusters: readonly Cluster[];
  private readonly recoveries = new Map<Mode, Map<string, number[]>>();
  private readonly readers: Child[] = [];
  private readonly passed: string[] = [];
  private stage = START;

  constructor(
    private readonly servers: Servers,
    private readonly options: TrialOptions,
  ) {
    const run = `r${randomBytes(2).toString('hex')}`;
    const pool = openPool(servers.postgres.url);
    const random = (name: string): Random => new Random(`${options.seed}/table/${name}`);
    const changing = (name: string, deletes: boolean): ChangingTable =>
      new ChangingTable(pool, `${run}_${name}`, random(name), deletes);
    const snapshots = 1 + schedule(options).filter((name) => name === 'in-initial-snapshot').length;
    this.pool = pool;
    this.tables = {
      numbered: Array.from(
        { length: WORKERS },
        (_, index) => new NumberedTable(pool, `${run}_${index}`, random(`${index}`)),
      ),
      polled: changing('polled', false),
      snapshotted: Array.from({ length: snapshots }, (_, index) => changing(`changing${index}`, true)),
    };
    this.clusters = options.modes.map((mode) => new Cluster(mode, servers, pool, this.tables, { ...options, run }));
  }

  async run(): Promise<TrialResult> {
    const violations: string[] = [];
    try {
      await this.start();
      await this.injectAll();
      await this.finish();
    } catch (error) {
      violations.push(`At ${this.stage}: ${messageOf(error)}`);
    }
    await this.stop();
    const modes = this.clusters.map(({ mode, numberedSources, failures }) => ({
      mode,
      rows: numberedSources.reduce((sum, { history }) => sum + history.counts.size, 0),
      repeats: numberedSources.reduce((sum, { history }) => sum + history.repeats, 0),
      failures,
      recoveries: this.recoveries.get(mode) ?? new Map(),
    }));
    return { passed: this.passed, modes, violations };
  }

  /** The tables that some connector reads just now. */
  private get liveTables(): Table[] {
    return [...new Set(this.clusters.flatMap(({ pipelines }) => pipelines.map(({ table }) => table)))];
  }

  private async start(): Promise<void> {
    const { numbered, polled, snapshotted } = this.tables;
    const sources = this.clusters.flatMap((cluster) => cluster.allSources);
    const topics = sources.map(({ topic }) => ({ topic, numPartitions: PARTITIONS, replicationFactor: BROKERS }));
    await this.servers.asAdmin((admin) => admin.createTopics({ topics, waitForLeaders: false }));
    for (const table of [...numbered, polled, ...snapshotted]) await table.create();
    for (const { signalTable } of this.clusters[0]?.snapshotSources ?? []) {
      await this.pool.query(`CREATE TABLE ${signalTable} (id text PRIMARY KEY, type text NOT NULL, data text)`);
    }
    await this.read(sources.map((source) => [source.topic, (record) => source.onRecord(record)]));
    await this.inEach((cluster) => cluster.start());
    // A snapshot promises no order, so numbered rows are written only once their connectors stream.
    const slots = this.clusters.flatMap(({ logSources }) => logSources.map(({ name }) => name));
    await until(
      'the connectors to stream',
      async () => {
        const streaming = `SELECT FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid
        WHERE slot_name = ANY($1) AND state = 'streaming'`;
        return (await this.pool.query(streaming, [slots])).rowCount === slots.length;
      },
      CHECK_INTERVAL_MS,
    );
    for (const table of this.liveTables) table.resume();
    await this.check();
  }

  private async injectAll(): Promise<void> {
    const { seed, faults, deadline = Number.POSITIVE_INFINITY, onProgress } = this.options;
    for (const [index, name] of schedule(this.options).entries()) {
      const started = performance.now();
      if (started > deadline) return;
      const random = new Random(`${seed}/fault/${index}`);
      const seat = random.below(WORKERS);
      let label: string = name;
      const note = (text: string): void => {
        label = `${label} ${text}`.trim();
        this.stage = `fault ${index + 1}/${faults}, ${label}`;
      };
      note('');
      const scene: Scene = {
        servers: this.servers,
        clusters: this.clusters,
        sessionTimeoutMs: this.options.sessionTimeoutMs,
        random,
        note,
        seatIn: () => seat,
        flowing: (cluster, options) => this.flowing(cluster, options),
        startSnapshot: (kind) => this.startSnapshot(kind),
      };
      for (const table of this.liveTables) table.resume();
      await FAULTS[name](scene);
      await this.check();
      this.passed.push(label);
      onProgress(`${new Date().toISOString()} ${this.stage}: ${((performance.now() - started) / 1000).toFixed(1)} s`);
    }
  }

  /** Once every connector runs again, the tables pause, and each topic and copy must become equal to its table. */
  private async check(): Promise<void> {
    await this.inEach(async (cluster) => {
      await Promise.all([cluster.settled(), this.flowing(cluster)]);
    });
    await Promise.all(this.liveTables.map((table) => table.pause()));
    await this.untilRight(this.clusters.flatMap(({ pipelines }) => pipelines));
  }

  private async untilRight(checks: readonly { name: string; violations(): Promise<string[]> }[]): Promise<void> {
    const isRight = async (): Promise<boolean> => {
      const found = await Promise.all(
        checks.map(async (check) => (await check.violations()).map((text) => `${check.name}: ${text}`)),
      );
      if (found.flat().length > 0) throw new Error(['', ...found.flat()].join('\n  '));
      return true;
    };
    await until(
      'the topics and copies to equal their tables',
      isRight,
      CHECK_INTERVAL_MS,
      this.stage === START ? undefined : this.options.patienceMs,
    );
  }

  private async flowing(
    cluster: Cluster,
    { only = cluster.pipelines, mayLag, timed }: FlowOptions = {},
  ): Promise<void> {
    await Promise.all(
      only.map(async (pipeline) => {
        let mark: number | undefined;
        const hasPassedMark = async (): Promise<boolean> => {
          mark ??= await (mayLag ? pipeline.newest() : pipeline.table.highest());
          return (await pipeline.newest()) > mark;
        };
        await until(`rows to flow through ${pipeline.name}`, hasPassedMark, FLOW_INTERVAL_MS);
        return performance.now();
      }),
    ).then((times) => {
      if (!timed) return;
      const byLabel = this.recoveries.get(cluster.mode) ?? new Map<string, number[]>();
      const last = Math.max(...cluster.logSources.map((source) => times[only.indexOf(source)] ?? 0));
      byLabel.set(timed.label, [...(byLabel.get(timed.label) ?? []), last - timed.since]);
      this.recoveries.set(cluster.mode, byLabel);
    });
  }

  private async startSnapshot(kind: SnapshotKind): Promise<void> {
    const source = this.clusters[0]?.snapshotSource;
    if (!source) return;
    if (kind === 'initial') {
      await source.table.pause();
      await this.untilRight(this.clusters.flatMap(({ snapshotSource, copySink }) => [snapshotSource, copySink]));
      await this.inEach((cluster) => cluster.replaceSnapshotSource());
      for (const table of this.liveTables) table.resume();
    } else {
      for (const { snapshotSource } of this.clusters) snapshotSource.replay.touched.clear();
      const data = JSON.stringify({ 'data-collections': [`public.${source.table.name}`], type: kind });
      await this.pool.query(`INSERT INTO ${source.signalTable} VALUES (gen_random_uuid(), 'execute-snapshot', $1)`, [
        data,
      ]);
    }
    // The stream alone does not touch this many keys in a few seconds.
    await until('the snapshots to begin', () =>
      this.clusters.every(({ snapshotSource }) => snapshotSource.replay.touched.size >= 100),
    );
  }

  /** Looks again at the connectors that were replaced, and compares each sink with what its topic holds in the end. */
  private async finish(): Promise<void> {
    this.stage = 'the end';
    const logs = this.clusters.map(({ insertSink }) => ({ insertSink, log: new History() }));
    await this.read(
      logs.map(({ insertSink, log }) => [insertSink.source.topic, ({ value }) => log.add(JSON.parse(value).n, 0)]),
    );
    // After an unclean election, only rows that are written later show that the second reader has got to the end.
    for (const table of this.liveTables) table.resume();
    await this.check();
    const finalLogs = logs.map(({ insertSink, log }) => ({
      name: insertSink.name,
      violations: async () =>
        log.newest < insertSink.source.history.newest ? ['its topic is still being read'] : insertSink.violations(log),
    }));
    const earlier = this.clusters.flatMap(({ usedSnapshotSources, copySink }) =>
      usedSnapshotSources.flatMap((source) => [
        source,
        { name: copySink.name, violations: () => copySink.violations(source.table) },
      ]),
    );
    await this.untilRight([...finalLogs, ...earlier]);
    const sizes = this.clusters.flatMap(({ logSources }) => logSources.map(({ history }) => history.counts.size));
    const [shortfall] = tooFewRows(Math.min(...sizes), this.passed.length);
    if (shortfall) throw new Error(shortfall);
  }

  private async read(listeners: [SourcePipeline['topic'], (record: ReadRecord) => void][]): Promise<void> {
    this.readers.push(await startReader(this.servers.kafka.directBootstrap, new Map(listeners)));
  }

  private async inEach(work: (cluster: Cluster) => Promise<void>): Promise<void> {
    await Promise.all(this.clusters.map(work));
  }

  private async stop(): Promise<void> {
    this.servers.network.heal();
    await Promise.all([
      ...this.readers.map((reader) => reader.kill()),
      ...this.liveTables.map((table) => table.pause()),
      ...this.clusters.map((cluster) => cluster.stop()),
    ]);
    await this.pool.end();
  }
}
