import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { jdbcSource } from '#connectors/jdbc/source/connector.js';
import { json } from '../../converters/plugin.js';
import { eventually, recordingLog } from '../../support/servers.js';

const identity = (partition) => JSON.stringify(Object.entries(partition).sort());

export function validate(config, log = recordingLog()) {
  const context = { connectorName: 'test', log, signal: new AbortController().signal, storedOffset: async () => null };
  return jdbcSource('confluent').validate(config, context);
}

/** Runs a connector's tasks in this process. Every batch counts as delivered, and its offsets and state as stored. */
export class Poller {
  records = [];
  log = recordingLog();
  offsets = new Map();
  state = new Map();
  failure = null;
  /** Called after each batch, and waited for. */
  afterBatch = () => {};
  #running = null;
  #converter;

  constructor(t, config, { vendor = 'confluent', maxTasks = 1, converter = {}, keepsRecords = true } = {}) {
    this.keepsRecords = keepsRecords;
    this.config = config;
    this.connector = jdbcSource(vendor);
    this.maxTasks = maxTasks;
    this.#converter = json.create({ 'schemas.enable': 'false', ...converter }, 'value');
    t.after(() => this.stop());
  }

  static async start(...args) {
    return new Poller(...args).start();
  }

  async start() {
    const stopping = new AbortController();
    const context = {
      connectorName: 'test',
      log: this.log,
      signal: stopping.signal,
      retries: 0,
      storedOffset: async (partition) => this.offset(partition),
      storedState: async () => new Map([...this.state].map(([key, value]) => [key, value()])),
    };
    const configs = await this.connector.taskConfigs(this.config, this.maxTasks, context);
    const tasks = await Promise.all(
      configs.map((each, taskId) => this.connector.startTask(each, { ...context, taskId })),
    );
    this.#running = { stopping, tasks, loops: tasks.map((task, id) => this.#pump(task, id, stopping.signal)) };
    return this;
  }

  async stop() {
    const running = this.#running;
    this.#running = null;
    running?.stopping.abort(new Error('Stopped'));
    await Promise.all(running?.loops ?? []);
  }

  async restart(changes = {}) {
    await this.stop();
    this.config = { ...this.config, ...changes };
    return this.start();
  }

  /** Restarts after every `every` batches that have records, without waiting for a poll to end. */
  restartOften(every = 1) {
    let batches = 0;
    this.restarts = 0;
    this.afterBatch = ({ records }) => {
      if (records.length === 0 || ++batches % every !== 0 || !this.#running) return;
      this.restarts++;
      void this.restart();
    };
    return this;
  }

  offset(partition) {
    return this.offsets.get(identity(partition)) ?? null;
  }

  storeOffset(partition, offset) {
    this.offsets.set(identity(partition), offset);
  }

  reports() {
    return this.#running.tasks.map((task) => task.report());
  }

  /** The report on the first table. */
  table() {
    return this.reports()[0].tables[0];
  }

  column(name) {
    return this.records.map(({ value }) => value?.[name] ?? null);
  }

  async until(check) {
    const outcome = await eventually(async () => this.failure ?? (await check()), {
      timeoutMs: Number(process.env.JT ?? 30_000),
      intervalMs: 10,
    });
    if (this.failure) throw this.failure;
    return outcome;
  }

  /** Waits until each table has had a whole poll that began after this call. */
  async settle() {
    const asked = Date.now();
    await this.until(() => {
      const tables = this.reports().flatMap((report) => report.tables.filter(({ phase }) => phase));
      assert.ok(tables.length > 0);
      for (const { phase, lagMs } of tables) assert.ok(phase === 'polling' && Date.now() - lagMs > asked + 2);
    });
  }

  /** Waits until the look-back has been through all of the first table since this call. */
  async lookedBack() {
    const asked = new Date().toISOString();
    await this.until(() => assert.ok(this.table().lookBack.completeAsOf > asked));
  }

  /** Waits for that many records, and shows that a further poll sends no more. */
  async exactly(count) {
    await this.until(() => assert.ok(this.records.length >= count, `${this.records.length} of ${count} records`));
    if (this.config.mode !== 'bulk') await this.settle();
    assert.equal(this.records.length, count);
  }

  failed() {
    return eventually(() => this.failure?.message ?? assert.fail('The task has not failed'), { intervalMs: 10 });
  }

  async #pump(task, taskId, signal) {
    const encoders = new Map();
    const text = (schema, value) => {
      if (value === null) return null;
      if (!encoders.has(schema)) encoders.set(schema, this.#converter.encoder('topic', schema));
      return Buffer.from(encoders.get(schema)(value)).toString();
    };
    try {
      while (!signal.aborted) {
        const batch = await task.poll();
        for (const { topic, keySchema, key, valueSchema, value } of this.keepsRecords ? batch.records : []) {
          const json = text(valueSchema, value);
          const parsed = { key: JSON.parse(text(keySchema, key)), value: JSON.parse(json) };
          this.records.push({ topic, taskId, json, schema: valueSchema, struct: value, ...parsed });
        }
        for (const { key, value } of batch.state ?? []) value ? this.state.set(key, value) : this.state.delete(key);
        for (const { partition, offset } of batch.offsets) this.storeOffset(partition, offset);
        await this.afterBatch(batch);
        await nextTurn();
      }
    } catch (error) {
      if (!signal.aborted) this.failure = error;
    } finally {
      await task.stop();
    }
  }
}

export const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);
export const sorted = (numbers) => numbers.toSorted((one, other) => one - other);

export const BY_ID = { mode: 'incrementing' };
export const BY_TIME = { mode: 'timestamp', 'timestamp.column.name': 'updated' };
export const BY_BOTH = { mode: 'timestamp+incrementing', 'timestamp.column.name': 'updated' };
export const BY_XMIN = { mode: 'xmin' };

/** A database with `orders (id, amount, updated)`, and that many rows a second apart in January 2020. */
export async function ordersIn(engine, t, { rows = 0, digits = 6 } = {}) {
  const db = await engine.database(t);
  const { serial, stamp, series } = engine.sql;
  await db.query(`CREATE TABLE orders (id ${serial}, amount int, updated ${stamp(digits)} NOT NULL)`);
  await db.query('CREATE INDEX by_time ON orders (updated, id)');
  const step = engine.isPostgres ? "n * interval '1 second'" : 'INTERVAL n SECOND';
  await db.query(`INSERT INTO orders SELECT n, n, TIMESTAMP '2020-01-01 00:00:00' + ${step} FROM ${series(rows)}`);
  return { ...db, partition: { protocol: '1', table: db.qualified('orders') } };
}
