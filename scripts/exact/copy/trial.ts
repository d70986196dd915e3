import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../../../src/api/index.js';
import { compare } from '../compare.js';
import type { Database } from '../database.js';
import { Deployment, type HeldTopic } from '../deployment.js';
import { ABSENT } from '../encodings.js';
import type { ExpectedTable } from '../expected.js';
import type { Config } from '../lists.js';
import { type Remedy, remediesIn, sqlRemedy } from '../remedies.js';
import type { SinkAction } from '../scenario.js';
import { Failure, Trial, type TrialOptions } from '../trial.js';
import type { CopiedTable, Destination, DestinationServer } from './destination.js';
import type { CopyScenario } from './scenario.js';
import { copyEncodingOf, maskText } from './values.js';

const MAX_REFUSALS = 40;
/** How long a worker that has been thawed gets to write what it still holds. */
const THAW_MS = 700;

/** These may end by themselves, so their SQL is run only once they have lasted. */
const PASSING_CODES = ['JDBC_ROW_WAITING', 'JDBC_SERVER_BUSY', 'JDBC_TABLE_LOCKED'];
const WAIT_MS = 4000;

const SINK_WORKER = {
  'key.converter.schemas.enable': true,
  'value.converter.schemas.enable': true,
  'consumer.heartbeat.interval.ms': 300,
  'consumer.metadata.max.age.ms': 400,
};

export interface CopyOptions {
  readonly server: DestinationServer;
  /** Added to the sink's config. */
  readonly sinkSettings?: Config;
}

const foldCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

const columnIn = (table: CopiedTable | null, name: string): string =>
  table?.columns.includes(name) ? name : foldCase(name);

/** Runs a scenario through the source and the JDBC sink, each in a worker of its own, and compares the two databases. */
export class CopyTrial extends Trial {
  protected override readonly encodingOf = copyEncodingOf;
  private readonly sink: Deployment;
  private readonly sinkConfig: Config = {};
  private destination: Destination | undefined;
  private isSinkRunning = false;
  private checksColumns = false;
  /** When each remedy's SQL was last run, and when each topic last got one. */
  private readonly mendedAt = new Map<string, number>();

  constructor(
    private readonly plan: CopyScenario,
    options: TrialOptions,
    private readonly copy: CopyOptions,
  ) {
    super(plan, { ...options, sendsSchemas: true });
    const losesWorker = plan.features.has('freezes') || plan.features.has('sink-kills');
    this.sink = new Deployment({
      name: `${this.name}-sink`,
      kafka: options.kafka,
      checkout: options.checkout,
      folder: this.folder,
      isDistributed: plan.features.has('freezes'),
      // A short session speeds a takeover up, but a busy machine could end it too.
      properties: { ...SINK_WORKER, 'consumer.session.timeout.ms': losesWorker ? 5000 : 30_000 },
      onReply: () => {},
    });
  }

  protected override async prepare(): Promise<void> {
    const { plan, name } = this;
    const dumpOf = plan.isDumped ? this.options.postgres : undefined;
    this.destination = await this.copy.server.create({ name, dumpOf, hasPlainRole: plan.features.has('plain-role') });
    Object.assign(this.sinkConfig, {
      'connector.class': 'io.debezium.connector.jdbc.JdbcSinkConnector',
      'topics.regex': `${name}\\..*`,
      ...this.destination.connection,
      ...plan.sinkConfig,
      ...this.copy.sinkSettings,
    });
    this.history.push(`-- The sink's config: ${JSON.stringify(this.sinkConfig)}`);
  }

  protected override async finish(): Promise<Readonly<Record<string, string>>> {
    await this.sink.end();
    await this.destination?.drop();
    return { 'sink.log': this.sink.log() };
  }

  protected override async actOnSink(action: SinkAction): Promise<void> {
    if (action === 'start' && this.isSinkRunning) return;
    this.history.push(`-- Sink: ${action}`);
    if (action === 'check columns') {
      this.checksColumns = true;
      return;
    }
    if (action === 'start') return this.startSink();
    if (action === 'thaw') return this.sink.thaw().then(() => delay(THAW_MS));
    this.interruptions.push({ how: action, inSnapshot: false, ofSink: true });
    this.isSinkRunning = false;
    return this.sink.interrupt(action);
  }

  private async startSink(): Promise<void> {
    const refusal = await this.sink.start(this.sinkConfig);
    this.isSinkRunning = refusal === undefined;
    if (refusal === undefined) return;
    await this.apply(refusal, remediesIn(refusal));
    await this.startSink();
  }

  protected override async healFailure(database: Database): Promise<boolean> {
    if (await super.healFailure(database)) return true;
    if (!this.isSinkRunning) return false;
    const trace = await this.sink.failure();
    if (trace !== undefined) return this.restartAfter(trace);
    const held = (await this.sink.reports())
      .flatMap((report) => report?.heldTopics ?? [])
      .find((hold) => this.needsPerson(hold));
    if (!held) return false;
    const refusal = `${held.topic} is held. ${held.code}: ${held.message}`;
    if (!held.sql) return this.restartAfter(refusal);
    // The sink must go on by itself after the SQL.
    const isOutdated = Date.parse(held.since) <= (this.mendedAt.get(held.topic) ?? 0);
    await this.apply(refusal, [sqlRemedy(refusal, held.sql)]).catch((error: unknown) => {
      if (!isOutdated) throw error;
    });
    for (const key of [held.topic, held.sql]) this.mendedAt.set(key, Date.now());
    return true;
  }

