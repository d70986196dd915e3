import assert from 'node:assert/strict';
import { renameSync } from 'node:fs';
import { test } from 'node:test';
import { startPostgres } from '#scripts/stack/index.js';
import { createSource, openSession, slotOf } from '../support.js';
import { drainBriefly, ownServer, slotReaches, streaming, TABLE, walEnd } from './helpers.js';

const primary = ownServer();

test('a promoted server that lacks what was streamed last is not read from the stored offset', async (t) => {
  const { db, source } = await streaming(t, TABLE, {}, { url: primary.url });
  await db.query('INSERT INTO t VALUES (1)');
  assert.equal(await drainBriefly(db, source), 'c1');
  await slotReaches(db, source, await walEnd(db));
  await source.stop();

  // A copy of the files has the slot, as a standby that synchronises it does.
  await primary.shutDown();
  const heir = await startPostgres({ copyOf: primary });
  t.after(() => heir.stop());
  await primary.start();
  const [old, promoted] = await Promise.all([primary, heir].map(({ port }) => reconnect(t, db, port)));
  await source.start();
  await old.query(`INSERT INTO t VALUES (2, 'never replicated')`);
  assert.equal(await drainBriefly(old, source), 'c2');
  await source.stop();
  const lostOffset = source.offset;

  await promoted.query('SELECT pg_promote()');
  await promoted.query('INSERT INTO t VALUES (3)');
  while ((await walEnd(promoted)) <= lostOffset.lsn) await promoted.query('SELECT pg_switch_wal()');
  const onHeir = { 'database.port': `${heir.port}` };
  const refusal = await source.start(onHeir).catch((error) => error);
  assert.match(refusal.message, /failed over .* before the stored offset.*when_needed/);
  const forkLsn = BigInt(/\{"lsn":(\d+)\}/.exec(refusal.message)[1]);

  await t.test('a timeline history that cannot be read is no proof that nothing was lost', async () => {
    const history = `${heir.dataDirectory}/pg_wal/00000002.history`;
    renameSync(history, `${history}.away`);
    const failure = await source.start(onHeir).catch((error) => error);
    renameSync(`${history}.away`, history);
    assert.match(failure.message, /cannot be checked.*trust_slot/);
  });

  await t.test('the offset that the error gives goes on from the failover', async (t) => {
    const other = createSource(t, db, { ...source.config, 'lsn.flush.mode': 'manual' });
    other.offset = { lsn: forkLsn };
    assert.equal(await drainBriefly(promoted, await other.start()), 'c3');

    // The slot is still before the failover, and the offset is now after it.
    await other.restart();
    await promoted.query('INSERT INTO t VALUES (4)');
    assert.equal(await drainBriefly(promoted, other), 'c4');
    assert.ok((await slotOf(promoted, other)).confirmed <= forkLsn);
  });

  await source.start({ 'snapshot.mode': 'when_needed' });
  assert.equal(await drainBriefly(promoted, source), 't r1 r3 r4');
});

const reconnect = (t, { connection }, port) => openSession(t, { connection: { ...connection, port } });
