import {
  KAFKA_VERSION,
  type Properties,
  STOCK_CONNECT_JVM,
  startJvmWorker,
  startPenstock,
  type Worker,
} from '../../scripts/stack/index.js';
import { DEBEZIUM_SINK_VERSION, debeziumSinkPluginPath } from '../../scripts/stack/real-plugins.js';

export interface Contender {
  readonly name: string;
  readonly title: string;
  start(properties: Properties): Promise<Worker>;
}

export const PENSTOCK: Contender = { name: 'penstock', title: 'Penstock', start: startPenstock };

export const DEBEZIUM: Contender = {
  name: 'debezium',
  title: `Debezium's JDBC sink ${DEBEZIUM_SINK_VERSION} on Connect ${KAFKA_VERSION}, 2 GB heap`,
  async start(properties) {
    const plugins = await debeziumSinkPluginPath();
    return startJvmWorker({ ...properties, 'plugin.path': plugins }, { runtimeFlags: STOCK_CONNECT_JVM });
  },
};
