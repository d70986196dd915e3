// How a connector's health and figures are shown. None of them is shown while the worker does not answer.
import type { JSX } from 'preact';
import type { SnapshotTableProgress } from '../../api/report.js';
import type { RequestedTable } from '../../api/resend.js';
import type { ConnectorSummary, PlacedProblem, TaskSummary } from '../../cluster/health/views.js';
import { useCluster } from '../client/cluster.js';
import { count, counted, dateAndTime, duration, UNKNOWN } from '../client/format.js';
import { Code } from './controls.js';

type Tone = 'good' | 'warn' | 'bad' | 'soft';

/** Worst first. */
export const CONDITIONS = ['failed', 'unhealthy', 'starting', 'paused', 'stopped', 'healthy'] as const;
type Condition = (typeof CONDITIONS)[number];

const TONES: Readonly<Record<string, Tone>> = {
  failed: 'bad',
  unreachable: 'bad',
  unhealthy: 'warn',
  stalled: 'warn',
  healthy: 'good',
  working: 'good',
  idle: 'good',
  running: 'good',
  finished: 'good',
};

/** A failure comes first, so that pausing a connector does not hide it. */
export function conditionOf({ state, tasks, problems }: ConnectorSummary): Condition {
  const states = [state, ...tasks.map((task) => task.state)];
  if (states.includes('FAILED')) return 'failed';
  if (problems.length > 0) return 'unhealthy';
  if (state === 'PAUSED') return 'paused';
  if (state === 'STOPPED') return 'stopped';
  return states.every((each) => each === 'RUNNING') ? 'healthy' : 'starting';
}

export function Badge({ children: word }: { readonly children: string }): JSX.Element {
  const { isLive } = useCluster();
  return <span class={`badge ${(isLive && TONES[word]) || 'soft'}`}>{isLive ? word : 'unknown'}</span>;
}

export function ConnectorBadges({ connector }: { readonly connector: ConnectorSummary }): JSX.Element {
  const [condition, state] = [conditionOf(connector), connector.state.toLowerCase()];
  const isAlsoHalted = useCluster().isLive && state !== condition && (state === 'paused' || state === 'stopped');
  return (
    <span class="badges">
      <Badge>{condition}</Badge>
      {isAlsoHalted && <Badge>{state}</Badge>}
    </span>
  );
}

export const taskWord = ({ state, activity }: TaskSummary): string =>
  (state === 'RUNNING' && activity) || state.toLowerCase();

/** A figure that is only true now. */
export function Live({ children }: { readonly children: string }): JSX.Element {
  return <>{useCluster().isLive ? children : UNKNOWN}</>;
}

export function ProblemList({ problems }: { readonly problems: readonly PlacedProblem[] }): JSX.Element {
  const now = Date.parse(useCluster().time);
  return (
    <ul class="problems">
      {problems.map(({ code, since, message, remedy, sql, task }, index) => (
        <li key={index}>
          <p>
            <code>{code}</code>{' '}
            <span class="soft">
              {task !== undefined && `in task ${task}, `}for {duration(Math.max(0, now - Date.parse(since)) / 1000)},
              since {dateAndTime(since)}
            </span>
          </p>
          <p>{message}</p>
          <p>
            <b>What to do:</b> {remedy}
          </p>
          {sql && <Code>{sql}</Code>}
        </li>
      ))}
    </ul>
  );
}

interface ProgressProps {
  readonly label: string;
  readonly done: number;
  /** Null if it is not known. */
  readonly total: number | null;
  readonly text: string;
}

export function Progress({ label, done, total, text }: ProgressProps): JSX.Element {
  const share = total === null ? undefined : total > 0 ? Math.min(1, done / total) : 1;
  return (
    <div class="progress">
      <span>{label}</span>
      <progress key={share === undefined} aria-label={label} value={share} />
      <span class="soft">{text}</span>
    </div>
  );
}

export function TableProgress({ table }: { readonly table: SnapshotTableProgress | RequestedTable }): JSX.Element {
  const { state, rowsDone, estimatedRows } = table;
  const isFinished = state === 'finished';
  const rows =
    isFinished || !estimatedRows
      ? counted(rowsDone, 'row')
      : `${count(rowsDone)} of about ${counted(estimatedRows, 'row')}`;
  // Only a table that is being read gets the bar that moves.
  const total = isFinished ? rowsDone : estimatedRows || (state === 'reading' ? null : Number.POSITIVE_INFINITY);
  return <Progress label={table.table} done={rowsDone} total={total} text={`${rows}, ${state}`} />;
}
