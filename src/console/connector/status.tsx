import type { JSX } from 'preact';
import type { TaskReport } from '../../api/report.js';
import type { TaskSummary } from '../../cluster/health/views.js';
import type { TaskHealth } from '../../rest/views.js';
import { runAction } from '../client/actions.js';
import { call, connectorPath } from '../client/api.js';
import { rateOf, useCluster } from '../client/cluster.js';
import { count, counted, duration, lagText, UNKNOWN } from '../client/format.js';
import { usePolled } from '../client/use-reading.js';
import { Chart } from '../widgets/chart.js';
import { Button, Card, Code, Notice } from '../widgets/controls.js';
import { Badge, Live, ProblemList, TableProgress, taskWord } from '../widgets/health.js';
import { Pages } from '../widgets/pages.js';
import { readDetails, reportsOf, type TabProps } from './tab.js';

const PAGE_SIZE = 15;
const TABLE_ORDER = ['reading', 'waiting', 'finished'];

function Trace({ summary, trace }: { readonly summary: string; readonly trace: string | undefined }) {
  if (!trace) return null;
  return (
    <details>
      <summary>{summary}</summary>
      <Code>{trace}</Code>
    </details>
  );
}

interface TaskProps {
  readonly name: string;
  readonly task: TaskSummary;
  readonly details: TaskHealth | undefined;
}

function Task({ name, task, details }: TaskProps): JSX.Element {
  const { id, worker_id: worker, phase, records, skipped } = task;
  const waitingFor = details?.report?.activity?.waitingFor;
  const facts = [
    phase,
    records !== null && counted(records, 'record'),
    skipped && `${count(skipped)} skipped`,
    waitingFor && `waits for ${waitingFor}`,
  ];
  const restart = (): Promise<boolean> =>
    runAction(`Restarting task ${id} of ${name}`, async () => {
      await call('POST', connectorPath(name, `/tasks/${id}/restart`));
      return `Restarted task ${id} of ${name}.`;
    });
  return (
    <li>
      <div class="heading">
        <p>
          <b>Task {id}</b> <Badge>{taskWord(task)}</Badge> <span class="soft">{worker && `on ${worker}`}</span>
          <small>
            <Live>{facts.filter(Boolean).join(', ')}</Live>
          </small>
        </p>
        {useCluster().mayChange && <Button onPress={restart}>Restart task {id}</Button>}
      </div>
      <Trace summary="Trace" trace={details?.trace} />
    </li>
  );
}

function Snapshot({ reports }: { readonly reports: readonly TaskReport[] }) {
  const tables = reports
    .flatMap(({ snapshot }) => snapshot?.tables ?? [])
    .sort((a, b) => TABLE_ORDER.indexOf(a.state) - TABLE_ORDER.indexOf(b.state));
  if (tables.length === 0) return null;
  const finished = tables.filter(({ state }) => state === 'finished').length;
  return (
    <Card title="Snapshot">
      <p class="soft">
        {count(finished)} of {counted(tables.length, 'table')} finished
      </p>
      <Pages items={tables} size={PAGE_SIZE}>
        {(page) => page.map((table) => <TableProgress key={table.table} table={table} />)}
      </Pages>
    </Card>
  );
}

interface FiguresProps {
  readonly title: string;
  readonly headings: readonly string[];
  /** Each begins with its name. */
  readonly rows: readonly (readonly string[])[];
}

function Figures({ title, headings, rows }: FiguresProps) {
  if (rows.length === 0) return null;
  const classOf = (column: number): string | undefined => (column > 0 ? 'figure' : undefined);
  return (
    <Card title={title}>
      <Pages items={rows} size={PAGE_SIZE}>
        {(page) => (
          <table>
            <thead>
              <tr>
                {headings.map((heading, column) => (
                  <th key={heading} class={classOf(column)}>
                    {heading}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {page.map((row) => (
                <tr key={row[0]}>
                  {row.map((cell, column) => (
                    <td key={headings[column]} class={classOf(column)}>
                      {cell}
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </Pages>
    </Card>
  );
}

function polledTables(reports: readonly TaskReport[]): string[][] {
  return reports
    .flatMap(({ tables = [] }) => tables)
    .filter((table) => 'lagMs' in table)
    .map(({ table, phase, records, lagMs }) => [
      String(table),
      String(phase ?? UNKNOWN),
      count(typeof records === 'number' ? records : null),
      typeof lagMs === 'number' ? duration(lagMs / 1000) : UNKNOWN,
    ]);
}

function partitionLags(reports: readonly TaskReport[]): string[][] {
  return reports
    .flatMap(({ lag }) => lag?.partitions ?? [])
    .sort((a, b) => b.records - a.records)
    .map(({ topic, partition, records }) => [`${topic}-${partition}`, count(records)]);
}

export function StatusTab({ connector }: TabProps): JSX.Element {
  const { name, problems, tasks, samples, lag } = connector;
  const { isLive } = useCluster();
  const { value, error } = usePolled(name, (signal) => readDetails(name, signal));
  const reports = error === null && isLive ? reportsOf(value) : [];
  return (
    <>
      {problems.length > 0 && (
        <Card title="Problems">
          <ProblemList problems={problems} />
        </Card>
      )}
      <div class="halves">
        <Chart
          title="Records a second"
          current={count(rateOf(connector))}
          samples={samples}
          measure="rate"
          format={count}
        />
        <Chart title="Lag" current={lagText(lag)} samples={samples} measure="lagSeconds" format={duration} />
      </div>
      <Card title="Tasks">
        {error && isLive && <Notice tone="warn">The tasks' reports are late.</Notice>}
        <Trace summary="Trace of the connector itself" trace={value?.connector.trace} />
        {tasks.length === 0 && <p class="soft">It has no tasks.</p>}
        <ul class="plain divided">
          {tasks.map((task) => (
            <Task key={task.id} name={name} task={task} details={value?.tasks.find(({ id }) => id === task.id)} />
          ))}
        </ul>
      </Card>
      <Snapshot reports={reports} />
      <Figures title="Tables" headings={['Table', 'Phase', 'Records', 'Lag']} rows={polledTables(reports)} />
      <Figures title="Partitions" headings={['Partition', 'Records to write']} rows={partitionLags(reports)} />
    </>
  );
}
