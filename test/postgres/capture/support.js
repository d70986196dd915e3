import assert from 'node:assert/strict';
import { setTimeout as delay } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import pg from 'pg';
import { uniqueName } from '../../support/servers.js';
import { catchUp, column } from '../snapshot/support.js';
import { setUp, slotOf, versionOf } from '../support.js';

const PATIENCE_MS = 30_000;

/** Most of a test's time goes in waiting for the connector's next look at the catalog. */
export const TOGETHER = { concurrency: 8 };
export const TABLES = 'table.include.list';
export const MODE = 'publication.autocreate.mode';

export const table = (name) => `
  CREATE TABLE ${name} (id int PRIMARY KEY, v text); INSERT INTO ${name} VALUES (1, 'a'), (2, 'b');`;
export const ORDERS = table('orders');
export const ITEMS = table('items');

/** An insert, an update and a delete, for a table that has the ids 1 and 2. */
export const writes = (name) => `
  INSERT INTO ${name} (id, v) VALUES (3, 'inserted'); UPDATE ${name} SET v = 'updated' WHERE id = 1;
  DELETE FROM ${name} WHERE id = 2;`;

/** Each row is wide enough that a batch holds a few dozen. */
export const wideTable = (name, identity = 'DEFAULT') => `
  CREATE TABLE ${name} (id int PRIMARY KEY, v text, pad text); ALTER TABLE ${name} REPLICA IDENTITY ${identity};
  INSERT INTO ${name} SELECT g, 'v' || g, repeat('x', 1900) FROM generate_series(1, 300) g;`;

/** 12,800 characters that do not compress, so Postgres stores them out of line. */
export const large = (seed) => `(SELECT string_agg(md5('${seed}' || n), '') FROM generate_series(1, 400) n)`;

/** Starts the connector, and waits for the end of its snapshot and for the stream. */
export async function run(db, source, changes) {
  await source.start(changes);
  await catchUp(db, source);
}

/** A new database in which `sql` has run, and a connector on it that is streaming. */
export async function capturing(t, sql, config, options) {
  const { db, source } = await setUp(t, sql, config, options);
  await run(db, source);
  return { db, source };
}

export const topicOf = (name) => `test.${name.includes('.') ? name : `public.${name}`}`;

const changes = ({ records }) => records.filter(({ value }) => value?.op && value.op !== 'm');

export const topics = (source) => [...new Set(changes(source).map(({ topic }) => topic))].sort();

/** The records of a table's topic, without tombstones. */
export const eventsOf = (source, name) => changes(source).filter(({ topic }) => topic === topicOf(name));

/** Their operations, such as `rrcud`. */
export const opsOf = (source, name) =>
  eventsOf(source, name)
    .map(({ value }) => value.op)
    .join('');

/** A column that was added after a record was sent is NULL in it, and one that has been dropped is of no interest. */
const inColumns = (row, names) => Object.fromEntries(names.map((name) => [name, row[name] ?? null]));

/** The rows that a consumer ends up with. It keeps the last value of each key, and counts rows that have no key. */
export function replayTopic(records, topic, names) {
  const keyed = new Map();
  const keyless = [];
  for (const { keyText, key, value } of records.filter((record) => record.topic === topic)) {
    if (value?.op === 't') {
      keyed.clear();
      keyless.length = 0;
    } else if (key !== null) {
      if (value?.after) keyed.set(keyText, inColumns(value.after, names));
      else keyed.delete(keyText);
    } else if (value) {
      if (value.op === 'u' || value.op === 'd') {
        const before = inColumns(value.before ?? {}, names);
        const at = keyless.findIndex((row) => isDeepStrictEqual(row, before));
        // A later truncate may still put the topic right, so this shows as a row and does not throw.
        if (at < 0) keyless.push({ neverSent: before });
        else keyless.splice(at, 1);
      }
      if (value.after) keyless.push(inColumns(value.after, names));
    }
  }
  return [...keyed.values(), ...keyless];
}

const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();

/** Waits until the connector has sent all that it means to and `check` passes. A task that fails ends the wait. */
export async function settle(db, source, check = () => {}) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    await catchUp(db, source);
    try {
      assert.deepEqual(source.task?.report().pendingTables, []);
      return await check();
    } catch (error) {
      if (Date.now() >= deadline) throw error;
    }
    await delay(100);
  }
}

/** Each of `wanted` is a table's name, or an object that gives for such names the query that their topics must equal. */
export function assertMirrors(db, source, ...wanted) {
  const queries = wanted.flatMap((each) =>
    typeof each === 'string' ? [[each, `TABLE ${each}`]] : Object.entries(each),
  );
  return settle(db, source, async () => {
    for (const [name, query] of queries) {
      const { rows, fields } = await db.query(query);
      const names = fields.map((field) => field.name);
      const replayed = replayTopic(source.records, topicOf(name), names);
      assert.deepEqual({ [name]: sorted(replayed) }, { [name]: sorted(rows) });
    }
  });
}

/** Both a validation and a start must refuse, and leave no new slot. Resolves to the validation's messages. */
export async function assertRefused(db, source, ...patterns) {
  const hadSlot = Boolean(await slotOf(db, source));
  const messages = (await source.validate()).map(({ message }) => message);
  for (const pattern of patterns) assert.match(messages.join('\n'), pattern);
  await assert.rejects(source.start(), ({ message }) => {
    for (const pattern of patterns) assert.match(message, pattern);
    return true;
  });
  assert.equal(Boolean(await slotOf(db, source)), hadSlot);
  return messages;
}

/** Does what each message says, to the letter. */
export async function applyRemedies(db, source, messages) {
  for (const message of messages) {
    const [, sql] = /Run: (.*;)$/s.exec(message) ?? [];
    const [, verb, entry, key] = /(Add|Remove) (\S+) (?:to|from) ([a-z]\S*)\.$/.exec(message) ?? [];
    assert.ok(sql ?? verb, `No remedy in: ${message}`);
    if (sql) {
      await db.query(sql);
      continue;
    }
    const others = (source.config[key]?.split(',') ?? []).filter((each) => each !== entry);
    source.config[key] = (verb === 'Add' ? [...others, entry] : others).join();
  }
}

/** Checks the refusal, applies its remedies, and starts the connector. */
export async function mend(db, source, ...patterns) {
  await applyRemedies(db, source, await assertRefused(db, source, ...patterns));
  assert.deepEqual(await source.validate(), []);
  await run(db, source);
}

export const published = (db, name = 'dbz_publication') =>
  column(db, `SELECT tablename::text FROM pg_publication_tables WHERE pubname = '${name}' ORDER BY 1`);

/** Has the connector log in as a new role that may only replicate. It is dropped after the database. */
export async function useRole(t, db, source) {
  const role = uniqueName('reader');
  await db.query(`CREATE ROLE ${role} LOGIN REPLICATION PASSWORD '${role}'`);
  t.after(async () => {
    const admin = new pg.Client({ ...db.connection, database: 'postgres' });
    await admin.connect();
    await admin.query(`DROP ROLE ${role}`).finally(() => admin.end());
  });
  Object.assign(source.config, { 'database.user': role, 'database.password': role });
  return role;
}

/** Skips the test, and resolves to true, if the server is older than this major version. */
export async function skipsBefore(t, db, major) {
  const isOlder = (await versionOf(db)) < major * 10_000;
  if (isOlder) t.skip(`It needs Postgres ${major}`);
  return isOlder;
}
