import type { TaskReport } from '../../api/index.js';
import { lagMsOf, snapshotTables } from '../../support/task-report.js';
import type { RestContext } from '../route.js';
import { collect, type ScrapedConnector } from './collect.js';
import { addClientMetrics, addConnectMetrics, addWorkerTraffic } from './connect-metrics.js';
import { MetricRegistry } from './registry.js';

const ACTIVITIES = ['starting', 'working', 'idle', 'stalled', 'paused'];

/** prom-client's default metrics would keep a timer running. */
function addProcessMetrics(out: MetricRegistry, version: string): void {
  const { user, system } = process.cpuUsage();
  out.with({ version }).gauge('penstock_build_info', "Penstock's version.", 1);
  out.counter('process_cpu_seconds_total', 'User and system CPU time.', (user + system) / 1e6);
  out.gauge('process_resident_memory_bytes', 'Resident memory.', process.memoryUsage.rss());
  out.gauge('process_start_time_seconds', 'When the worker started.', Math.round(performance.timeOrigin / 1000));
}

function addHoldings(out: MetricRegistry, { plugin, holdings }: ScrapedConnector): void {
  if (plugin?.kind !== 'source') return;
  out.gauge('penstock_source_check_failed', 'Whether the source could not be asked what it retains.', !holdings);
  for (const { name, retainedBytes, lagBytes } of holdings ?? []) {
    const slot = out.with({ slot: name });
    slot.gauge('penstock_retained_wal_bytes', 'WAL that the slot keeps on the server.', retainedBytes);
    slot.gauge('penstock_source_lag_bytes', "WAL beyond the slot's confirmed position.", lagBytes);
  }
}

function addReport(out: MetricRegistry, report: TaskReport): void {
  const current = report.activity?.state;
  for (const activity of ACTIVITIES) {
    out.with({ activity }).gauge('penstock_task_activity', 'What the task is doing.', activity === current);
  }
  out.counter('penstock_source_records_total', 'Records read from the source.', report.recordsPolled);
  out.counter('penstock_sink_records_total', 'Records written by the sink.', report.recordsWritten);
  out.counter('penstock_skipped_records_total', 'Records skipped under errors.tolerance=all.', report.recordsSkipped);
  const lagMs = lagMsOf(report);
  out.gauge('penstock_source_lag_seconds', 'How far reading is behind the source.', lagMs && lagMs / 1000);
  for (const { topic, partition, records } of report.lag?.partitions ?? []) {
    out
      .with({ topic, partition })
      .gauge('penstock_sink_lag_records', 'Records that the sink has yet to write.', records);
  }
  for (const { table: name, state, rowsDone, estimatedRows } of snapshotTables(report)) {
    const table = out.with({ table: name });
    table.gauge('penstock_snapshot_rows', 'Rows of the table that the snapshot has read.', rowsDone);
    table.gauge('penstock_snapshot_estimated_rows', "The server's estimate of the table's rows.", estimatedRows);
    table.gauge('penstock_snapshot_finished', "Whether the table's snapshot is finished.", state === 'finished');
  }
}

/** Everything is read when it is asked for, so a worker that nobody scrapes pays nothing. */
export async function scrape(context: RestContext, signal: AbortSignal): Promise<Buffer> {
  const worker = await collect(context, signal);
  const out = new MetricRegistry();
  addProcessMetrics(out, context.version);
  addConnectMetrics(out, worker);
  addClientMetrics(out, worker.tasks);
  addWorkerTraffic(out);
  for (const job of worker.connectors) addHoldings(out.with({ connector: job.connector }), job);
  for (const { connector, task, restarts, report } of worker.tasks) {
    const ofTask = out.with({ connector, task });
    ofTask.counter('penstock_task_restarts_total', 'Automatic restarts after a failure.', restarts);
    if (report) addReport(ofTask, report);
  }
  for (const { metrics } of [...worker.connectors, ...worker.tasks]) {
    for (const { name, help, labels, value } of metrics) out.with(labels).gauge(name, help, value);
  }
  return out.text();
}
