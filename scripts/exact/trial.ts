import { randomBytes } from 'node:crypto';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type { Admin } from 'kafkajs';
import pg from 'pg';
import { messageOf } from '../../src/api/index.js';
import { postgresSource } from '../stack/connectors.js';
import type { Postgres } from '../stack/index.js';
import { compare } from './compare.js';
import { Database } from './database.js';
import { Deployment } from './deployment.js';
import { encodingOf } from './encodings.js';
import { type ExpectedTable, expectedTables } from './expected.js';
import { addToList, type Config } from './lists.js';
import { remediesIn } from './remedies.js';
import { replay } from './replay.js';
import type { Interruption, Scenario, SinkAction, Step } from './scenario.js';
import { USER_PUBLICATION } from './schema.js';
import { findSecret } from './secrets.js';
import { FENCE_TABLE } from './setup.js';
import { SnapshotGate } from './snapshot-gate.js';
import { TopicReader } from './topic-reader.js';
import type { Statement } from './writes.js';

const POLL_MS = 150;
const SNAPSHOT_START_MS = 20_000;
const OFFSET_STORE_MS = 1500;
const MAX_PATIENCE_ROUNDS = 4;
const MAX_REFUSALS = 10;
/** No such table, no such column, and already there: the workload has gone on since the task failed. */
const OUTDATED_REMEDY_CODES = ['42P01', '42703', '42710'];

export interface TrialOptions {
  readonly postgres: Postgres;
  readonly kafka: string;
  readonly admin: Admin;
  /** How long a replay may differ from the tables. */
  readonly patienceMs: number;
  /** Gets a folder for each seed that fails. */
  readonly logFolder: string;
  readonly checkout?: string;
  /** Added to the connector's config. */
  readonly settings?: Config;
  readonly sendsSchemas?: boolean;
}

type FailureKind = 'silent difference' | 'leak' | 'application failed' | 'no usable remedy' | 'error';

export class Failure extends Error {
  constructor(
    readonly kind: FailureKind,
    message: string,
  ) {
    super(message);
  }
}

interface Interrupted {
  readonly how: Interruption;
  readonly inSnapshot: boolean;
  readonly ofSink?: boolean;
}

export interface TrialResult {
  readonly failure?: { readonly kind: FailureKind; readonly message: string };
  /** The causes of the refusals whose remedies were applied. */
  readonly refusals: readonly string[];
  readonly interruptions: readonly Interrupted[];
  readonly config: Config;
  /** The SQL that ran, with the other events as comments. */
  readonly history: readonly string[];
  readonly folder: string;
}

/** Runs one scenario against a real worker, and compares a replay of its topics with the tables. */
export class Trial {
  protected readonly name: string;
  protected readonly folder: string;
  private readonly config: Config;
  private readonly gate: SnapshotGate;
  private readonly reader: TopicReader;
  private readonly deployment: Deployment;
  protected readonly history: string[] = [];
  protected readonly refusals: string[] = [];
  protected readonly interruptions: Interrupted[] = [];
  protected readonly encodingOf = encodingOf;
  private sourceRefusals = 0;
  private leak: Failure | undefined;

  constructor(
    private readonly scenario: Scenario,
    protected readonly options: TrialOptions,
  ) {
    const { seed, features } = scenario;
    const name = `exact${seed}x${randomBytes(4).toString('hex')}`;
    this.name = name;
    this.folder = join(options.logFolder, name);
    this.config = {
      ...postgresSource(options.postgres),
      ...((features.has('owner') || features.has('row-security')) && { 'database.user': name }),
      'database.dbname': name,
      'topic.prefix': name,
      'slot.name': name,
      ...scenario.config,
      ...options.settings,
    };
    this.gate = new SnapshotGate(options.postgres.port);
    this.reader = new TopicReader(options.kafka);
    this.deployment = new Deployment({
      name,
      kafka: options.kafka,
      checkout: options.checkout,
      folder: this.folder,
      isDistributed: features.has('exactly-once'),
      properties: {
        'key.converter.schemas.enable': options.sendsSchemas === true,
        'value.converter.schemas.enable': options.sendsSchemas === true,
        ...(features.has('exactly-once') && { 'exactly.once.source.support': 'enabled' }),
      },
      onReply: (path, text) => this.scan(`The reply to ${path}`, text),
    });
  }

