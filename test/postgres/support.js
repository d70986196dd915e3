import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import pg from 'pg';
import { postgresConnector } from '#connectors/postgres/connector.js';
import { RetriableError, sleep } from '#src/api/index.js';
import { formatOffsetMap, parseOffset, partitionIdentity } from '#src/storage/offset-codec.js';
import { abortable, Condition, withTimeout } from '#src/support/waiting.js';
import { json, simpleHeader } from '../converters/plugin.js';
import { createDatabase, recordingLog, uniqueName } from '../support/servers.js';

const WAIT_MS = 30_000;

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const wrapUnsafe = (token) =>
  /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(+token) ? `{"$int":"${token}"}` : token;

/** Integers that a double would round become bigints. */
function parse(text) {
  return (
    text &&
    JSON.parse(text.replace(STRING_OR_NUMBER, wrapUnsafe), (_, value) => (value?.$int ? BigInt(value.$int) : value))
  );
}

function encoding(plugin, config, role) {
  const converter = plugin.create(config, role);
  const encoders = new Map();
  return (topic, schema, value) => {
    if (!encoders.has(schema)) encoders.set(schema, converter.encoder(topic, schema));
    const bytes = encoders.get(schema)(value);
    return bytes && Buffer.from(bytes).toString();
  };
}

function recordEncoding(converterConfig) {
  const encodeKey = encoding(json, converterConfig, 'key');
  const encodeValue = encoding(json, converterConfig, 'value');
  const encodeHeader = encoding(simpleHeader, {}, 'header');
  return ({ topic, partition, timestamp, keySchema, key, valueSchema, value, headers }) => {
    const keyText = encodeKey(topic, keySchema, key);
    const valueText = encodeValue(topic, valueSchema, value);
    const texts = headers.map((header) => [header.key, encodeHeader(topic, header.schema, header.value)]);
    const parsed = { key: parse(keyText), value: parse(valueText), headers: Object.fromEntries(texts) };
    return { topic, partition, timestamp, keyText, valueText, ...parsed };
  };
}

/** One connector, driven through the plugin API as a worker would, with arrays and maps in Kafka's place. */
class Source {
  /** `{ topic, partition, timestamp, key, value, keyText, valueText, headers }` of every run so far. */
  records = [];
  /** `{ records, offsets, offset, storeNow, endsTransaction, end }`, where `end` counts the records up to its last. */
  batches = [];
  log = recordingLog();
  /** What ended the latest run, if it failed. */
  error = null;
  /** The retriable errors after which the task was started again. */
  retried = [];
  /** When false, offsets are stored only on `storeNow`, by `store()` and at a clean stop. */
  autoStore = true;
  /** Awaited after each batch is taken and before its offsets are stored. It may call `pause()`. */
  onBatch = () => {};
  /** Members that are added to the task's context, or replace its own. */
  contextExtras = {};
  state = new Map();
  task = null;

  #stored = new Map();
  #unstored = [];
  #taken = 0;
  #paused = false;
  #changed = new Condition();
  #run = null;

  constructor(config, { converter = { 'schemas.enable': 'false' } } = {}) {
    this.config = config;
    this.encode = recordEncoding(converter);
  }

  get partition() {
    return { server: this.config['topic.prefix'] };
  }

  /** The stored offset, as it reads back from its JSON. */
  get offset() {
    return this.#read(this.partition);
  }

  set offset(offset) {
    this.#stored.set(partitionIdentity(this.partition), formatOffsetMap(offset));
  }

