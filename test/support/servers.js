import { randomBytes } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import pg from 'pg';

function required(variable, example) {
  const value = process.env[variable];
  if (value) return value;
  throw new Error(
    `${variable} is not set. Run this file with "npm test -- FILE", which starts the servers, ` +
      `or name your own server, as in ${variable}=${example}`,
  );
}

/** The shared broker's `host:port`. */
export const kafkaBootstrap = () => required('PENSTOCK_TEST_KAFKA', '127.0.0.1:9092');

/** The shared Postgres server, as a superuser's URL. */
export const postgresUrl = () => required('PENSTOCK_TEST_POSTGRES', 'postgres://postgres@127.0.0.1:5432');

/** Fit for a topic, a group, a database and a slot alike, provided the prefix is. */
export const uniqueName = (prefix) => `${prefix}_${randomBytes(5).toString('hex')}`;

/** Retries until `attempt` stops throwing, and returns its value. At the deadline it throws the last error. */
export async function eventually(attempt, { timeoutMs = 60_000, intervalMs = 50 } = {}) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() >= deadline) throw error;
    }
    await delay(intervalMs);
  }
}

async function connect(options) {
  const client = new pg.Client(options);
  // Tests end sessions and servers on purpose. The next query still fails.
  client.on('error', () => {});
  await client.connect();
  return client;
}

async function asAdmin(connection, work) {
  const admin = await connect({ ...connection, database: 'postgres' });
  try {
    await work(admin);
  } finally {
    await admin.end();
  }
}

async function dropDatabase(admin, name) {
  // Otherwise a connector that is still running would take its slot back.
  await admin.query(`ALTER DATABASE ${name} ALLOW_CONNECTIONS false`);
  await eventually(async () => {
    await admin.query('SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1', [name]);
    await admin.query('SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = $1', [
      name,
    ]);
    await admin.query(`DROP DATABASE ${name} WITH (FORCE)`);
  });
}

/**
 * A new database, which is dropped with its slots after the test `t`. With `url` it is made on a private server
 * instead, and left to go with that server. `connection` holds the options for another `pg.Client`.
 */
export async function createDatabase(t, { url } = {}) {
  const server = new URL(url ?? postgresUrl());
  const name = uniqueName('test');
  const connection = {
    host: server.hostname,
    port: Number(server.port || 5432),
    user: decodeURIComponent(server.username),
    password: decodeURIComponent(server.password),
    database: name,
  };
  await asAdmin(connection, (admin) => admin.query(`CREATE DATABASE ${name}`));
  const client = await connect(connection);
  t.after(async () => {
    await client.end();
    if (!url) await asAdmin(connection, (admin) => dropDatabase(admin, name));
  });
  return {
    name,
    client,
    connection,
    query: (text, values) => client.query(text, values),
    config: {
      'database.hostname': connection.host,
      'database.port': `${connection.port}`,
      'database.user': connection.user,
      'database.password': connection.password,
      'database.dbname': name,
    },
  };
}

export const silentLog = { debug() {}, info() {}, warn() {}, error() {} };

/** A logger that keeps `{ level, message }` in `entries`. `messages('warn')` gives one level's texts. */
export function recordingLog() {
  const entries = [];
  const at = (level) => (message) => void entries.push({ level, message });
  return {
    entries,
    messages: (level) => entries.filter((entry) => !level || entry.level === level).map((entry) => entry.message),
    debug: at('debug'),
    info: at('info'),
    warn: at('warn'),
    error: at('error'),
  };
}
