import { setTimeout as delay } from 'node:timers/promises';
import pg from 'pg';
import type { Random } from './random.js';

/** Each transaction is committed again in Kafka, on three replicas. More would starve a two-core machine. */
const INTERVAL_MS = 300;
/** The interval doubles over this time, so that a slow recovery is not slowed further by its backlog. */
const SLOWING_MS = 8000;
const MAX_SLOWING = 4;
const LARGE_ONE_IN = 40;

/** A table that is written to until it is paused. Every write has a higher number `n` than all before it. */
export abstract class Table {
  private pausing: AbortController | null = null;
  private running: Promise<void> = Promise.resolve();

  constructor(
    protected readonly pool: pg.Pool,
    readonly name: string,
    protected readonly random: Random,
  ) {}

  abstract create(): Promise<void>;

  protected abstract write(): Promise<void>;

  resume(): void {
    if (this.pausing) return;
    this.pausing = new AbortController();
    this.running = this.run(this.pausing.signal);
  }

  async pause(): Promise<void> {
    this.pausing?.abort();
    this.pausing = null;
    await this.running;
  }

  async highest(): Promise<number> {
    const { rows } = await this.pool.query<{ n: number }>(`SELECT coalesce(max(n), 0) AS n FROM ${this.name}`);
    return rows[0]?.n ?? 0;
  }

  private async run(signal: AbortSignal): Promise<void> {
    for (const began = performance.now(); !signal.aborted; ) {
      // Postgres is stopped on purpose.
      await this.write().catch(() => {});
      const slowing = Math.min(1 + (performance.now() - began) / SLOWING_MS, MAX_SLOWING);
      await delay(INTERVAL_MS * slowing, undefined, { signal }).catch(() => {});
    }
  }
}

const BURST_ROWS = 800;
const KEYS_AT_ONCE = 16;
const ROWS_PER_KEY = 8;

/** A key gets a few rows within seconds and then no more, so that nothing covers up a stale last value. */
export const keyOf = (row: number): number =>
  Math.floor(row / (KEYS_AT_ONCE * ROWS_PER_KEY)) * KEYS_AT_ONCE + (row % KEYS_AT_ONCE);

/** Gets rows that are numbered without a gap: in small transactions, with a large one or a COPY now and then. */
export class NumberedTable extends Table {
  private isBurstDue = false;

  /** Makes the next transaction a large one. */
  burst(): void {
    this.isBurstDue = true;
  }

  async create(): Promise<void> {
    await this.pool.query(
      `CREATE TABLE ${this.name} (n int PRIMARY KEY, k int NOT NULL);
       ALTER TABLE ${this.name} REPLICA IDENTITY FULL;
       CREATE PUBLICATION ${this.name} FOR TABLE ${this.name}`,
    );
  }

  protected async write(): Promise<void> {
    const isLarge = this.random.below(LARGE_ONE_IN) === 0;
    const length = this.isBurstDue ? BURST_ROWS : 1 + this.random.below(isLarge ? 1200 : 20);
    this.isBurstDue = false;
    const first = (await this.highest()) + 1;
    const rows = Array.from({ length }, (_, index) => `${first + index},${keyOf(first + index)}`);
    await this.pool.query(
      isLarge && this.random.below(2) === 0
        ? `COPY ${this.name} FROM PROGRAM 'printf "%s\\n" ${rows.join(' ')}' (FORMAT csv)`
        : `INSERT INTO ${this.name} VALUES (${rows.join('),(')})`,
    );
  }
}

/** With their padding, these rows take a snapshot several batches. */
const CHANGING_KEYS = 1200;

/** Starts full, and has its rows updated, deleted and inserted again. */
export class ChangingTable extends Table {
  private version = 0;

  constructor(
    pool: pg.Pool,
    name: string,
    random: Random,
    private readonly deletes: boolean,
  ) {
    super(pool, name, random);
  }

  async create(): Promise<void> {
    await this.pool.query(
      `CREATE TABLE ${this.name} (
         k int PRIMARY KEY, n int NOT NULL, at timestamp NOT NULL DEFAULT clock_timestamp(),
         padding text NOT NULL DEFAULT repeat('x', ${this.deletes ? 400 : 0}));
       CREATE INDEX ON ${this.name} (at, k);
       INSERT INTO ${this.name} SELECT k, 0 FROM generate_series(1, ${CHANGING_KEYS}) k`,
    );
  }

  /** The value `n` of each key, in this table or in a copy of it. */
  async values(table = this.name): Promise<Map<number, number>> {
    const { rows } = await this.pool.query<[number, number]>({ text: `SELECT k, n FROM ${table}`, rowMode: 'array' });
    return new Map(rows);
  }

  protected async write(): Promise<void> {
    const { name, random } = this;
    // Half of the changes go to a few keys, so that a key often changes on both sides of a fault.
    const key = (): number => 1 + random.below(random.percent(50) ? 30 : CHANGING_KEYS);
    const upsert = (): string =>
      `INSERT INTO ${name} VALUES (${key()}, ${++this.version}) ON CONFLICT (k) DO UPDATE SET n = excluded.n, at = excluded.at`;
    const deletion = this.deletes && random.percent(50) ? [`DELETE FROM ${name} WHERE k = ${key()}`] : [];
    await this.pool.query([...deletion, ...Array.from({ length: 1 + random.below(5) }, upsert)].join(';'));
  }
}

export function openPool(url: string): pg.Pool {
  const pool = new pg.Pool({ connectionString: url }).on('error', () => {});
  return pool.on('connect', (client) => client.on('error', () => {}));
}
