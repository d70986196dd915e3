import { costOf, growthCase } from './growth.js';
import { COMPACT, rowsBetween, type Trial } from './trial.js';

const SNAPSHOT_ROWS = 100;
const STREAM_ROUNDS = 10;
const CONNECTOR_STREAM_ROWS = 2000;

const tableNames = (count: number): string[] => Array.from({ length: count }, (_, index) => `table_${index}`);

/** A transaction for each table. */
async function insertIntoEach(trial: Trial, tables: readonly string[], first: number, rows: number): Promise<void> {
  for (const table of tables) {
    await trial.database.query(`INSERT INTO ${table} ${rowsBetween(first, first + rows - 1)}`);
    trial.expect(table, rows);
  }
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
    await insertIntoEach(trial, tables, -SNAPSHOT_ROWS, SNAPSHOT_ROWS);
    const snapshot = await costOf(trial.worker, async () => {
      await trial.startConnector({ ...COMPACT, 'table.include.list': tables.map((name) => `public.${name}`).join() });
      await trial.untilDelivered();
    });
    await trial.untilStreaming();
    const stream = await costOf(trial.worker, async () => {
      for (let round = 0; round < STREAM_ROUNDS; round++) await insertIntoEach(trial, tables, round, 1);
      await trial.untilDelivered();
    });
    return { snapshot, stream };
  },
});

export const MANY_CONNECTORS = growthCase({
  name: 'connectors',
  title: '100 Postgres connectors on one worker, each with a table, a publication and a slot',
  unit: 'connector',
  units: 100,
  bytesPerUnit: 1_000_000,
  async measure(trial, count) {
    const tables = tableNames(count);
    await trial.createTables(tables);
    await insertIntoEach(trial, tables, -SNAPSHOT_ROWS, SNAPSHOT_ROWS);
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
      await insertIntoEach(trial, tables, 0, CONNECTOR_STREAM_ROWS);
      await trial.untilDelivered();
    });
    // Every slot decodes the changes of all the tables, so Postgres's time grows with the square of their number.
    return { start, stream: { ...stream, isPacedByPostgres: true } };
  },
});
