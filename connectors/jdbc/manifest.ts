import type { PluginEntry } from 'penstock/api';

export const plugins: readonly PluginEntry[] = [
  {
    kind: 'source',
    className: 'io.confluent.connect.jdbc.JdbcSourceConnector',
    taskClassName: 'io.confluent.connect.jdbc.source.JdbcSourceTask',
    version: '10.10.0',
    load: async () => (await import('./source/connector.js')).jdbcSource('confluent'),
  },
  {
    kind: 'source',
    className: 'io.aiven.connect.jdbc.JdbcSourceConnector',
    taskClassName: 'io.aiven.connect.jdbc.source.JdbcSourceTask',
    version: '6.12.0',
    load: async () => (await import('./source/connector.js')).jdbcSource('aiven'),
  },
];
