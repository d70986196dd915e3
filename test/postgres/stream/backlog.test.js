import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { DATA_ROW, destroySocket, tapMessages } from '#connectors/postgres-client/pg-internals.js';
import { createDatabase, eventually } from '../../support/servers.js';
import { openSession } from '../support.js';
import { drainBriefly, streaming, TABLE } from './helpers.js';

const HOUR_MS = 3_600_000;

test('an old backlog of small transactions arrives whole and in order, and so does what follows', async (t) => {
  const { db, source } = await streaming(t, TABLE);
  const expected = (first, count) => Array.from({ length: count }, (_, index) => `c${first + index}`).join(' ');
  await source.stop();
  await db.query('DO $$ BEGIN FOR n IN 1..3000 LOOP INSERT INTO t VALUES (n); COMMIT; END LOOP; END $$');
  await delay(300);
  await source.start();
  assert.deepEqual(await drainBriefly(db, source), expected(1, 3000));
  await db.query('INSERT INTO t VALUES (3001)');
  assert.deepEqual(await drainBriefly(db, source), expected(3001, 1));
});

test('a socket rests only once it has caught up, and the end of a rest leaves a full queue paused', async (t) => {
  const client = await openSession(t, await createDatabase(t));
  const { stream } = client.connection;
  const { queue, rest } = tapMessages(client, DATA_ROW, () => {});
  client.query("SELECT repeat('x', 1000) FROM generate_series(1, 5000)").catch(() => {});
  await eventually(() => assert.ok(queue.paused));
  rest(1);
  await delay(20);
  rest(1);
  await delay(20);
  assert.ok(stream.isPaused());

  let rows = 0;
  await eventually(() => {
    while (queue.next()) rows++;
    assert.equal(rows, 5000);
  });
  rest(HOUR_MS);
  assert.ok(!stream.isPaused(), 'megabytes have arrived since the last call');
  rest(50);
  assert.ok(stream.isPaused());
  await eventually(() => assert.ok(!stream.isPaused()));
  destroySocket(client);
});
