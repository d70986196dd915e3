import assert from 'node:assert/strict';
import { eventually } from '../../support/servers.js';
import { followPage } from '../reader.js';
import { runningCopy, WORKER_FILE } from '../setups.js';

const ROWS = 20_000;

followPage('docs/tasks/size-a-worker.md', async ({ site, page }) => {
  const { source, copy } = await runningCopy(site, () => page.save(WORKER_FILE));
  await source(`INSERT INTO orders SELECT n, 1, n FROM generate_series(4, ${ROWS}) n`);
  await eventually(async () => assert.equal(await copy('SELECT count(*) FROM orders'), `${ROWS}`), { intervalMs: 200 });

  const [, memory] = /^process_resident_memory_bytes (\d+)/m.exec(await page.run('/metrics'));
  assert.ok(Number(memory) < 2 ** 30, `${memory} bytes fit in the page's 1 GiB`);
  const [, sent] = await eventually(async () => {
    const series = /^kafka_producer_outgoing_byte_total\{.*\} (\d+)/m.exec(
      (await site.rest.call('GET', '/metrics')).text,
    );
    assert.ok(series);
    return series;
  });
  assert.ok(sent / ROWS < 500, `${sent} bytes were sent, for records of over 2,000 bytes each`);
});
