import type { Postgres } from './postgres.js';
import { type Reply, request } from './rest.js';

export type ConnectorConfig = Readonly<Record<string, string>>;

interface State {
  readonly state: string;
  readonly trace?: string;
}

/** What every Postgres connector needs in order to read the server's `postgres` database. */
export function postgresSource(postgres: Postgres): ConnectorConfig {
  return {
    'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
    'database.hostname': postgres.host,
    'database.port': `${postgres.port}`,
    'database.user': 'postgres',
    'database.dbname': 'postgres',
    'plugin.name': 'pgoutput',
  };
}

function expectStatus(reply: Reply<unknown>, status: number, what: string): void {
  if (reply.status !== status) throw new Error(`The worker answered ${what} with ${reply.status}: ${reply.text}`);
}

export async function createConnector(url: string, name: string, config: ConnectorConfig): Promise<void> {
  expectStatus(await request(url, 'POST', '/connectors', { name, config }), 201, 'POST /connectors');
}

export async function deleteConnector(url: string, name: string): Promise<void> {
  expectStatus(await request(url, 'DELETE', `/connectors/${name}`), 204, `DELETE /connectors/${name}`);
}

export async function throwIfFailed(url: string, name: string): Promise<void> {
  const reply = await request<{ connector: State; tasks: State[] }>(url, 'GET', `/connectors/${name}/status`);
  // A new connector has no status for a moment.
  if (reply.status !== 200) return;
  const failed = [reply.body.connector, ...reply.body.tasks].find(({ state }) => state === 'FAILED');
  if (failed) throw new Error(`The connector ${name} failed: ${failed.trace}`);
}
