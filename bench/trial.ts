import type pg from 'pg';
import {
  type ConnectorConfig,
  createConnector,
  deleteConnector,
  postgresSource,
  throwIfFailed,
} from '../scripts/stack/connectors.js';
import type { Postgres, Worker } from '../scripts/stack/index.js';
import { sleep } from '../src/api/index.js';
import { type Contender, DEBEZIUM } from './contenders.js';
import { copySlot, type Dataset } from './datasets.js';
import { type Pace, type Sighting, steadyPace, wholePace } from './pace.js';
import type { Topics } from './topics.js';
import { cpuMicros, processesOf, sumOver } from './usage.js';
import type { Scenario } from './workload.js';

export const POLL_MS = 20;
const STATUS_EVERY_MS = 2000;
const STALL_MS = 60_000;

export interface Rig {
  readonly postgres: Postgres;
  readonly database: pg.Client;
  readonly topics: Topics;
  readonly signal: AbortSignal;
}

export interface Measurement extends Pace {
  /** From the POST to the last record. */
  readonly totalSeconds: number;
}

export interface TrialPlan {
  /** Of its connector, slot and topic prefix. */
  readonly name: string;
  readonly contender: Contender;
  readonly scenario: Scenario;
  readonly dataset: Dataset;
  readonly registryUrl?: string;
}

/** One run of one scenario, with a connector, a slot and a topic of its own. */
export class Trial {
  private readonly topic: string;
  private readonly config: ConnectorConfig;

  constructor(
    private readonly rig: Rig,
    private readonly worker: Worker,
    private readonly plan: TrialPlan,
  ) {
    const { name, contender, scenario, dataset, registryUrl } = plan;
    const connectorOf = scenario.java === 'connector' ? DEBEZIUM : contender;
    this.topic = `${name}.${dataset.table}`;
    this.config = {
      ...postgresSource(rig.postgres),
      'topic.prefix': name,
      'slot.name': name,
      'publication.name': dataset.publication,
      'publication.autocreate.mode': 'disabled',
      'table.include.list': dataset.table,
      ...(dataset.slot ? { 'snapshot.mode': 'no_data' } : connectorOf.sortedSnapshot(dataset.table)),
      ...(scenario.avro && registryUrl && contender.avro(registryUrl)),
      ...(scenario.exactlyOnce && { 'exactly.once.support': 'required' }),
      ...scenario.settings,
    };
  }

  /** If it throws, the connector may still be running. */
  async run(): Promise<Measurement> {
    const { topics, database, signal } = this.rig;
    const { name, scenario, dataset } = this.plan;
    await topics.create(this.topic, signal, scenario.partitions);
    if (dataset.slot) await copySlot(database, dataset.slot, name);
    const measurement = await this.measure();
    // Markers take offsets too, so the last transaction may be yet to come.
    if (scenario.exactlyOnce) await this.until('the last commit', async () => (await this.records()) >= dataset.rows);
    await this.stopConnector();
    const written = await this.records();
    if (written !== dataset.rows) throw new Error(`${name} wrote ${written} records for ${dataset.rows} rows.`);
    await topics.delete(this.topic);
    await database.query('SELECT pg_drop_replication_slot($1)', [name]);
    return measurement;
  }

  private records(): Promise<number> {
    const { topics } = this.rig;
    return this.plan.scenario.exactlyOnce ? topics.countCommitted(this.topic) : topics.count(this.topic);
  }

  private async measure(): Promise<Measurement> {
    const { rows } = this.plan.dataset;
    let processes = processesOf(this.worker.pid);
    const sight = (rows: number): Sighting => ({
      atMs: performance.now(),
      rows,
      cpuMicros: sumOver(processes, cpuMicros),
    });
    const posted = sight(0);
    const sightings = [posted];
    let arrived = 0;
    const allArrived = async (): Promise<boolean> => {
      arrived = await this.rig.topics.count(this.topic);
      sightings.push(sight(arrived));
      return arrived >= rows;
    };
    await createConnector(this.worker.url, this.plan.name, this.config);
    // Validation has started the Java host, if one is needed.
    processes = processesOf(this.worker.pid);
    await this.until(`${rows} records`, allArrived, () => arrived);
    const pace = this.plan.scenario.isTimedWhole ? wholePace(sightings) : steadyPace(sightings, rows);
    return { ...pace, totalSeconds: (performance.now() - posted.atMs) / 1000 };
  }

  private async stopConnector(): Promise<void> {
    await deleteConnector(this.worker.url, this.plan.name);
    const sessions = `SELECT FROM pg_stat_activity
      WHERE backend_type IN ('client backend', 'walsender') AND pid <> pg_backend_pid()`;
    await this.until(
      'the connector to disconnect',
      async () => (await this.rig.database.query(sessions)).rowCount === 0,
    );
  }

  /** Gives up when the connector fails, or when `progress` has stood still for too long. */
  private async until(what: string, holds: () => Promise<boolean>, progress = (): number => 0): Promise<void> {
    const { name } = this.plan;
    let latest = { progress: progress(), at: performance.now() };
    let statusDue = latest.at + STATUS_EVERY_MS;
    while (!(await holds())) {
      const now = performance.now();
      if (progress() !== latest.progress) {
        latest = { progress: progress(), at: now };
        statusDue = now + STATUS_EVERY_MS;
      } else if (now > latest.at + STALL_MS) {
        throw new Error(`${name} stood still for ${STALL_MS / 1000} s, waiting for ${what} (at ${progress()}).`);
      } else if (now > statusDue) {
        await throwIfFailed(this.worker.url, name);
        statusDue = now + STATUS_EVERY_MS;
      }
      await sleep(POLL_MS, this.rig.signal);
    }
  }
}
