import type { PluginEntry } from 'penstock/api';
import { DEBEZIUM_VERSION } from '#src/support/versions.js';

export const plugins: readonly PluginEntry[] = [
  {
    kind: 'source',
    className: 'io.debezium.connector.postgresql.PostgresConnector',
    taskClassName: 'io.debezium.connector.postgresql.PostgresConnectorTask',
    version: DEBEZIUM_VERSION,
    load: async () => (await import('./connector.js')).postgresConnector,
  },
];
