import { streaming } from '../stream/helpers.js';

const SIGNAL_TABLE = 'CREATE TABLE signals (id text PRIMARY KEY, type text, data text);';
export const NOTES = { 'notification.enabled.channels': 'sink', 'notification.sink.topic.name': 'notes' };

export const isNote = (type) => (record) => record.topic === 'notes' && record.value.type === type;
export const rowsOf = (records, table = 't') => records.filter(({ topic }) => topic === `test.public.${table}`);
export const idsOf = (records, table) => rowsOf(records, table).map(({ value }) => value.after.id);
export const range = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);

/** A streaming connector with a signal table and notifications. `snapshot` gives the records up to its end. */
export async function signalled(t, sql, config, options) {
  const all = { 'signal.data.collection': 'public.signals', ...NOTES, ...config };
  const { db, source } = await streaming(t, SIGNAL_TABLE + sql, all, options);
  let count = 0;
  const signal = (type, data) =>
    db.query('INSERT INTO signals VALUES ($1, $2, $3)', [
      `s${++count}`,
      type,
      typeof data === 'string' ? data : JSON.stringify(data),
    ]);
  const ask = (tables, data) => signal('execute-snapshot', { 'data-collections': [tables].flat(), ...data });
  const untilCompleted = () => source.takeThrough(isNote('COMPLETED'));
  return {
    db,
    source,
    signal,
    ask,
    untilCompleted,
    snapshot: (tables, data) => ask(tables, data).then(untilCompleted),
  };
}

/** Resolves once a batch with rows of `t` has been taken, and leaves the task paused there. */
export function pauseAtRows(source) {
  return new Promise((resolve) => {
    source.onBatch = ({ records }) => {
      if (!rowsOf(records).some(({ value }) => value?.op === 'r')) return;
      source.onBatch = () => {};
      source.pause();
      resolve();
    };
  });
}
