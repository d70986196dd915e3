import { setTimeout as delay } from 'node:timers/promises';
import pg from 'pg';
import type { Random } from './random.js';

const KEYS = 16;
/** Each transaction is committed again in Kafka, on three replicas. More would starve a two-core machine. */
const INTERVAL_MS = 150;
const LARGE_ONE_IN = 25;

/** Writes numbered rows to a table without pause: small transactions, with a large one or a COPY now and then. */
export class Writer {
  /** The highest number that is known to be committed. */
  written = 0;
  private stopped = false;
  private running: Promise<void> = Promise.resolve();

  constructor(
    private readonly pool: pg.Pool,
    readonly table: string,
    private readonly random: Random,
  ) {}

  async createTable(): Promise<void> {
    await this.pool.query(
      `CREATE TABLE ${this.table} (n int PRIMARY KEY, k int NOT NULL DEFAULT floor(random() * ${KEYS}));
       ALTER TABLE ${this.table} REPLICA IDENTITY FULL;
       CREATE PUBLICATION ${this.table} FOR TABLE ${this.table}`,
    );
  }

  start(): void {
    this.running = this.run();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.running;
  }

  async highest(): Promise<number> {
    const { rows } = await this.pool.query<{ n: number }>(`SELECT coalesce(max(n), 0) AS n FROM ${this.table}`);
    return rows[0]?.n ?? 0;
  }

  /** Stops, and writes a last row for each key. Returns the number of the first of them. */
  async close(): Promise<number> {
    await this.stop();
    const first = (await this.highest()) + 1;
    await this.pool.query(`INSERT INTO ${this.table} SELECT ${first} + k, k FROM generate_series(0, ${KEYS - 1}) k`);
    this.written = first + KEYS - 1;
    return first;
  }

  private async run(): Promise<void> {
    while (!this.stopped) {
      await this.write().catch(async () => {
        // Postgres is stopped on purpose, and only the table knows whether the write went through.
        this.written = await this.highest().catch(() => this.written);
      });
      await delay(INTERVAL_MS);
    }
  }

  private async write(): Promise<void> {
    const isLarge = this.random.below(LARGE_ONE_IN) === 0;
    const [first, last] = [this.written + 1, this.written + 1 + this.random.below(isLarge ? 1500 : 30)];
    await this.pool.query(
      isLarge && this.random.below(2) === 0
        ? `COPY ${this.table} (n) FROM PROGRAM 'seq ${first} ${last}'`
        : `INSERT INTO ${this.table} (n) SELECT generate_series(${first}, ${last})`,
    );
    this.written = last;
  }
}

export function openPool(url: string): pg.Pool {
  return new pg.Pool({ connectionString: url }).on('error', () => {});
}
