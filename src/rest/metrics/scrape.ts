import type { TaskReport } from '../../api/index.js';
import { lagMsOf, snapshotTables } from '../../support/task-report.js';
import type { RestContext } from '../route.js';
import { addClientMetrics, addWorkerTraffic } from './client-metrics.js';
import { addConnectMetrics } from './connect-metrics.js';
import { type ConnectorFacts, gatherFacts } from './facts.js';
import { Families, type Labels } from './families.js';

const ACTIVITIES = ['starting', 'working', 'idle', 'stalled', 'paused'];

/** prom-client's default metrics would keep a timer running. */
function addProcessMetrics(out: Families, version: string): void {
  const { user, system } = process.cpuUsage();
  out.gauge('penstock_build_info', "Penstock's version.", { version }, 1);
  out.counter('process_cpu_seconds_total', 'User and system CPU time.', {}, (user + system) / 1e6);
  out.gauge('process_resident_memory_bytes', 'Resident memory.', {}, process.memoryUsage.rss());
  out.gauge('process_start_time_seconds', 'When the worker started.', {}, Math.round(performance.timeOrigin / 1000));
}

function addHoldings(out: Families, { connector, plugin, holdings }: ConnectorFacts): void {
  if (plugin?.kind !== 'source') return;
  out.gauge(
    'penstock_source_check_failed',
    'Whether the source could not be asked what it retains.',
    { connector },
    !holdings,
  );
  for (const { name: slot, retainedBytes, lagBytes } of holdings ?? []) {
    out.gauge(
      'penstock_retained_wal_bytes',
      'WAL that the slot keeps on the server.',
      { connector, slot },
      retainedBytes,
    );
    out.gauge('penstock_source_lag_bytes', "WAL beyond the slot's confirmed position.", { connector, slot }, lagBytes);
  }
}

function addReport(out: Families, task: Labels, report: TaskReport): void {
  for (const activity of ACTIVITIES) {
    out.gauge(
      'penstock_task_activity',
      'What the task is doing.',
      { ...task, activity },
      report.activity?.state === activity,
    );
  }
  out.counter('penstock_source_records_total', 'Records read from the source.', task, report.recordsPolled);
  out.counter('penstock_sink_records_total', 'Records written by the sink.', task, report.recordsWritten);
  out.counter(
    'penstock_skipped_records_total',
    'Records skipped under errors.tolerance=all.',
    task,
    report.recordsSkipped,
  );
  const lagMs = lagMsOf(report);
  out.gauge(
    'penstock_source_lag_seconds',
    'How far reading is behind the source.',
    task,
    lagMs === null ? null : lagMs / 1000,
  );
  for (const { topic, partition, records } of report.lag?.partitions ?? []) {
    out.gauge(
      'penstock_sink_lag_records',
      'Records that the sink has yet to write.',
      { ...task, topic, partition },
      records,
    );
  }
  for (const { table, state, rowsDone, estimatedRows } of snapshotTables(report)) {
    const labels = { ...task, table };
    out.gauge('penstock_snapshot_rows', 'Rows of the table that the snapshot has read.', labels, rowsDone);
    out.gauge('penstock_snapshot_estimated_rows', "The server's estimate of the table's rows.", labels, estimatedRows);
    out.gauge('penstock_snapshot_finished', "Whether the table's snapshot is finished.", labels, state === 'finished');
  }
}

/** Everything is read when it is asked for, so a worker that nobody scrapes pays nothing. */
export async function scrape(context: RestContext, signal: AbortSignal): Promise<Buffer> {
  const facts = await gatherFacts(context, signal);
  const out = new Families();
  addProcessMetrics(out, context.version);
  addConnectMetrics(out, facts);
  addClientMetrics(out, facts.tasks);
  addWorkerTraffic(out);
  for (const connector of facts.connectors) addHoldings(out, connector);
  for (const job of facts.tasks) {
    const labels = { connector: job.connector, task: job.task };
    out.counter('penstock_task_restarts_total', 'Automatic restarts after a failure.', labels, job.restarts);
    if (!job.report) continue;
    addReport(out, labels, job.report);
    for (const metric of job.metrics) out.gauge(metric.name, metric.help, metric.labels, metric.value);
  }
  return out.text();
}