  /** A hold that has been seen to stays in the report until the sink's next try. */
  private needsPerson({ code, sql, since }: HeldTopic): boolean {
    if (sql && Date.parse(since) <= (this.mendedAt.get(sql) ?? 0)) return false;
    return !PASSING_CODES.includes(code) || (Boolean(sql) && Date.now() - Date.parse(since) > WAIT_MS);
  }

  private async restartAfter(refusal: string): Promise<true> {
    // Stopping clears the status and the reports, so that an old refusal is not taken for a new one.
    await this.sink.interrupt('stop');
    await this.apply(refusal, remediesIn(refusal));
    await this.startSink();
    return true;
  }

  private async apply(refusal: string, remedies: readonly Remedy[]): Promise<void> {
    if (remedies.length === 0) throw new Failure('no usable remedy', `The sink refused: ${refusal}`);
    if (this.refusals.length >= MAX_REFUSALS)
      throw new Failure('no usable remedy', `The sink refused again: ${refusal}`);
    for (const { problem, cause, apply } of remedies) {
      this.history.push(`-- The sink refused: ${problem}`);
      this.refusals.push(`Sink: ${cause}`);
      try {
        await apply(this.sinkConfig, (sql) => (this.destination as Destination).run(sql));
      } catch (error) {
        throw new Failure('no usable remedy', `${problem}\nApplying it failed: ${messageOf(error)}`);
      }
    }
  }

  /** As the manual names tables. One that is spelt exactly comes before one in lower case. */
  private async readCopy({ schema, table }: ExpectedTable, topic: string): Promise<CopiedTable | null> {
    const destination = this.destination as Destination;
    if (this.plan.isDumped) return destination.read({ schema, name: table });
    const name = topic.replaceAll('.', '_');
    return (await destination.read({ schema: null, name })) ?? destination.read({ schema: null, name: foldCase(name) });
  }

  protected override async compareTables(
    tables: readonly ExpectedTable[],
    topicOf: (table: ExpectedTable) => string,
  ): Promise<string[]> {
    const reports = await this.sink.reports();
    if (reports.length === 0 || reports.includes(undefined)) return ['A task of the sink has no report.'];
    const held = reports.flatMap((report) => report?.heldTopics ?? []);
    if (held.length > 0) return held.map(({ topic, message }) => `${topic} is held: ${message}`);
    // Records that are still to be written could spoil a copy that is equal now.
    const lag = reports.reduce((sum, report) => sum + (report?.lag?.records ?? 0), 0);
    if (lag > 0) return [`The sink is ${lag} records behind.`];
    const differences: string[] = [];
    for (const whole of tables) {
      const table = this.asSent(whole, topicOf(whole));
      const copied = await this.readCopy(table, topicOf(whole)).catch((error: unknown) => {
        // The sink may be altering the table.
        differences.push(`The copy of ${table.name} cannot be read: ${messageOf(error)}`);
        return null;
      });
      differences.push(...compare(table, this.rowsOf(table, copied), 'copy'));
      const known = whole.columns.map((column) => columnIn(copied, column.name));
      const leftOver = copied?.columns.filter((column) => !known.includes(column)) ?? [];
      if (this.checksColumns && table.rows.length > 0 && leftOver.length > 0) {
        differences.push(`${table.name}: only the copy has the columns ${leftOver.join(', ')}`);
      }
    }
    return differences;
  }

  /** A dump's column that gets no field has its default, and a remedy may have left a field out. */
  private asSent(table: ExpectedTable, topic: string): ExpectedTable {
    const excluded = this.sinkConfig['field.exclude.list']?.split(',') ?? [];
    const isSent = table.columns.map(
      ({ name, encoding }) =>
        !(this.plan.isDumped && encoding === ABSENT) &&
        !excluded.includes(name) &&
        !excluded.includes(`${topic}:${name}`),
    );
    const sent = <T>(cells: readonly T[]): T[] => cells.filter((_, index) => isSent[index]);
    // A mask is text, which a dump's binary column holds as its bytes.
    const columns = table.columns.map((column) =>
      column.isMasked ? { ...column, encoding: { ...column.encoding, fromRecord: maskText } } : column,
    );
    return { ...table, columns: sent(columns), rows: table.rows.map(sent) };
  }

  private rowsOf(table: ExpectedTable, copied: CopiedTable | null) {
    const places = table.columns.map(
      ({ name }) => [name, copied?.columns.indexOf(columnIn(copied, name)) ?? -1] as const,
    );
    return (copied?.rows ?? []).map((cells) => ({
      row: Object.fromEntries(places.map(([name, place]) => [name, cells[place] ?? null])),
      sign: 1 as const,
    }));
  }
}
