import assert from 'node:assert/strict';
import { eventually } from '../support/servers.js';
import { runPenstock } from '../support/workers.js';

export const QUICK_HEALING = {
  'penstock.restart.delay.ms': 100,
  'penstock.restart.delay.max.ms': 400,
  'penstock.task.stalled.after.ms': 300,
  'offset.flush.interval.ms': 100,
  'offset.flush.timeout.ms': 500,
};

/** Scrapes a worker. The result gives the value of the series with that name and at least those labels. */
export async function scrape(worker) {
  const { status, text } = await worker.call('GET', '/metrics');
  assert.equal(status, 200, text);
  return (name, labels = {}) => {
    const pairs = Object.entries(labels).map(([label, value]) => `${label}=${JSON.stringify(String(value))}`);
    const lines = text
      .split('\n')
      .filter((line) => line.split(/[{ ]/)[0] === name && pairs.every((pair) => line.includes(pair)));
    assert.ok(lines.length <= 1, lines.join('\n'));
    return lines[0] && Number(lines[0].split(' ').at(-1));
  };
}

/**
 * Makes the tables `done` and `held`, and gives the settings under which a snapshot waits for the second until
 * `release` is called. It has then sent four of the first's five rows: the fifth may yet be the snapshot's last.
 */
export async function heldSnapshot(db) {
  await db.query(`
    CREATE TABLE done (id int PRIMARY KEY); INSERT INTO done SELECT generate_series(1, 5);
    CREATE TABLE held (id int PRIMARY KEY); INSERT INTO held SELECT generate_series(1, 3);
    ANALYZE; SELECT pg_advisory_lock(1)`);
  const waiting = 'SELECT * FROM held WHERE pg_advisory_xact_lock_shared(1) IS NOT NULL';
  return {
    settings: {
      'snapshot.select.statement.overrides': 'public.held',
      'snapshot.select.statement.overrides.public.held': waiting,
    },
    release: () => db.query('SELECT pg_advisory_unlock(1)'),
  };
}

/** Waits for the first task's activity, and returns the task. */
export function awaitActivity(worker, name, state, waitingFor) {
  return eventually(async () => {
    const { tasks } = await worker.expect(200, 'GET', `/penstock/connectors/${encodeURIComponent(name)}`);
    assert.equal(tasks[0]?.report?.activity.state, state, JSON.stringify(tasks));
    if (waitingFor) assert.match(tasks[0].report.activity.waitingFor, waitingFor);
    return tasks[0];
  });
}

export const jsonLines = (text) =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** Runs a command, checks its exit code, and gives all that it printed. */
export const commandLine =
  (t, env) =>
  async (code, ...args) => {
    const { stdout, stderr, code: actual } = await runPenstock(t, args, env).ended;
    assert.equal(actual, code, `penstock ${args.join(' ')}\n${stdout}${stderr}`);
    return stdout + stderr;
  };

/** Waits until a connector has problems of exactly these codes, and gives its summary. */
export function awaitProblems(worker, name, ...codes) {
  return eventually(async () => {
    const path = `/penstock/health?thorough=true&connector=${encodeURIComponent(name)}`;
    const [summary] = (await worker.expect(200, 'GET', path)).connectors;
    assert.deepEqual(
      summary.problems.map(({ code }) => code),
      codes,
      JSON.stringify(summary),
    );
    return summary;
  });
}
