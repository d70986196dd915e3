import type { ScrapedWorker } from './collect.js';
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
