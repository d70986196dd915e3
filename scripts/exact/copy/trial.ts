import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../../../src/api/index.js';
import { compare } from '../compare.js';
import type { Database } from '../database.js';
import { Deployment } from '../deployment.js';
import type { ExpectedTable } from '../expected.js';
import type { Config } from '../lists.js';
import { type Remedy, remediesIn, sqlRemedy } from '../remedies.js';
import type { SinkAction } from '../scenario.js';
import { Failure, Trial, type TrialOptions } from '../trial.js';
import type { CopiedTable, Destination, DestinationServer, TableName } from './destination.js';
import type { CopyScenario } from './scenario.js';
import { copyEncodingOf } from './values.js';

const MAX_REFUSALS = 40;
/** How long a worker that has been thawed gets to write what it still holds. */
const THAW_MS = 700;

const SINK_WORKER = {
  'key.converter.schemas.enable': true,
  'value.converter.schemas.enable': true,
  'consumer.session.timeout.ms': 3000,
  'consumer.heartbeat.interval.ms': 300,
  'consumer.metadata.max.age.ms': 400,
};

export interface CopyOptions {
  readonly server: DestinationServer;
  /** Added to the sink's config. */
  readonly sinkSettings?: Config;
}

const foldCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

/** Runs a scenario through the source and the JDBC sink, each in a worker of its own, and compares the two databases. */
export class CopyTrial extends Trial {
  protected override readonly encodingOf = copyEncodingOf;
  private readonly sink: Deployment;
  private readonly sinkConfig: Config = {};
  private destination: Destination | undefined;
  private isSinkRunning = false;

  constructor(
    private readonly plan: CopyScenario,
    options: TrialOptions,
    private readonly copy: CopyOptions,
  ) {
    super(plan, { ...options, sendsSchemas: true });
    this.sink = new Deployment({
      name: `${this.name}-sink`,
      kafka: options.kafka,
      checkout: options.checkout,
      folder: this.folder,
      isDistributed: plan.features.has('freezes'),
      properties: SINK_WORKER,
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
    if (action === 'start') return this.startSink();
    if (action === 'thaw') return this.sink.thaw().then(() => delay(THAW_MS));
    this.interruptions.push({ how: action, inSnapshot: false, ofSink: true });
    this.isSinkRunning = false;
    return this.sink.interrupt(action);
  }

  private async startSink(): Promise<void> {
    const refusal = await this.sink.start(this.sinkConfig);
    if (refusal !== undefined) return this.mend([refusal], remediesIn(refusal));
    this.isSinkRunning = true;
  }

  protected override async healFailure(database: Database): Promise<boolean> {
    if (await super.healFailure(database)) return true;
    if (!this.isSinkRunning) return false;
    const trace = await this.sink.failure();
    const held = (await this.sink.reports()).flatMap((report) => report?.heldTopics ?? []);
    if (trace === undefined && held.length === 0) return false;
    const remedies = held.flatMap(({ code, message, sql }) =>
      sql ? [sqlRemedy(`${code}: ${message}`, sql)] : remediesIn(message),
    );
    // Stopping clears the status and the reports, so that an old refusal is not taken for a new one.
    await this.sink.interrupt('stop');
    const refusals = [
      trace ?? [],
      held.map(({ topic, code, message }) => `${topic} is held. ${code}: ${message}`),
    ].flat();
    await this.mend(refusals, [...remediesIn(trace ?? ''), ...remedies]);
    return true;
  }

  private async mend(refusals: readonly string[], remedies: readonly Remedy[]): Promise<void> {
    const refusal = `The sink refused: ${refusals.join('\n')}`;
    if (remedies.length === 0) throw new Failure('no usable remedy', refusal);
    if (this.refusals.length >= MAX_REFUSALS) throw new Failure('no usable remedy', `Again and again. ${refusal}`);
    // Several tasks may hold one topic.
    for (const { problem, cause, apply } of new Map(remedies.map((remedy) => [remedy.action, remedy])).values()) {
      this.history.push(`-- The sink refused: ${problem}`);
      this.refusals.push(`Sink: ${cause}`);
      try {
        await apply(this.sinkConfig, (sql) => (this.destination as Destination).run(sql));
      } catch (error) {
        throw new Failure('no usable remedy', `${problem}\nApplying it failed: ${messageOf(error)}`);
      }
    }
    await this.startSink();
  }

  /** As the manual names tables and columns. */
  private storedName(name: string): string {
    const keepsCase = this.plan.engine !== 'postgres' || this.sinkConfig['quote.identifiers'] === 'true';
    return keepsCase ? name : foldCase(name);
  }

  private tableFor({ schema, table }: ExpectedTable, topic: string): TableName {
    return this.plan.isDumped
      ? { schema, name: table }
      : { schema: null, name: this.storedName(topic.replaceAll('.', '_')) };
  }

  protected override async compareTables(
    tables: readonly ExpectedTable[],
    topicOf: (table: ExpectedTable) => string,
  ): Promise<string[]> {
    // Records that are still to be written could spoil a copy that is equal now.
    const reports = await this.sink.reports();
    const isBehind = reports.length === 0 || reports.some((report) => !report || Boolean(report.lag?.records));
    const differences = isBehind ? ['The sink is behind, or has no report.'] : [];
    for (const table of tables) {
      const name = this.tableFor(table, topicOf(table));
      const copied = await (this.destination as Destination).read(name).catch((error: unknown) => {
        // The sink may be altering the table.
        differences.push(`${name.name} cannot be read: ${messageOf(error)}`);
        return null;
      });
      differences.push(...compare(table, this.rowsOf(table, copied), 'copy'));
    }
    return differences;
  }

  private rowsOf(table: ExpectedTable, copied: CopiedTable | null) {
    const places = table.columns.map(
      ({ name }) => [name, copied?.columns.indexOf(this.storedName(name)) ?? -1] as const,
    );
    return (copied?.rows ?? []).map((cells) => ({
      row: Object.fromEntries(places.map(([name, place]) => [name, cells[place] ?? null])),
      sign: 1 as const,
    }));
  }
}
