import {
  debeziumPluginPath,
  KAFKA_VERSION,
  type Properties,
  STOCK_CONNECT_JVM,
  startJvmWorker,
  startPenstock,
  type Worker,
  workerProperties,
} from '../../scripts/stack/index.js';
import { DEBEZIUM_SINK_VERSION, debeziumSinkPluginPath } from '../../scripts/stack/real-plugins.js';
import { withLog } from '../scale/rig.js';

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
    const plugins = [await debeziumPluginPath(), await debeziumSinkPluginPath()];
    return startJvmWorker({ ...properties, 'plugin.path': plugins.join() }, { runtimeFlags: STOCK_CONNECT_JVM });
  },
};

let groups = 0;

export async function withWorker<T>(
  contender: Contender,
  bootstrap: string,
  work: (worker: Worker) => Promise<T>,
): Promise<T> {
  const worker = await contender.start(await workerProperties({ bootstrap, group: `${contender.name}-${++groups}` }));
  try {
    return await work(worker);
  } catch (error) {
    throw withLog(error, worker);
  } finally {
    await worker.kill();
  }
}

/** Both workers stay up, so that they can take turns and a slow spell of the machine falls on both alike. */
export function withBothWorkers<T>(bootstrap: string, work: (ours: Worker, theirs: Worker) => Promise<T>): Promise<T> {
  return withWorker(PENSTOCK, bootstrap, (ours) => withWorker(DEBEZIUM, bootstrap, (theirs) => work(ours, theirs)));
}
