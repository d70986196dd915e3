import { costOf, growthCase } from './growth.js';
import { COMPACT, type Trial, tableNames } from './trial.js';

const SNAPSHOT_ROWS = 100;
const STREAM_ROUNDS = 10;
const CONNECTOR_STREAM_ROWS = 500;

/** Rounds of a one-row transaction for each table, made by the server itself so that no round trip sets the pace. */
async function writeToEach(trial: Trial, tables: readonly string[]): Promise<void> {
  await trial.database.query(`SET synchronous_commit = off`);
  await trial.database.query(`DO $$ DECLARE name text; BEGIN
    FOR id IN 1..${STREAM_ROUNDS} LOOP FOREACH name IN ARRAY '{${tables.join()}}'::text[] LOOP
      EXECUTE format('INSERT INTO %I VALUES (%s, 7, 12.5, ''customer'', now())', name, id);
      COMMIT;
    END LOOP; END LOOP; END $$`);
  for (const table of tables) trial.expect(table, STREAM_ROUNDS);
}

export const MANY_TABLES = growthCase({
  name: 'tables',
  title: `2,000 tables in one connector, each listed by name, with ${SNAPSHOT_ROWS} rows and then ${STREAM_ROUNDS} transactions`,
  unit: 'table',
  units: 2000,
  bytesPerUnit: 50_000,
  async measure(trial, count) {
    const tables = tableNames(count);
    await trial.createTables(tables);
    await trial.fill(tables, -SNAPSHOT_ROWS, -1);
    const snapshot = await costOf(trial.worker, async () => {
      await trial.startConnector({ ...COMPACT, 'table.include.list': tables.map((name) => `public.${name}`).join() });
      await trial.untilDelivered();
    });
    await trial.untilStreaming();
    const stream = await costOf(trial.worker, async () => {
      await writeToEach(trial, tables);
      await trial.untilDelivered();
    });
    return { snapshot, stream };
  },
});

export const MANY_CONNECTORS = growthCase({
  name: 'connectors',
  title: '50 Postgres connectors on one worker, each with a table, a publication and a slot',
  unit: 'connector',
  units: 50,
  bytesPerUnit: 1_000_000,
  async measure(trial, count) {
    const tables = tableNames(count);
    await trial.createTables(tables);
    await trial.fill(tables, -SNAPSHOT_ROWS, -1);
    const start = await costOf(trial.worker, async () => {
      for (const table of tables) {
        await trial.startConnector({
          ...COMPACT,
          'table.include.list': `public.${table}`,
          'publication.name': table,
          'publication.autocreate.mode': 'filtered',
        });
      }
      await trial.untilDelivered();
      await trial.untilStreaming();
    });
    const stream = await costOf(trial.worker, async () => {
      await trial.fill(tables, 1, CONNECTOR_STREAM_ROWS);
      await trial.untilDelivered();
    });
    // Every slot decodes the changes of all the tables, so Postgres's time grows with the square of their number.
    return { start, stream: { ...stream, pacedBy: 'Postgres' } };
  },
});
