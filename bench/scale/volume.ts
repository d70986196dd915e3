import { costOf, growthCase } from './growth.js';
import { COLUMNS, COMPACT, rowsBetween } from './trial.js';

/** Text of about this many bytes, with quotes to escape. Postgres is told not to compress it. */
const textOf = (bytes: number): string => `repeat(md5(n::text) || ' "word" ', ${bytes / 40})`;
const DOCUMENT_COLUMNS = 'id bigint PRIMARY KEY, body text';

export const MANY_ROWS = growthCase({
  name: 'rows',
  title: 'A sorted snapshot of 10 million rows',
  unit: 'row',
  units: 10_000_000,
  async measure(trial, rows) {
    await trial.createTables(['orders'], COLUMNS.replace('PRIMARY KEY', ''));
    await trial.database.query(`INSERT INTO orders ${rowsBetween(1, rows)}; ALTER TABLE orders ADD PRIMARY KEY (id)`);
    trial.expect('orders', rows);
    const snapshot = await costOf(trial.worker, async () => {
      await trial.startConnector({ ...COMPACT, 'snapshot.scan.order.columns': 'created_at' });
      await trial.untilDelivered();
    });
    return { snapshot };
  },
});

export const LARGE_TRANSACTION = growthCase({
  name: 'transaction',
  title: 'One transaction of 1 GB, in rows of 2 kB',
  unit: 'row',
  units: 500_000,
  async measure(trial, rows) {
    await trial.createTables(['documents'], DOCUMENT_COLUMNS);
    await trial.database.query('ALTER TABLE documents ALTER body SET STORAGE PLAIN');
    await trial.startConnector(COMPACT);
    await trial.untilStreaming();
    await trial.database.query(`INSERT INTO documents SELECT n, ${textOf(2000)} FROM generate_series(1, ${rows}) n`);
    trial.expect('documents', rows);
    return { stream: await costOf(trial.worker, () => trial.untilDelivered()) };
  },
});

export const WIDE_ROWS = growthCase({
  name: 'wide-rows',
  title: 'Rows of 500 kB',
  unit: 'row',
  units: 500,
  async measure(trial, rows) {
    const insert = async (first: number): Promise<void> => {
      const ids = `generate_series(${first}, ${first + rows - 1})`;
      await trial.database.query(`INSERT INTO documents SELECT n, ${textOf(500_000)} FROM ${ids} n`);
      trial.expect('documents', rows);
    };
    await trial.createTables(['documents'], DOCUMENT_COLUMNS);
    await trial.database.query('ALTER TABLE documents ALTER body SET STORAGE EXTERNAL');
    await insert(0);
    const snapshot = await costOf(trial.worker, async () => {
      await trial.startConnector(COMPACT);
      await trial.untilDelivered();
    });
    await trial.untilStreaming();
    await insert(rows);
    return { snapshot, stream: await costOf(trial.worker, () => trial.untilDelivered()) };
  },
});
