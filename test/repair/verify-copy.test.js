import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { postgresDatabase } from '../jdbc-sink/support/databases.js';
import { newCluster, propertiesText, scratchFiles } from '../support/workers.js';
import {
  awaitRows,
  countsOf,
  keepWriting,
  penstock,
  QUICK_WORKER,
  startMirror,
  startSource,
  verify,
} from './support.js';

const ORDERS = `CREATE TABLE orders (id int PRIMARY KEY, note text, price numeric(10,2), at timestamp);
  INSERT INTO orders SELECT n, 'note ' || n, n / 4.0, '2024-03-01 10:00:00.123456' FROM generate_series(1, 200) n;`;
const ALL = 'SELECT id, note, price::numeric(10,2), at FROM orders ORDER BY id';

const cluster = newCluster({ after }, QUICK_WORKER);
const worker = await cluster.startWorker();

async function startCopy(t, sourceSettings, sinkSettings) {
  const { source, name } = await startSource(t, worker, ORDERS, sourceSettings);
  const copy = await postgresDatabase(t);
  const sink = await startMirror(t, worker, name, copy, sinkSettings);
  await awaitRows(copy, 'SELECT count(*) FROM orders', [['200']]);
  return { source, name, copy, sink };
}

describe('penstock verify --copy', { concurrency: true }, () => {
  test('names the rows that differ, and repairs them while the table is written', async (t) => {
    const { source, name, copy, sink } = await startCopy(t);
    const file = scratchFiles(t)('worker.properties', propertiesText(await cluster.properties()));
    const run = (...args) => penstock(t, worker, 'verify', name, file, worker.url, '--copy', sink, ...args);
    await copy.rows(`DELETE FROM orders WHERE id = 1; UPDATE orders SET price = 9 WHERE id = 2;
      INSERT INTO orders (id) VALUES (900), (901)`);
    const stop = await keepWriting(t, source, (n) =>
      n % 3 === 0
        ? `DELETE FROM orders WHERE id = ${100 + (n % 100)}`
        : `INSERT INTO orders VALUES (${100 + (n % 100)}, 'n${n}') ON CONFLICT (id) DO UPDATE SET note = 'u${n}'`,
    );

    const found = await run();
    assert.equal(found.code, 1, found.stderr);
    assert.match(found.stdout, /public\.orders in .*orders.*: \d+ rows, 1 missing, 2 extra, 1 different\n/);
    assert.match(found.stdout, /different {"id":2} in price\n/);

    const repaired = await run('--repair', '--json');
    assert.equal(repaired.code, 0, repaired.stdout + repaired.stderr);
    assert.deepEqual([repaired.body.verdict, repaired.body.topics[0].repair], ['repaired', { sent: 4, remaining: 0 }]);
    assert.ok((await stop()) > 10);
    await awaitRows(copy, ALL, await source.rows(ALL));
  });

  test('judges by the values in the source, whatever a transform or a setting made of them', async (t) => {
    const { name, sink } = await startCopy(t, {
      'time.precision.mode': 'connect',
    });
    const report = await verify(worker, name, { copy: sink });
    assert.deepEqual(countsOf(report), { orders: [0, 0, 200] });
    assert.deepEqual(report.topics[0].different.examples[0].fields, ['at']);
    assert.match(report.topics[0].notes.join(), /settings change at, so sending it again cannot help/);
    assert.equal((await verify(worker, name, { copy: sink, ignore: ['at'] })).verdict, 'same');
  });

  test('a sink that is behind gives no verdict and no repair, and bad requests start nothing', async (t) => {
    const { source, name, sink } = await startCopy(t);
    const path = `/penstock/connectors/${name}/verification`;
    for (const body of [{ copy: name }, { copy: 3 }, { repair: 'yes' }, { waitSeconds: -1 }, { cop: sink }]) {
      await worker.expect(400, 'POST', path, body);
    }
    await worker.expect(404, 'POST', path, { copy: 'nope' });
    await worker.expect(404, 'GET', path);

    await worker.expect(202, 'PUT', `/connectors/${sink}/pause`);
    await worker.awaitStates(sink, 'PAUSED', 'PAUSED');
    await source.rows('DELETE FROM orders WHERE id = 1');
    const report = await verify(worker, name, { copy: sink, repair: true, waitSeconds: 1 });
    assert.deepEqual([report.verdict, report.topics[0].repair], ['unknown', undefined]);

    await worker.expect(202, 'POST', path, { copy: sink });
    await worker.expect(409, 'POST', path, { copy: sink });
    await worker.expect(204, 'DELETE', path);
    assert.equal((await worker.expect(200, 'GET', path)).state, 'cancelled');
  });
});
