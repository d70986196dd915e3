import assert from 'node:assert/strict';
import { startJvmWorker, startPenstock, startPostgres } from '#scripts/stack/index.js';
import { createDatabase, eventually } from '../../support/servers.js';
import { newCluster, postgresSource } from '../../support/workers.js';
import { Ledger } from './ledger.js';

/** One set of worker properties, port included, that either kind of worker is started with, and a ledger to capture. */
export async function newSite(t, settings = {}) {
  // Private, because an open transaction would hold up every new slot on the server.
  const postgres = await startPostgres();
  t.after(() => postgres.stop());
  const database = await createDatabase(t, { url: postgres.url });
  const cluster = newCluster(t, { 'offset.flush.interval.ms': 200, 'session.timeout.ms': 6000, ...settings });
  const properties = await cluster.properties();
  const prefix = (name) => `${database.name}_${name}`;
  return {
    database,
    properties,
    prefix,
    ledger: await Ledger.create(t, database),
    startJvm: (overrides) => cluster.startWorker({ ...properties, ...overrides }, startJvmWorker),
    startPenstock: () => cluster.startWorker(properties, startPenstock),
    source: (name, overrides) =>
      postgresSource(database, {
        'topic.prefix': prefix(name),
        'slot.name': name,
        'poll.interval.ms': '50',
        ...overrides,
      }),
  };
}

export const offsetsOf = async (worker, name) =>
  (await worker.expect(200, 'GET', `/connectors/${name}/offsets`)).offsets;

/** Waits until the connector has stored a position in the stream, beyond all that the server has written so far. */
export async function awaitStoredPosition({ database }, worker, name) {
  const { rows } = await database.query(`SELECT (pg_current_wal_lsn() - '0/0')::float8 AS lsn`);
  await eventually(async () => {
    const [stored] = await offsetsOf(worker, name);
    assert.ok(stored?.offset.lsn_commit >= rows[0].lsn, `${name} is at ${JSON.stringify(stored)}`);
  });
}

/** The JVM answers 409 or 500 while its group rebalances. */
export const insist = (worker, status, method, path, body) =>
  eventually(() => worker.expect(status, method, path, body), { intervalMs: 200 });

export async function createAll(worker, configs) {
  for (const [name, config] of Object.entries(configs)) {
    await insist(worker, 201, 'PUT', `/connectors/${name}/config`, config);
  }
}

export async function configsOf(worker) {
  const connectors = await worker.expect(200, 'GET', '/connectors?expand=info');
  return Object.fromEntries(Object.entries(connectors).map(([name, { info }]) => [name, info.config]));
}
