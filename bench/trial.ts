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
import type { Contender } from './contenders.js';
import type { Topics } from './topics.js';
import { cpuMicros } from './usage.js';
import { insertRows, PUBLICATION, type Scenario, tableOf, writeBacklog } from './workload.js';

export const POLL_MS = 20;
const STATUS_EVERY_MS = 2000;
const STALL_MS = 120_000;

export interface Rig {
  readonly postgres: Postgres;
  readonly database: pg.Client;
  readonly topics: Topics;
  readonly signal: AbortSignal;
}

export interface Measurement {
  /** From the first record at the broker to the last. */
  readonly rowsPerSecond: number;
  /** From the POST to the last record, like the CPU time. */
  readonly totalSeconds: number;
  readonly cpuMicrosPerRow: number;
}

/** One run of one scenario, with a connector, a slot and a topic of its own. */
export class Trial {
  private readonly table: string;
  private readonly topic: string;
  private readonly config: ConnectorConfig;

  constructor(
    private readonly rig: Rig,
    private readonly worker: Worker,
    contender: Contender,
    private readonly scenario: Scenario,
    private readonly name: string,
  ) {
    this.table = tableOf(scenario);
    this.topic = `${name}.${this.table}`;
    this.config = {
      ...postgresSource(rig.postgres),
      'topic.prefix': name,
      'slot.name': name,
      'publication.name': PUBLICATION,
      'publication.autocreate.mode': 'disabled',
      'table.include.list': this.table,
      ...(scenario.phase === 'snapshot' ? contender.sortedSnapshot(this.table) : {}),
      ...scenario.settings,
    };
  }

  async run(): Promise<Measurement> {
    const { topics, database } = this.rig;
    await topics.create(this.topic, this.rig.signal);
    if (this.scenario.phase === 'stream') await this.prepareBacklog();
    const before = await topics.count(this.topic);
    const measurement = await this.measure(before);
    await this.stopConnector();
    const written = (await topics.count(this.topic)) - before;
    if (written !== this.scenario.rows) {
      throw new Error(`${this.name} wrote ${written} records for ${this.scenario.rows} rows.`);
    }
    await topics.delete(this.topic);
    await database.query('SELECT pg_drop_replication_slot($1)', [this.name]);
    return measurement;
  }

  /** Streams one row first, so that the connector stops with a stored offset to resume from. */
  private async prepareBacklog(): Promise<void> {
    const { topics, database } = this.rig;
    await database.query(`TRUNCATE ${this.table}`);
    await createConnector(this.worker.url, this.name, this.config);
    await this.until('streaming to start', () => this.isStreaming());
    await insertRows(database, this.table, 0, 0);
    await this.until('the first change', async () => (await topics.count(this.topic)) > 0);
    await this.stopConnector();
    await writeBacklog(database, this.table, this.scenario.rows);
  }

  private async measure(before: number): Promise<Measurement> {
    const { rows } = this.scenario;
    const cpuBefore = cpuMicros(this.worker.pid);
    const posted = performance.now();
    let lastSeenEmpty = posted;
    let arrived = 0;
    const allArrived = async (): Promise<boolean> => {
      const asked = performance.now();
      arrived = (await this.rig.topics.count(this.topic)) - before;
      if (arrived === 0) lastSeenEmpty = asked;
      return arrived >= rows;
    };
    await Promise.all([
      createConnector(this.worker.url, this.name, this.config),
      this.until(`${rows} records`, allArrived, () => arrived),
    ]);
    const ended = performance.now();
    return {
      rowsPerSecond: (rows * 1000) / (ended - lastSeenEmpty),
      totalSeconds: (ended - posted) / 1000,
      cpuMicrosPerRow: (cpuMicros(this.worker.pid) - cpuBefore) / rows,
    };
  }

  private async stopConnector(): Promise<void> {
    await deleteConnector(this.worker.url, this.name);
    const sessions = `SELECT FROM pg_stat_activity
      WHERE backend_type IN ('client backend', 'walsender') AND pid <> pg_backend_pid()`;
    await this.until(
      'the connector to disconnect',
      async () => (await this.rig.database.query(sessions)).rowCount === 0,
    );
  }

  private async isStreaming(): Promise<boolean> {
    const senders = await this.rig.database.query("SELECT FROM pg_stat_replication WHERE state = 'streaming'");
    return senders.rowCount === 1;
  }

  /** Gives up when the connector fails, or when `progress` has stood still for too long. */
  private async until(what: string, holds: () => Promise<boolean>, progress = (): number => 0): Promise<void> {
    let latest = { progress: progress(), at: performance.now() };
    let statusDue = latest.at + STATUS_EVERY_MS;
    while (!(await holds())) {
      const now = performance.now();
      if (progress() !== latest.progress) {
        latest = { progress: progress(), at: now };
        statusDue = now + STATUS_EVERY_MS;
      } else if (now > latest.at + STALL_MS) {
        throw new Error(`${this.name} stood still for ${STALL_MS / 1000} s, waiting for ${what} (at ${progress()}).`);
      } else if (now > statusDue) {
        await throwIfFailed(this.worker.url, this.name);
        statusDue = now + STATUS_EVERY_MS;
      }
      await sleep(POLL_MS, this.rig.signal);
    }
  }
}
