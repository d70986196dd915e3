import type { TaskReport } from '../../api/index.js';
import { healthError } from '../../cluster/health/error-codes.js';
import { lagMsOf, snapshotTables } from '../../support/task-report.js';
import type { Call, RestContext } from '../route.js';
import { collect, type ScrapedJob, type ScrapedProblem } from './collect.js';
import { addClientMetrics, addConnectMetrics, addWorkerTraffic } from './connect-metrics.js';
import { MetricRegistry } from './registry.js';

const ACTIVITIES = ['starting', 'working', 'idle', 'stalled', 'paused'];

function addProcessMetrics(out: MetricRegistry, version: string): void {
  const { user, system } = process.cpuUsage();
  out.with({ version }).gauge('penstock_build_info', "Penstock's version.", 1);
  out.counter('process_cpu_seconds_total', 'User and system CPU time.', (user + system) / 1e6);
  out.gauge('process_resident_memory_bytes', 'Resident memory.', process.memoryUsage.rss());
  out.gauge('process_start_time_seconds', 'When the worker started.', Math.round(performance.timeOrigin / 1000));
}

function addHoldings(out: MetricRegistry, { plugin, holdings, problems }: ScrapedJob): void {
  if (plugin?.kind !== 'source') return;
  const hasFailed = problems.some(({ code }) => code === healthError.codes.SOURCE_NOT_CHECKED.code);
  out.gauge('penstock_source_check_failed', 'Whether the source could not be asked what it retains.', hasFailed);
  for (const { name, retainedBytes, lagBytes } of holdings ?? []) {
    const slot = out.with({ slot: name });
    slot.gauge('penstock_retained_wal_bytes', 'WAL that the slot keeps on the server.', retainedBytes);
    slot.gauge('penstock_source_lag_bytes', "WAL beyond the slot's confirmed position.", lagBytes);
  }
}

function addSinkLag(out: MetricRegistry, { sinkLag }: ScrapedJob): void {
  out.gauge(
    'penstock_sink_lag_seconds',
    'The age of the oldest record that the sink has yet to write.',
    sinkLag?.seconds,
  );
  for (const { topic, partition, records } of sinkLag?.partitions ?? []) {
    out
      .with({ topic, partition })
      .gauge('penstock_sink_lag_records', 'Records that the sink has yet to write.', records);
  }
}

/** A connector has one series for each code, with the time of the oldest such problem. */
function addProblems(out: MetricRegistry, problems: readonly ScrapedProblem[]): void {
  const newestFirst = problems.toSorted((a, b) => Date.parse(b.since) - Date.parse(a.since));
  const oldest = new Map(newestFirst.map((problem) => [`${problem.code} ${problem.connector}`, problem]));
  for (const { connector, code, since } of oldest.values()) {
    const series = out.with({ connector, code });
    series.gauge('penstock_problem', 'A problem that penstock status lists.', 1);
    series.gauge('penstock_problem_start_time_seconds', 'When the problem began.', Date.parse(since) / 1000);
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
  for (const { table: name, state, rowsDone, estimatedRows } of snapshotTables(report)) {
    const table = out.with({ table: name });
    table.gauge('penstock_snapshot_rows', 'Rows of the table that the snapshot has read.', rowsDone);
    table.gauge('penstock_snapshot_estimated_rows', "The server's estimate of the table's rows.", estimatedRows);
    table.gauge('penstock_snapshot_finished', "Whether the table's snapshot is finished.", state === 'finished');
  }
}

/** Only a scrape sets off the questions behind it, so a worker that nobody scrapes pays nothing. */
export async function scrape(call: Call, context: RestContext): Promise<Buffer> {
  const worker = await collect(call, context);
  const out = new MetricRegistry();
  addProcessMetrics(out, context.version);
  addConnectMetrics(out, worker);
  addClientMetrics(out, worker.tasks);
  addWorkerTraffic(out);
  addProblems(out, worker.problems);
  for (const job of worker.connectors) {
    addHoldings(out.with({ connector: job.connector }), job);
    addSinkLag(out.with({ connector: job.connector, task: '' }), job);
  }
  for (const job of worker.tasks) {
    const { connector, task, restarts, report } = job;
    const ofTask = out.with({ connector, task });
    addSinkLag(ofTask, job);
    ofTask.counter('penstock_task_restarts_total', 'Automatic restarts after a failure.', restarts);
    if (report) addReport(ofTask, report);
  }
  for (const { metrics } of [...worker.connectors, ...worker.tasks]) {
    for (const { name, help, labels, value } of metrics) out.with(labels).gauge(name, help, value);
  }
  return out.text();
}