  async run(): Promise<TrialResult> {
    const { scenario, options, folder, history } = this;
    await mkdir(folder);
    const database = await Database.create(options.postgres, scenario.version, this.name);
    this.config['database.port'] = `${await this.gate.listen()}`;
    let failure: Failure | undefined;
    try {
      for (const sql of scenario.setup) await this.execute(database, { sql });
      await this.prepare?.();
      for (const step of scenario.steps) await this.take(database, step);
    } catch (error) {
      failure = error instanceof Failure ? error : new Failure('error', messageOf(error));
    }
    await this.deployment.end();
    const logs = { 'worker.log': this.deployment.log(), ...(await this.finish?.()) };
    this.gate.close();
    this.scan("The worker's log", this.deployment.log());
    await Promise.all([this.scanAndDeleteTopics(), database.drop()]);
    failure = this.leak ?? failure;
    if (failure) {
      for (const [name, text] of Object.entries(logs)) await writeFile(join(folder, name), text);
      await writeFile(join(folder, 'history.sql'), `${history.join('\n')}\n`);
    } else await rm(folder, { recursive: true });
    return {
      failure,
      refusals: this.refusals,
      interruptions: this.interruptions,
      config: this.config,
      history,
      folder,
    };
  }

  /** For a trial that goes on beyond the topics. It is called once the source's tables exist. */
  protected prepare?(): Promise<void>;
  protected actOnSink?(action: SinkAction): Promise<void>;
  /** Gives further logs, by file name. */
  protected finish?(): Promise<Readonly<Record<string, string>>>;

  private async take(database: Database, step: Step): Promise<void> {
    switch (step.kind) {
      case 'sql':
        return this.execute(database, step.statement);
      case 'wait':
        return delay(step.ms);
      case 'start':
        return step.holdAfterRows ? this.startAndHold(database, step.holdAfterRows) : this.start(database);
      case 'interrupt':
        return this.interrupt(database, step.how);
      case 'sink':
        return this.actOnSink?.(step.action);
      case 'list':
        this.history.push(`-- Add ${step.entry} to table.include.list`);
        addToList(this.config, 'table.include.list', step.entry);
        return this.start(database);
      case 'compare':
        this.gate.open();
        this.history.push('-- Compare');
        // The second fence shows that nothing was still on its way when the replay first matched.
        await this.converge(database);
        return this.converge(database);
    }
  }

  private async execute(database: Database, statement: Statement): Promise<void> {
    const { sql, input } = statement;
    this.history.push(input === undefined ? `${sql};` : `${sql};\n${input}\\.`);
    const done = database.run(statement).then(
      () => true,
      (error) => Promise.reject(new Failure('application failed', `The last statement failed: ${messageOf(error)}`)),
    );
    // A snapshot that is held up would never give up the locks that DDL waits for.
    while (!(await Promise.race([done, delay(POLL_MS, false)]))) {
      if (this.gate.isHolding && (await database.hasLockWait())) this.gate.open();
    }
  }

  private async start(database: Database): Promise<void> {
    this.history.push('-- Start');
    const refusal = await this.deployment.start(this.config);
    if (refusal !== undefined) await this.remedy(database, refusal);
  }

  private async startAndHold(database: Database, rows: number): Promise<void> {
    this.gate.holdAfter(rows);
    await this.start(database);
    const offsets = await this.deployment.offsets();
    await pollFor(SNAPSHOT_START_MS, async () => {
      await this.healFailure(database);
      return this.gate.isHolding || (await this.deployment.report())?.phase === 'streaming';
    });
    if (!this.gate.isHolding) return this.gate.open();
    this.history.push(`-- The snapshot is held up after ${rows} rows`);
    // Without a stored position, the next attempt would have nothing to resume from.
    await pollFor(OFFSET_STORE_MS, async () => !['[]', offsets].includes(await this.deployment.offsets()));
    await this.deployment.report();
  }

  private async interrupt(database: Database, how: Interruption): Promise<void> {
    await this.healFailure(database);
    const inSnapshot = this.gate.isHolding;
    this.interruptions.push({ how, inSnapshot });
    this.history.push(`-- ${how}${inSnapshot ? ' inside the snapshot' : ''}`);
    await this.deployment.interrupt(how);
    this.gate.open();
  }

  /** Returns whether the connector had failed. */
  protected async healFailure(database: Database): Promise<boolean> {
    const trace = await this.deployment.failure();
    if (trace === undefined) return false;
    // Stopping clears the status, so the old trace is not taken for a new failure.
    await this.deployment.interrupt('stop');
    await this.remedy(database, trace);
    return true;
  }

