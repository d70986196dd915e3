import { DEBEZIUM_VERSION, type PluginEntry } from 'penstock/api';

export const plugins: readonly PluginEntry[] = [
  {
    kind: 'source',
    className: 'io.debezium.connector.postgresql.PostgresConnector',
    taskClassName: 'io.debezium.connector.postgresql.PostgresConnectorTask',
    version: DEBEZIUM_VERSION,
    load: async () => (await import('./connector.js')).postgresConnector,
  },
];
