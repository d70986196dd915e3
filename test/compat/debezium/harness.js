// Runs a scenario through Debezium on the JVM and through Penstock, on one database at one time, and compares the bytes.
import assert from 'node:assert/strict';
import { after, before } from 'node:test';
import { startJvmWorker, startPenstock, workerProperties } from '#scripts/stack/index.js';
import { createDatabase, kafkaBootstrap, uniqueName } from '../../support/servers.js';
import { assertSameRecords } from './comparison.js';
import { Contender, MARKER } from './contender.js';

/**
 * @typedef {object} Scenario
 * @property {string} [setup] SQL that runs before the connectors start.
 * @property {Record<string, string> | (database: object) => Record<string, string>} [config] For both connectors.
 * @property {(string | (run: Run) => Promise<void>)[]} [steps] Both connectors catch up after each one.
 * @property {import('./comparison.js').Difference[]} [differences] Each must occur, and no other may.
 * @property {RegExp[]} [clocks] More times or run ids to mask, such as the fields that a transform adds.
 * @property {RegExp} [penstockFails] Penstock's task must fail with this, where Debezium's goes on.
 * @property {(database: object) => Promise<string | undefined>} [skip] Gives the reason, if this server cannot run it.
 *
 * @typedef {object} Run
 * @property {object} database From `createDatabase`.
 * @property {Contender[]} contenders
 * @property {() => Promise<void>} catchUp
 * @property {(changes?: Record<string, string>, meanwhile?: string) => Promise<void>} restart
 */

const START = { debezium: startJvmWorker, penstock: startPenstock };

async function startWorker(kind) {
  const properties = await workerProperties({
    bootstrap: kafkaBootstrap(),
    group: uniqueName(kind),
    'offset.flush.interval.ms': 100,
    'offset.storage.partitions': 1,
    'status.storage.partitions': 1,
  });
  // Debezium's output depends on the JVM's zone. Penstock's must not.
  return START[kind](properties, { env: { TZ: kind === 'debezium' ? 'UTC' : 'Pacific/Chatham' } });
}

async function play(scenario, database, contenders) {
  const each = (action) => Promise.all(contenders.map(action));
  const catchUp = async () => {
    // The transaction id makes the commit flush the message.
    const { rows } = await database.query(
      `SELECT txid_current(), (pg_logical_emit_message(false, '${MARKER}', '') - '0/0')::text AS lsn`,
    );
    await each((contender) => contender.awaitPosition(BigInt(rows[0].lsn)));
  };
  const restart = async (changes = {}, meanwhile = '') => {
    await each((contender) => contender.stop());
    await database.query(meanwhile);
    await each((contender) => contender.resume(changes));
  };
  await each((contender) => contender.start());
  for (const step of scenario.steps ?? []) {
    await (typeof step === 'string' ? database.query(step) : step({ database, contenders, catchUp, restart }));
    await catchUp();
  }
  if (!scenario.steps?.length) await catchUp();
}

async function compare(t, workers, scenario) {
  const database = await createDatabase(t);
  const reason = await scenario.skip?.(database);
  if (reason) return t.skip(reason);
  await database.query(scenario.setup ?? '');
  const config = typeof scenario.config === 'function' ? scenario.config(database) : scenario.config;
  const debezium = new Contender('debezium', workers.debezium, database, config);
  const penstock = new Contender('penstock', workers.penstock, database, config, scenario.penstockFails);
  try {
    await play(scenario, database, [debezium, penstock]);
    if (scenario.penstockFails) assert.ok(penstock.hasFailed, `Penstock should fail with ${scenario.penstockFails}`);
  } finally {
    await Promise.all([debezium.remove(), penstock.remove()]);
  }
  const records = { debezium: await debezium.records(), penstock: await penstock.records() };
  assertSameRecords(records, scenario);
  return records;
}

/**
 * Starts one worker of each kind for the whole test file. Returns `compare(t, scenario)`, which resolves to the records
 * of each, by topic and unmasked. The topic prefix is `p`.
 */
export function differential() {
  const workers = {};
  before(async () => {
    const start = async (kind) => Object.assign(workers, { [kind]: await startWorker(kind) });
    const outcomes = await Promise.allSettled(Object.keys(START).map(start));
    for (const { reason } of outcomes) assert.ifError(reason);
  });
  after(() => Promise.all(Object.values(workers).map((worker) => worker.kill())));
  return (t, scenario) => compare(t, workers, scenario);
}
