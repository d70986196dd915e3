import { createConnector } from '../../scripts/stack/connectors.js';
import { startPenstock } from '../../scripts/stack/index.js';
import { type Cost, costOf, growthCase } from './growth.js';
import { type Trial, tableNames } from './trial.js';

const ROWS_IN_EACH = 10;

/** Puts the tables' rows on their topics, as JSON with schemas. Another worker does it, whose memory does not count. */
async function fillTopics(trial: Trial, tables: readonly string[], rows: number): Promise<void> {
  await trial.createTables(tables);
  await trial.fill(tables, 1, rows);
  const source = await startPenstock(await trial.rig.workerProperties());
  try {
    const settings = { 'snapshot.mode': 'initial_only', 'producer.override.compression.type': 'lz4' };
    await createConnector(source.url, 'source', trial.sourceConfig(settings));
    await trial.untilDelivered();
  } finally {
    await source.stop();
  }
}

/** The sink creates a copy of each table, which must come out equal. */
async function copyTables(trial: Trial, tables: readonly string[], rows: number): Promise<Record<string, Cost>> {
  const { database, rig } = trial;
  await fillTopics(trial, tables, rows);
  const lastId = async (table: string): Promise<number> => {
    if (!(await database.query(`SELECT WHERE to_regclass('copy_${table}') IS NOT NULL`)).rowCount) return 0;
    return Number((await database.query(`SELECT max(id) FROM copy_${table}`)).rows[0].max);
  };
  const copy = await costOf(trial.worker, async () => {
    await trial.start({
      'connector.class': 'io.debezium.connector.jdbc.JdbcSinkConnector',
      topics: tables.map((table) => trial.topicOf(table)).join(),
      'connection.url': `jdbc:postgresql://${rig.postgres.host}:${rig.postgres.port}/${trial.name}`,
      'connection.username': 'postgres',
      'connection.password': 'unused',
      'collection.name.format': 'copy_${source.table}',
      'schema.evolution': 'basic',
    });
    for (const table of tables) await trial.until(`the copy of ${table}`, rows, () => lastId(table));
  });
  for (const table of tables) {
    const { rowCount } = await database.query(
      `SELECT FROM ${table} s FULL JOIN copy_${table} c USING (id) WHERE s::text IS DISTINCT FROM c::text LIMIT 1`,
    );
    if (rowCount !== 0) throw new Error(`The copy of ${table} differs from it.`);
  }
  return { copy };
}

export const SINK_ROWS = growthCase({
  name: 'sink-rows',
  title: 'The JDBC sink, with 600,000 rows for one table',
  unit: 'row',
  units: 600_000,
  measure: (trial, rows) => copyTables(trial, ['orders'], rows),
});

export const SINK_TABLES = growthCase({
  name: 'sink-tables',
  title: `The JDBC sink, with 300 tables to create, and ${ROWS_IN_EACH} rows for each`,
  unit: 'table',
  units: 300,
  bytesPerUnit: 50_000,
  measure: (trial, count) => copyTables(trial, tableNames(count), ROWS_IN_EACH),
});
