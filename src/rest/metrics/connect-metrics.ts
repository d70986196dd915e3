import { type Traffic, threadTraffic } from '../../kafka/index.js';
import type { ScrapedJob, ScrapedWorker } from './collect.js';
import type { MetricLabels, MetricRegistry } from './registry.js';

const TASK_STATES = ['running', 'paused', 'failed', 'unassigned', 'restarting', 'destroyed'];

/** Strimzi's Metrics Reporter keeps the whole JMX group in a name, and ends that of a text attribute with `_info`. */
function reporterName(exporterName: string): string {
  const name = exporterName
    .replace(/^(worker|coordinator)_/, 'connect_$1_')
    .replace(
      /^(connect_worker_rebalance|connect_worker|connect_coordinator|connector_task|connector|task_error)_/,
      '$1_metrics_',
    );
  return name.startsWith('connector_') ? `${name}_info` : name;
}

/** Under the names that Strimzi's JMX exporter rules give, and again under those of its Metrics Reporter. */
export function addConnectMetrics(out: MetricRegistry, { connectors, tasks, isRebalancing }: ScrapedWorker): void {
  const gauge = (name: string, help: string, labels: MetricLabels, value: number | boolean): void => {
    for (const spelling of [name, reporterName(name)]) out.with(labels).gauge(`kafka_connect_${spelling}`, help, value);
  };
  gauge('worker_connector_count', 'Connectors on this worker.', {}, connectors.length);
  gauge('worker_task_count', 'Tasks on this worker.', {}, tasks.length);
  gauge('coordinator_assigned_connectors', 'Connectors assigned to this worker.', {}, connectors.length);
  gauge('coordinator_assigned_tasks', 'Tasks assigned to this worker.', {}, tasks.length);
  gauge('worker_rebalance_rebalancing', 'Whether the group is rebalancing.', {}, isRebalancing);
  for (const { connector, status, plugin } of connectors) {
    gauge('connector_status', "The connector's state.", { connector, status }, 1);
    if (!plugin) continue;
    gauge('connector_connector_class', "The connector's class.", { connector, connector_class: plugin.className }, 1);
    gauge('connector_connector_type', 'Source or sink.', { connector, connector_type: plugin.kind }, 1);
    gauge('connector_connector_version', "The plugin's version.", { connector, connector_version: plugin.version }, 1);
  }
  for (const { connector, task, status, report } of tasks) {
    const labels = { connector, task };
    gauge('connector_task_status', "The task's state.", { ...labels, status }, 1);
    // Values with equal labels add up.
    for (const state of TASK_STATES) {
      const help = `The connector's ${state} tasks on this worker.`;
      gauge(`worker_connector_${state}_task_count`, help, { connector }, status === state);
    }
    // Strimzi's table of tasks joins on this, so a failed task needs it too.
    const skipped = report?.recordsSkipped ?? 0;
    gauge('task_error_total_record_failures', 'Records that failed and were skipped.', labels, skipped);
  }
}

const JMX_GROUPS = { producer: 'producer', consumer: 'consumer', admin: 'admin_client' } as const;
/** Kafka's own rates also cover the last 30 to 60 s. */
const RATE_WINDOW_MS = 30_000;

/** The tasks' Kafka clients, under the names of Strimzi's JMX exporter rules and of its Metrics Reporter. */
export function addClientMetrics(out: MetricRegistry, tasks: readonly ScrapedJob[]): void {
  // Tasks of one thread that were given the same client.id each report the sum.
  const clients = new Map(tasks.flatMap(({ report }) => report?.clients ?? []).map((one) => [one.clientId, one]));
  for (const { role, clientId, connections, bytesIn, bytesOut } of clients.values()) {
    const group = JMX_GROUPS[role];
    const [exporter, reporter] = [`kafka_${group}`, `kafka_${group}_${group}_metrics`];
    const [forExporter, forReporter] = [out.with({ clientId }), out.with({ client_id: clientId })];
    forExporter.gauge(`${exporter}_connection_count`, 'Open connections to brokers.', connections);
    forReporter.gauge(`${reporter}_connection_count`, 'Open connections to brokers.', connections);
    for (const [direction, bytes] of Object.entries({ incoming: bytesIn, outgoing: bytesOut })) {
      const help = `The client's ${direction} bytes.`;
      forExporter.counter(`${exporter}_${direction}_byte_total`, help, bytes);
      forReporter.gauge(`${reporter}_${direction}_byte`, help, bytes);
      if (role === 'producer') {
        forReporter.gauge(`kafka_producer_producer_node_metrics_${direction}_byte`, help, bytes);
      }
    }
  }
}

interface TrafficSample {
  readonly at: number;
  readonly traffic: ReadonlyMap<string, Traffic>;
}

let older: TrafficSample = { at: 0, traffic: new Map() };
let newer = older;

/**
 * The worker's own connections, under the names of Debezium's example. Rates come from earlier scrapes, so no timer
 * runs.
 */
export function addWorkerTraffic(out: MetricRegistry): void {
  const now: TrafficSample = { at: performance.now(), traffic: threadTraffic() };
  if (now.at - newer.at >= RATE_WINDOW_MS) [older, newer] = [newer, now];
  for (const [client, traffic] of now.traffic) {
    const rate = (bytes: 'bytesIn' | 'bytesOut'): number =>
      (1000 * (traffic[bytes] - (older.traffic.get(client)?.[bytes] ?? 0))) / (now.at - older.at);
    const gauge = (name: string, help: string, value: number): void =>
      out.with({ client }).gauge(`kafka_connect_metrics_${name}`, help, value);
    gauge('connection_count', "The worker's own connections to brokers.", traffic.connections);
    gauge('incoming_byte_rate', 'Bytes a second that they receive.', rate('bytesIn'));
    gauge('outgoing_byte_rate', 'Bytes a second that they send.', rate('bytesOut'));
  }
}
