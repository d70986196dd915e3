import type { ConnectorConfig } from '../scripts/stack/connectors.js';
import {
  DEBEZIUM_VERSION,
  KAFKA_VERSION,
  type Properties,
  STOCK_CONNECT_JVM,
  startJvmWorker,
  startPenstock,
  type Worker,
} from '../scripts/stack/index.js';

export interface Contender {
  readonly name: string;
  readonly title: string;
  start(properties: Properties, profileDirectory: string | undefined): Promise<Worker>;
  /** Settings that make the table's snapshot come in the order of created_at, then id. */
  sortedSnapshot(table: string): ConnectorConfig;
}

export const PENSTOCK: Contender = {
  name: 'penstock',
  title: 'Penstock',
  start: (properties, profileDirectory) =>
    startPenstock(properties, {
      runtimeFlags: profileDirectory ? ['--cpu-prof', `--cpu-prof-dir=${profileDirectory}`] : [],
    }),
  sortedSnapshot: () => ({ 'snapshot.scan.order.columns': 'created_at' }),
};

export const DEBEZIUM: Contender = {
  name: 'debezium',
  title: `Debezium ${DEBEZIUM_VERSION} on Connect ${KAFKA_VERSION}, 2 GB heap`,
  start: (properties) => startJvmWorker(properties, { runtimeFlags: STOCK_CONNECT_JVM }),
  sortedSnapshot: (table) => ({
    'snapshot.select.statement.overrides': table,
    [`snapshot.select.statement.overrides.${table}`]: `SELECT * FROM ${table} ORDER BY created_at, id`,
  }),
};