  private async remedy(database: Database, refusal: string): Promise<void> {
    const remedies = remediesIn(refusal);
    if (remedies.length === 0) throw new Failure('no usable remedy', refusal);
    if (this.sourceRefusals >= MAX_REFUSALS) throw new Failure('no usable remedy', `Refused again: ${refusal}`);
    for (const { problem, cause, apply } of remedies) {
      this.history.push(`-- Refused: ${problem}`);
      this.refusals.push(cause);
      this.sourceRefusals++;
      try {
        await apply(this.config, (sql) => database.run({ sql, superuser: true }));
      } catch (error) {
        if (error instanceof pg.DatabaseError && OUTDATED_REMEDY_CODES.includes(error.code ?? '')) continue;
        throw new Failure('no usable remedy', `${problem}\nApplying it failed: ${messageOf(error)}`);
      }
    }
    await this.start(database);
  }

  /** Writes a fence, and waits until the replay of every table is right, the fence's included. */
  private async converge(database: Database): Promise<void> {
    await database.run({ sql: `INSERT INTO ${FENCE_TABLE} DEFAULT VALUES` });
    const publication = this.config['publication.name'] === USER_PUBLICATION ? USER_PUBLICATION : undefined;
    const tables = await expectedTables(database.superuser, this.config, publication, this.encodingOf);
    let differences: string[] = [];
    let healed = false;
    // On a busy machine, work that is slow but advancing must not pass for a difference.
    for (let round = 0, earlier = ''; round < MAX_PATIENCE_ROUNDS; round++) {
      await pollFor(this.options.patienceMs, async () => {
        healed = await this.healFailure(database);
        if (!healed) differences = await this.differencesFrom(tables);
        earlier ||= differences.join();
        return healed || differences.length === 0;
      });
      if (healed || differences.length === 0 || differences.join() === earlier) break;
      earlier = differences.join();
    }
    if (healed) return this.converge(database);
    if (differences.length > 0) throw new Failure('silent difference', differences.join('\n'));
    await this.deployment.offsets();
  }

  private async differencesFrom(tables: readonly ExpectedTable[]): Promise<string[]> {
    const report = await this.deployment.report();
    const topicOf = ({ name }: ExpectedTable): string =>
      report?.tables?.find(({ table }) => table === name)?.topic ?? `${this.name}.${name.replace(/[^\w.-]/g, '_')}`;
    const differences = await this.compareTables(tables, topicOf);
    if (!report) differences.push('The task has no report.');
    if (report?.pendingTables?.length) differences.push(`Still to be sent: ${report.pendingTables.join(', ')}`);
    return differences;
  }

  protected async compareTables(
    tables: readonly ExpectedTable[],
    topicOf: (table: ExpectedTable) => string,
  ): Promise<string[]> {
    await this.reader.catchUp(tables.map(topicOf));
    return tables.flatMap((table) => {
      const topic = topicOf(table);
      const first = tables.find((other) => topicOf(other) === topic);
      if (first !== table) return [`${first?.name} and ${table.name} share the topic ${topic}`];
      return compare(table, replay(this.reader.partitionsOf(topic)));
    });
  }

  private scan(place: string, text: string): void {
    const secret = findSecret(text);
    if (secret) this.leak ??= new Failure('leak', `${place} has a secret: ${secret}`);
  }

  /** The worker's own topics count too, as do aborted records, which a consumer may choose to read. */
  private async scanAndDeleteTopics(): Promise<void> {
    const { admin } = this.options;
    const topics = (await admin.listTopics()).filter((topic) => topic.includes(this.name));
    if (topics.length === 0) return;
    await this.reader.catchUp(topics);
    for (const topic of topics) {
      for (const { key, value, headers } of this.reader.partitionsOf(topic).flat()) {
        this.scan(`The topic ${topic}`, [key, value, ...headers].join(' '));
      }
    }
    await admin.deleteTopics({ topics, timeout: 30_000 });
  }
}

/** Ends when the condition holds or the time is up. */
async function pollFor(ms: number, holds: () => Promise<boolean>): Promise<void> {
  const started = performance.now();
  while (!(await holds())) {
    const waited = performance.now() - started;
    if (waited > ms) return;
    await delay(Math.min(1000, POLL_MS + waited / 10));
  }
}
