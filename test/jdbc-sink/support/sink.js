import { plugins } from '#connectors/jdbc/manifest.js';
import { recordingLog } from '../../support/servers.js';

export const CONFLUENT = 'io.confluent.connect.jdbc.JdbcSinkConnector';
export const AIVEN = 'io.aiven.connect.jdbc.JdbcSinkConnector';
export const DEBEZIUM = 'io.debezium.connector.jdbc.JdbcSinkConnector';

export const UPSERT = { 'insert.mode': 'upsert', 'pk.mode': 'record_key', 'delete.enabled': 'true' };
export const MIRROR = {
  'insert.mode': 'upsert',
  'primary.key.mode': 'record_key',
  'delete.enabled': 'true',
  'schema.evolution': 'basic',
};

export const connectorOf = (className) => plugins.find((plugin) => plugin.className === className).load();

export const configOf = (database, className, settings) => ({
  'connection.url': database.url(),
  [className === DEBEZIUM ? 'connection.username' : 'connection.user']: database.user,
  'connection.password': database.password,
  ...settings,
});

/** A task that tolerates refused records, and keeps each one's offset and message in `refused`. */
export async function startSink(t, database, className, settings, context) {
  const ended = new AbortController();
  const log = recordingLog();
  const refused = [];
  const task = await (await connectorOf(className)).startTask(configOf(database, className, settings), {
    connectorName: 'sink',
    taskId: 0,
    log,
    signal: ended.signal,
    reject: async ({ origin }, error) => void refused.push({ offset: Number(origin.offset), message: error.message }),
    partitionCount: async () => 1,
    ...context,
  });
  t.after(() => task.stop().finally(() => ended.abort()));
  let offset = 0n;
  const prepare = (...records) => {
    const read = records.map((record) => ({
      ...record,
      origin: { topic: record.topic, partition: 0, offset: offset++ },
    }));
    task.prepare(read);
    return read;
  };
  return { prepare, put: (...records) => task.put(prepare(...records)), refused, log, task };
}
