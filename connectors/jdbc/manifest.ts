import type { PluginEntry } from 'penstock/api';
import { DEBEZIUM_VERSION } from '#src/support/versions.js';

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
  {
    kind: 'sink',
    className: 'io.confluent.connect.jdbc.JdbcSinkConnector',
    taskClassName: 'io.confluent.connect.jdbc.sink.JdbcSinkTask',
    version: '10.10.0',
    load: async () => (await import('./sink/connector.js')).jdbcSink('confluent'),
  },
  {
    kind: 'sink',
    className: 'io.aiven.connect.jdbc.JdbcSinkConnector',
    taskClassName: 'io.aiven.connect.jdbc.sink.JdbcSinkTask',
    version: '6.12.0',
    load: async () => (await import('./sink/connector.js')).jdbcSink('confluent'),
  },
  {
    kind: 'sink',
    className: 'io.debezium.connector.jdbc.JdbcSinkConnector',
    taskClassName: 'io.debezium.connector.jdbc.JdbcSinkConnectorTask',
    version: DEBEZIUM_VERSION,
    load: async () => (await import('./sink/connector.js')).jdbcSink('debezium'),
  },
];
