import { after } from 'node:test';
import { createConnection } from 'mysql2/promise';
import { startMysql } from '#scripts/stack/index.js';
import { createDatabase, uniqueName } from '../../support/servers.js';

/** `rows` gives arrays of the server's own text. The database lasts for the test `t`, or else for the file. */
export async function postgresDatabase(t = { after }) {
  const { client, connection, config } = await createDatabase(t);
  await client.query("SET TimeZone = 'UTC'");
  const asText = { getTypeParser: () => (text) => text };
  return {
    ...connection,
    config,
    isPostgres: true,
    url: (port = connection.port) => `jdbc:postgresql://${connection.host}:${port}/${connection.database}`,
    rows: async (text) => [await client.query({ text, rowMode: 'array', types: asText })].flat().at(-1).rows,
  };
}

/** The same, on a server of its own. */
export async function mysqlDatabase(flavor, t = { after }) {
  const server = await startMysql({
    flavor,
    settings: { 'max-allowed-packet': '4M', 'performance-schema': flavor === 'mysql' ? 'ON' : 'OFF' },
  });
  const { host, port } = server;
  const typeCast = (field) => field.string('utf8');
  const client = await createConnection({ host, port, user: 'root', rowsAsArray: true, typeCast });
  client.on('error', () => {});
  t.after(() => {
    client.destroy();
    return server.stop();
  });
  const database = uniqueName('test');
  await client.query(`CREATE DATABASE ${database}`);
  await client.query(`USE ${database}`);
  await client.query("SET sql_mode = CONCAT(@@sql_mode, ',ANSI_QUOTES')");
  return {
    host,
    port,
    database,
    user: 'root',
    password: '',
    isPostgres: false,
    url: (through = port) => `jdbc:${flavor}://${host}:${through}/${database}`,
    rows: async (sql) => (await client.query(sql))[0],
  };
}
