import assert from 'node:assert/strict';
import { setTimeout as delay } from 'node:timers/promises';
import pg from 'pg';
import { postgresDatabase } from '../jdbc-sink/support/databases.js';
import { configOf, DEBEZIUM, MIRROR } from '../jdbc-sink/support/sink.js';
import { eventually } from '../support/servers.js';
import { postgresSource, runPenstock } from '../support/workers.js';

export const POLLING_SOURCE = 'io.confluent.connect.jdbc.JdbcSourceConnector';

export const WITH_SCHEMAS = {
  'key.converter': 'org.apache.kafka.connect.json.JsonConverter',
  'key.converter.schemas.enable': 'true',
  'value.converter': 'org.apache.kafka.connect.json.JsonConverter',
  'value.converter.schemas.enable': 'true',
};

export const QUICK_WORKER = { ...WITH_SCHEMAS, 'offset.flush.interval.ms': 300, 'consumer.metadata.max.age.ms': 500 };

/** Runs a command against a worker. With `--json`, `body` is what it printed. */
export async function penstock(t, worker, ...args) {
  const result = await runPenstock(t, args, { PENSTOCK_URL: worker.url }).ended;
  return { ...result, body: args.includes('--json') && result.stdout ? JSON.parse(result.stdout) : undefined };
}

/** Polls a snapshot, a verification or a replay until it has ended. */
export const awaitEnd = (worker, path) =>
  eventually(
    async () => {
      const view = await worker.expect(200, 'GET', path);
      assert.notEqual(view.state, 'running', JSON.stringify(view));
      return view;
    },
    { timeoutMs: 120_000, intervalMs: 100 },
  );

async function operate(worker, path, body) {
  await worker.expect(202, 'POST', path, body);
  const { state, error, result } = await awaitEnd(worker, path);
  assert.equal(state, 'finished', error);
  return result;
}

export const verify = (worker, name, body = {}) => operate(worker, `/penstock/connectors/${name}/verification`, body);

export const replay = (worker, name, body = {}) =>
  operate(worker, `/penstock/connectors/${name}/dead-letters/replay`, body);

/** For each table of a verification, the numbers of missing, extra and different rows. */
export const countsOf = ({ topics }) =>
  Object.fromEntries(
    topics.map(({ tables, notCompared, missing, extra, different }) => [
      tables.join().replace(/^.*\./, ''),
      notCompared ?? [missing.count, extra.count, different.count],
    ]),
  );

/** Deletes the connector after the test, before its databases go. */
export async function create(t, worker, name, config) {
  t.after(() => worker.call('DELETE', `/connectors/${name}`).catch(() => {}));
  await worker.create(name, config);
  await worker.awaitStates(name, 'RUNNING', ...Array(Number(config['tasks.max'] ?? 1)).fill('RUNNING'));
  return name;
}

/** A Postgres source on a new database with these tables, past its first snapshot. */
export async function startSource(t, worker, sql, overrides = {}) {
  const source = await postgresDatabase(t);
  await source.rows(sql);
  const name = source.database;
  await create(t, worker, name, postgresSource({ name, config: source.config }, { ...WITH_SCHEMAS, ...overrides }));
  await awaitStreaming(worker, name);
  return { source, name };
}

export const awaitStreaming = (worker, name) =>
  eventually(async () => {
    const { tasks } = await worker.expect(200, 'GET', `/penstock/connectors/${name}`);
    assert.match(JSON.stringify(tasks), /"phase":"streaming"/);
  });

/** A sink that keeps each table of the Postgres source `name` in a table of the same name. */
export const startMirror = (t, worker, name, copy, overrides = {}) =>
  create(t, worker, `${name}-sink`, {
    'connector.class': DEBEZIUM,
    'topics.regex': `${name}\\.public\\..*`,
    ...configOf(copy, DEBEZIUM, { ...MIRROR, 'collection.name.format': '${source.table}', ...overrides }),
  });

export const awaitRows = (database, sql, expected) =>
  eventually(async () => assert.deepEqual(await database.rows(sql), expected));

/** Runs `statement(n)` on a Postgres database over and over. The function that it returns ends that. */
export async function keepWriting(t, { host, port, user, password, database }, statement) {
  const client = new pg.Client({ host, port, user, password, database });
  client.on('error', () => {});
  await client.connect();
  let isStopped = false;
  const writing = (async () => {
    let count = 0;
    for (; !isStopped; await delay(5)) await client.query(statement(count++));
    return count;
  })().finally(() => client.end());
  writing.catch(() => {});
  const stop = () => {
    isStopped = true;
    return writing;
  };
  t.after(() => stop().catch(() => {}));
  return stop;
}