  /** Resolves once the task has started, and rejects if it cannot. `changes` stay in the config. */
  async start(changes = {}) {
    assert.equal(this.#run, null, 'the task is already running');
    this.config = { ...this.config, ...changes };
    this.error = null;
    const run = { stopping: new AbortController(), crashed: false };
    this.task = await postgresConnector.startTask(this.config, this.#context(run.stopping.signal));
    this.#run = run;
    run.ended = this.#supervise(run);
    return this;
  }

  /** A clean stop: every polled offset is stored first. */
  async stop() {
    const run = this.#run;
    run?.stopping.abort(new Error('The task is stopping'));
    await run?.ended;
  }

  /** Ends the task and forgets the offsets that were not stored. The records stay, as they would in Kafka. */
  crash() {
    if (this.#run) this.#run.crashed = true;
    return this.stop();
  }

  async restart(changes) {
    await this.stop();
    return this.start(changes);
  }

  /** With the task stopped, makes it as if `batch` had been the last to be stored and to reach Kafka. */
  rewindTo(batch) {
    this.batches.length = this.batches.indexOf(batch) + 1;
    this.records.length = batch.end;
    this.#taken = Math.min(this.#taken, batch.end);
    this.#stored.clear();
    this.state.clear();
    for (const each of this.batches) this.#write(each);
  }

  /** With the task stopped, makes it as if it had stopped cleanly after `batch`. */
  stopAfter(batch, task) {
    this.rewindTo(batch);
    this.#write({ offsets: task.markCleanStop(batch.offsets) });
  }

  /** No more polls are begun until `resume()`. */
  pause() {
    this.#paused = true;
  }

  resume() {
    this.#paused = false;
    this.#changed.notify();
  }

  /** Stores the offsets of all batches so far, and tells the task. */
  async store() {
    const batches = this.#unstored.splice(0);
    for (const batch of batches) this.#write(batch);
    const latest = new Map(batches.flatMap((b) => b.offsets).map((each) => [partitionIdentity(each.partition), each]));
    if (latest.size > 0) await this.task?.committed?.([...latest.values()]);
    this.#changed.notify();
  }

  /** Waits until `holds(source)` gives something, and returns it. Rejects if the task fails first. */
  async until(holds) {
    let result;
    const check = () => {
      result = holds(this);
      if (!result && this.error) throw this.error;
      return Boolean(result);
    };
    const timedOut = () => new Error(`Never true, with ${this.records.length} records: ${holds}`);
    await withTimeout(WAIT_MS, timedOut, (signal) => this.#changed.until(check, signal));
    return result;
  }

  /** The next `count` records that no `take` has returned. */
  async take(count) {
    await this.until(() => this.records.length >= this.#taken + count);
    this.#taken += count;
    return this.records.slice(this.#taken - count, this.#taken);
  }

  /** Takes records up to and including the first that `isLast` accepts. */
  async takeThrough(isLast) {
    return this.take(await this.until(() => this.records.slice(this.#taken).findIndex(isLast) + 1));
  }

  /** Takes the records of the batches up to the first whose offset has passed `lsn`. */
  async takeUpTo(lsn) {
    const { end } = await this.until(() => this.batches.find(({ offset }) => offset?.lsn_commit >= lsn));
    return this.take(end - this.#taken);
  }

  /** Waits for the task to fail for good, and returns the error. */
  failure() {
    return this.until(() => this.error);
  }

  /** The problems that a validation finds: those of single settings, or else the connector's own. */
  async validate(changes = {}) {
    const config = { ...this.config, ...changes };
    const problems = postgresConnector.settings.check(config);
    return problems.length > 0
      ? problems
      : postgresConnector.validate(config, this.#context(AbortSignal.timeout(WAIT_MS)));
  }

  #read(partition) {
    return parseOffset(this.#stored.get(partitionIdentity(partition)) ?? 'null');
  }

  #write({ offsets, state = [] }) {
    for (const { key, value } of state) {
      if (value) this.state.set(key, value());
      else this.state.delete(key);
    }
    for (const { partition, offset } of offsets)
      this.#stored.set(partitionIdentity(partition), formatOffsetMap(offset));
  }

  #context(signal, retries = 0) {
    return {
      connectorName: this.config.name,
      taskId: 0,
      retries,
      log: this.log,
      signal,
      storedOffset: async (partition) => this.#read(partition),
      storedState: async () => new Map(this.state),
      exactlyOnce: false,
      topicConfig: async () => ({}),
      ...this.contextExtras,
    };
  }

  async #supervise(run) {
    const { signal } = run.stopping;
    for (run.retries = 0; !signal.aborted; run.retries++) {
      try {
        this.task ??= await postgresConnector.startTask(this.config, this.#context(signal, run.retries));
        await this.#pump(run).finally(() => this.#release(run));
      } catch (error) {
        if (signal.aborted) break;
        if (!(error instanceof RetriableError)) {
          this.error = error;
          break;
        }
        this.retried.push(error);
        this.#changed.notify();
        await sleep(error.retryAfterMs, signal).catch(() => {});
      }
    }
    if (this.task) await this.#release(run);
    this.#run = null;
    this.#changed.notify();
  }

  async #pump(run) {
    const { signal } = run.stopping;
    for (;;) {
      await this.#changed.until(() => !this.#paused, signal);
      const polled = await abortable(this.task.poll(), signal);
      const records = polled.records.map(this.encode);
      if (records.length > 0) run.retries = 0;
      for (const record of records) this.records.push(record);
      const batch = { ...polled, records, offset: polled.offsets.at(-1)?.offset ?? null, end: this.records.length };
      this.batches.push(batch);
      this.#unstored.push(batch);
      await this.onBatch(batch);
      if (!run.crashed && (this.autoStore || batch.storeNow)) await this.store();
      this.#changed.notify();
      await nextTurn();
    }
  }

  async #release(run) {
    if (run.crashed) this.#unstored = [];
    await this.store();
    await this.task.stop();
    this.task = null;
  }
}

/**
 * A connector on the database `db`, not yet started, with a slot of its own and the topic prefix `test`. It is stopped
 * after the test `t`. `options.converter` is the JsonConverter's config, by default without schemas.
 */
export function createSource(t, db, config = {}, options = {}) {
  const name = uniqueName('source');
  const defaults = { name, ...db.config, 'topic.prefix': 'test', 'plugin.name': 'pgoutput', 'slot.name': name };
  const source = new Source({ ...defaults, ...config }, options);
  db.sources?.push(source);
  t.after(() => source.crash());
  return source;
}

/** A new database in which `sql` has run, and a connector on it. `options.url` names a private server. */
export async function setUp(t, sql, config, options = {}) {
  const sources = [];
  // Registered first, so that the tasks end before their database is dropped.
  t.after(() => Promise.all(sources.map((source) => source.crash())));
  const db = { ...(await createDatabase(t, options)), sources };
  if (sql) await db.query(sql);
  return { db, source: createSource(t, db, config, options) };
}

export const versionOf = async (db) => Number((await db.query('SHOW server_version_num')).rows[0].server_version_num);

/** Marks the present with a logical message. Postgres 13 does not send it, so there its position is given. */
export async function fence(db) {
  const prefix = uniqueName('fence');
  const { rows } = await db.query(`SELECT (pg_logical_emit_message(true, $1, '') - '0/0')::text AS lsn`, [prefix]);
  return (await versionOf(db)) >= 140_000 ? { prefix } : { lsn: BigInt(rows[0].lsn) };
}

/** Another session on the database, closed after the test. */
export async function openSession(t, db) {
  const client = new pg.Client(db.connection);
  client.on('error', () => {});
  await client.connect();
  t.after(() => client.end());
  return client;
}

/** The connector's row of `pg_replication_slots`, with `confirmed` as a bigint, or undefined. */
export async function slotOf(db, source) {
  const { rows } = await db.query(
    `SELECT *, (confirmed_flush_lsn - '0/0')::text AS confirmed FROM pg_replication_slots WHERE slot_name = $1`,
    [source.config['slot.name']],
  );
  return rows[0] && { ...rows[0], confirmed: BigInt(rows[0].confirmed ?? 0) };
}
