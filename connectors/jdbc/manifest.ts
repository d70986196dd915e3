import type { Config, PluginEntry } from 'penstock/api';
import { DEBEZIUM_VERSION } from '#src/support/versions.js';
import { KNOWN_URL_PREFIX } from './db/url.js';

/** A URL that is missing or still a placeholder is left to the built-in, which says what is wrong with it. */
function handles(config: Config): boolean {
  const url = config['connection.url']?.trim() ?? '';
  return !/^jdbc:/i.test(url) || KNOWN_URL_PREFIX.test(url);
}

export const plugins: readonly PluginEntry[] = [
  {
    kind: 'source',
    className: 'io.confluent.connect.jdbc.JdbcSourceConnector',
    taskClassName: 'io.confluent.connect.jdbc.source.JdbcSourceTask',
    version: '10.10.0',
    handles,
    load: async () => (await import('./source/connector.js')).jdbcSource('confluent'),
  },
  {
    kind: 'source',
    className: 'io.aiven.connect.jdbc.JdbcSourceConnector',
    taskClassName: 'io.aiven.connect.jdbc.source.JdbcSourceTask',
    version: '6.12.0',
    handles,
    load: async () => (await import('./source/connector.js')).jdbcSource('aiven'),
  },
  {
    kind: 'sink',
    className: 'io.confluent.connect.jdbc.JdbcSinkConnector',
    taskClassName: 'io.confluent.connect.jdbc.sink.JdbcSinkTask',
    version: '10.10.0',
    handles,
    load: async () => (await import('./sink/connector.js')).jdbcSink('confluent'),
  },
  {
    kind: 'sink',
    className: 'io.aiven.connect.jdbc.JdbcSinkConnector',
    taskClassName: 'io.aiven.connect.jdbc.sink.JdbcSinkTask',
    version: '6.12.0',
    handles,
    load: async () => (await import('./sink/connector.js')).jdbcSink('confluent'),
  },
  {
    kind: 'sink',
    className: 'io.debezium.connector.jdbc.JdbcSinkConnector',
    taskClassName: 'io.debezium.connector.jdbc.JdbcSinkConnectorTask',
    version: DEBEZIUM_VERSION,
    handles,
    load: async () => (await import('./sink/connector.js')).jdbcSink('debezium'),
  },
];
