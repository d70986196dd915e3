import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { fence } from '../support.js';

export const ORDER = 'snapshot.scan.order.columns';
const PLACEHOLDER = '__debezium_unavailable_value';

export const reads = (source, table) =>
  source.records.filter(({ value }) => value?.op === 'r' && (!table || value.source.table === table));

export const ids = (records) => records.map(({ value }) => value.after.id);

export const markers = (records) => records.map(({ value }) => `${value.source.table}:${value.source.snapshot}`);

export const tableReport = (source, name) => source.task.report().snapshot.tables.find(({ table }) => table === name);

export const column = async (db, text) => (await db.query({ text, rowMode: 'array' })).rows.map(([value]) => value);

/** Starts the task, and waits for the end of its snapshot. */
export async function snapshot(source, changes) {
  const from = source.batches.length;
  await source.start(changes);
  await source.until(() => source.batches.slice(from).some(({ offset }) => offset?.snapshot_completed));
  return source;
}

/** Starts the task, and ends it right after the batch that `isLast` accepts. */
export async function runUntil(source, isLast, changes) {
  let last = null;
  source.onBatch = (batch) => {
    if (!isLast(batch)) return;
    last = batch;
    source.pause();
  };
  await source.start(changes);
  await source.until(() => last);
  const { task } = source;
  await source.crash();
  source.stopAfter(last, task);
  source.onBatch = () => {};
  source.resume();
  return last;
}

/** Runs the snapshot until `rows` have been sent in all, and checks that it was cut short. */
export async function interrupt(source, rows, changes) {
  await runUntil(source, ({ end, records }) => records.length > 0 && end >= rows, changes);
  assert.equal(source.offset.snapshot_completed, false);
}

/** Waits until everything committed so far has been streamed. */
export async function catchUp(db, source) {
  const { prefix, lsn } = await fence(db);
  if (lsn) return void (await source.until(() => source.batches.findLast(({ offset }) => offset?.lsn_commit >= lsn)));
  await source.until(() => source.records.findLast(({ value }) => value?.message?.prefix === prefix));
}

const events = (records, table) => records.filter(({ value }) => value?.source.table === table);

/** The table that a consumer of its topic ends up with, by id. With `strict`, each event must fit the ones before. */
export function replay(records, table, { strict = false } = {}) {
  const rows = new Map();
  for (const { key, keyText, value } of events(records, table)) {
    const known = rows.get(keyText) ?? null;
    if (strict) assert.deepEqual(value.before, known, `${value.op} of ${JSON.stringify(key)} in ${table}`);
    if (value.op === 'd') {
      rows.delete(keyText);
      continue;
    }
    const cells = Object.entries(value.after).map(([name, cell]) => [
      name,
      cell === PLACEHOLDER ? known?.[name] : cell,
    ]);
    rows.set(keyText, Object.fromEntries(cells));
  }
  return [...rows.values()].sort((one, other) => one.id - other.id);
}

export async function assertReplays(db, source, table, options) {
  const { rows } = await db.query(`SELECT * FROM ${table} ORDER BY id`);
  assert.deepEqual(replay(source.records, table, options), rows);
}

const shortened = (_, value) =>
  typeof value === 'string' && value.length > 40 ? createHash('sha1').update(value).digest('hex') : value;

/** What must not depend on whether, or when, the task was interrupted. */
export function essence(records) {
  return records
    .filter(({ value }) => value && value.op !== 'm')
    .map(({ topic, key, value: { op, before, after, source } }) =>
      JSON.stringify([topic, key, op, before, after, source.snapshot], shortened),
    );
}
