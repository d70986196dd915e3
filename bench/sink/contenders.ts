import {
  KAFKA_VERSION,
  type Properties,
  STOCK_CONNECT_JVM,
  startJvmWorker,
  startPenstock,
  type Worker,
} from '../../scripts/stack/index.js';
import { resolveJars } from '../../scripts/stack/jars.js';

const SINK_VERSION = '3.5.0.Final';
/** The worker supplies these. With a Jackson of its own, every task of the sink fails. */
const LEFT_OUT =
  /^(jackson-core|jackson-databind|jackson-annotations|kafka-clients|connect-api|slf4j-api|jakarta\.ws\.rs-api)-/;

export interface Contender {
  readonly name: string;
  readonly title: string;
  start(properties: Properties): Promise<Worker>;
}

export const PENSTOCK: Contender = { name: 'penstock', title: 'Penstock', start: startPenstock };

export const DEBEZIUM: Contender = {
  name: 'debezium',
  title: `Debezium's JDBC sink ${SINK_VERSION} on Connect ${KAFKA_VERSION}, 2 GB heap`,
  async start(properties) {
    const coordinates = [`io.debezium:debezium-connector-jdbc:${SINK_VERSION}`];
    const plugins = await resolveJars(`debezium-jdbc-${SINK_VERSION}`, coordinates, LEFT_OUT);
    return startJvmWorker({ ...properties, 'plugin.path': plugins }, { runtimeFlags: STOCK_CONNECT_JVM });
  },
};
