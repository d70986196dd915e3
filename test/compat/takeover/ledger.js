import assert from 'node:assert/strict';
import { setTimeout as delay } from 'node:timers/promises';
import pg from 'pg';
import { eventually } from '../../support/servers.js';
import { readTopic } from '../../support/topics.js';

const FIRST_ROWS = 50;
const ROWS_PER_TRANSACTION = 8;
const PAUSE_MS = 25;

const insert = async (client, first, count) => {
  const sql = 'INSERT INTO ledger SELECT id, 0 FROM generate_series($1::int, $2::int) id RETURNING id';
  return (await client.query(sql, [first, first + count - 1])).rows.map(({ id }) => `c ${id} 0`);
};

/** A table that is written without a break, and the list of every change that was committed to it. */
export class Ledger {
  committed = [];
  #nextId = FIRST_ROWS + 1;
  #writing = null;

  constructor(t, database) {
    this.t = t;
    this.database = database;
  }

  static async create(t, database) {
    await database.query(`
      CREATE TABLE ledger (id int PRIMARY KEY, version int NOT NULL);
      ALTER TABLE ledger REPLICA IDENTITY FULL;
      CREATE PUBLICATION dbz_publication FOR ALL TABLES`);
    await insert(database.client, 1, FIRST_ROWS);
    return new Ledger(t, database);
  }

  async startWriting() {
    const client = await this.#connect();
    const stop = new AbortController();
    const done = (async () => {
      while (!stop.signal.aborted && !this.t.signal.aborted) {
        await this.#writeTransaction(client);
        await delay(PAUSE_MS);
      }
    })();
    // `stopWriting` throws it.
    done.catch(() => {});
    this.#writing = { stop, done };
  }

  async stopWriting() {
    this.#writing.stop.abort();
    await this.#writing.done;
  }

  /** Writes rows whose LSNs lie before those of later commits. Returns the function that adds more and commits. */
  async leaveTransactionOpen() {
    const client = await this.#connect();
    await client.query('BEGIN');
    const early = await this.#insertNext(client);
    return async () => {
      const late = await this.#insertNext(client);
      await client.query('COMMIT');
      this.committed.push(...early, ...late);
    };
  }

  /** Waits for every change up to one that is committed after this call. */
  async awaitFlow(prefix) {
    const wanted = this.committed.length + 1;
    await eventually(() => assert.ok(this.committed.length >= wanted, 'Nothing is being written'));
    await this.#awaitChanges(prefix, this.committed.slice());
  }

  /** Call after `stopWriting`. Checks for one snapshot and every change, and that they add up to the table. */
  async assertDelivered(prefix, { mayRepeat = false } = {}) {
    const events = await this.#awaitChanges(prefix, this.committed);
    const snapshot = Array.from({ length: FIRST_ROWS }, (_, index) => `r ${index + 1} 0`);
    const seen = new Set();
    const repeats = events.filter((event) => seen.size === seen.add(event).size);
    assert.deepEqual(mayRepeat ? repeats.filter((event) => event.startsWith('r')) : repeats, [], 'Sent twice');
    const expected = new Set([...snapshot, ...this.committed]);
    assert.deepEqual(
      [...seen].filter((event) => !expected.has(event)),
      [],
      'Never committed, or from a second snapshot',
    );
    const replica = new Map();
    for (const [op, id, version] of events.map((event) => event.split(' '))) {
      if (op === 'd') replica.delete(Number(id));
      else replica.set(Number(id), Number(version));
    }
    const { rows } = await this.database.query('SELECT id, version FROM ledger');
    assert.deepEqual(replica, new Map(rows.map(({ id, version }) => [id, version])));
  }

  awaitSnapshot(prefix) {
    return this.#awaitChanges(prefix, [`r ${FIRST_ROWS} 0`]);
  }

  /** Each as `op id version`. */
  async events(prefix) {
    const records = await readTopic(`${prefix}.public.ledger`);
    const values = records.filter(({ value }) => value !== null).map(({ value }) => JSON.parse(value));
    return values.map(({ op, before, after }) => `${op} ${(after ?? before).id} ${(after ?? before).version}`);
  }

  #awaitChanges(prefix, changes) {
    const arrived = async () => {
      const events = await this.events(prefix);
      const seen = new Set(events);
      const missing = changes.filter((change) => !seen.has(change));
      assert.equal(missing.length, 0, `${prefix} lacks ${missing.length} changes, first ${missing.slice(0, 5)}`);
      return events;
    };
    return eventually(arrived, { intervalMs: 300, timeoutMs: 90_000 });
  }

  async #writeTransaction(client) {
    await client.query('BEGIN');
    // With no wait before the insert, or the open transaction could take this id.
    const id = this.#nextId;
    const inserted = await this.#insertNext(client);
    assert.equal((await client.query('DELETE FROM ledger WHERE id = $1', [id])).rowCount, 1);
    const { rows } = await client.query('UPDATE ledger SET version = version + 1 WHERE id = 1 RETURNING version');
    await client.query('COMMIT');
    this.committed.push(...inserted, `d ${id} 0`, `u 1 ${rows[0].version}`);
  }

  #insertNext(client) {
    this.#nextId += ROWS_PER_TRANSACTION;
    return insert(client, this.#nextId - ROWS_PER_TRANSACTION, ROWS_PER_TRANSACTION);
  }

  async #connect() {
    const client = new pg.Client(this.database.connection).on('error', () => {});
    await client.connect();
    this.t.after(() => client.end());
    return client;
  }
}
