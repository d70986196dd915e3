import { BareConsumer } from '../scale/bare-consumer.js';
import type { Trial } from '../scale/trial.js';

export const TABLE = 'events';
export const TABLE_COLUMNS = 'id bigint PRIMARY KEY, note text, written_at timestamptz';
const SILENCE_MS = 30_000;

/** Postgres keeps the pace by its own clock, so a slow consumer neither lowers the load nor hides a delay. */
const pacedWrites = (first: number, count: number, perSecond: number): string => `
  DO $$ DECLARE began timestamptz := clock_timestamp(); BEGIN
    FOR n IN 0 .. ${count - 1} LOOP
      PERFORM pg_sleep_until(began + n * interval '1 second' / ${perSecond});
      INSERT INTO ${TABLE} VALUES (${first} + n, md5(n::text), clock_timestamp());
      COMMIT;
    END LOOP;
  END $$`;

/** Times one-row transactions from just before their commit until a consumer has their record. */
export class LatencyProbe {
  private readonly consumer: BareConsumer;

  constructor(private readonly trial: Trial) {
    this.consumer = new BareConsumer(trial.rig.bootstrap, trial.topicOf(TABLE));
  }

  /** In milliseconds. A row's id is its record's offset, which the trial's exact count bears out. */
  async measure(count: number, perSecond: number): Promise<number[]> {
    const { database } = this.trial;
    const first = this.consumer.offset;
    this.trial.expect(TABLE, count);
    const [arrivals] = await Promise.all([this.arrivals(count), database.query(pacedWrites(first, count, perSecond))]);
    const { rows } = await database.query<{ ms: number }>(
      `SELECT extract(epoch FROM written_at)::float8 * 1000 AS ms FROM ${TABLE} WHERE id >= ${first} ORDER BY id`,
    );
    return rows.map(({ ms }, index) => (arrivals[index] as number) - ms);
  }

  close(): void {
    this.consumer.close();
  }

  private async arrivals(count: number): Promise<number[]> {
    const { consumer } = this;
    const first = consumer.offset;
    const times: number[] = [];
    const origin = wallClockOrigin();
    const began = origin + performance.now();
    while (times.length < count) {
      await consumer.fetch();
      const now = origin + performance.now();
      while (times.length < consumer.offset - first) times.push(now);
      if (now - (times.at(-1) ?? began) > SILENCE_MS) throw new Error(`Only ${times.length} of ${count} records came.`);
    }
    return times;
  }
}

/** What turns `performance.now()` into Postgres's time. `Date.now()` is exact only at the moment that it changes. */
function wallClockOrigin(): number {
  let origin = Number.NEGATIVE_INFINITY;
  for (const end = performance.now() + 3; performance.now() < end; ) {
    origin = Math.max(origin, Date.now() - performance.now());
  }
  return origin;
}
