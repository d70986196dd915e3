import type { Problem, TaskReport } from '../../api/index.js';
import { describeGap, problemOf, reportedProblems, requestedSnapshots } from '../../support/task-report.js';
import { healthError } from './error-codes.js';

const { codes } = healthError;

const JAVA_FRAME = /^\t+(at |\.\.\. )/;

/** A locked table holds up each of its topic's partitions, which is one problem. */
function heldProblems({ heldTopics = [] }: TaskReport, longAgo: number): Problem[] {
  const problems = new Map<string, Problem>();
  for (const { topic, code, since, message, remedy, sql } of heldTopics) {
    if (Date.parse(since) > longAgo || problems.has(`${topic} ${code}`)) continue;
    const text = `The topic ${topic} is held up. ${message}`;
    problems.set(`${topic} ${code}`, { code, since, message: text, remedy, ...(sql && { sql }) });
  }
  return [...problems.values()];
}

function stallProblems({ activity, heldTopics = [], retryingAfter }: TaskReport): Problem[] {
  if (activity?.state !== 'stalled' || activity.waitingSince === null) return [];
  // A held topic is the task's wait too, and its own problem says more.
  if (!retryingAfter && heldTopics.some(({ since }) => since === activity.waitingSince)) return [];
  const message = `The task waits for ${activity.waitingFor}`.replace(/\.?$/, '.');
  return [problemOf(codes.TASK_STALLED, message, Date.parse(activity.waitingSince))];
}

/** Dead letters are counted in their topic instead, which outlasts the task. */
function skipProblems({ skips, recordsSkipped = 0 }: TaskReport, deadLetterTopic: string | null): Problem[] {
  if (!skips || deadLetterTopic !== null) return [];
  const records = recordsSkipped === 1 ? '1 record was' : `${recordsSkipped.toLocaleString('en-US')} records were`;
  return [problemOf(codes.RECORDS_SKIPPED, `${records} skipped. The latest: ${skips.latest}`, Date.parse(skips.since))];
}

function snapshotProblems(report: TaskReport): Problem[] {
  return requestedSnapshots(report).flatMap(({ id, tables, endedAt, requestedAt }) =>
    tables
      .filter(({ state }) => state === 'failed')
      .map(({ table, error }) => {
        const message = table ? `The snapshot ${id} of ${table} was given up. ${error}` : String(error);
        return problemOf(codes.SNAPSHOT_GIVEN_UP, message, Date.parse(endedAt ?? requestedAt) || Date.now());
      }),
  );
}

function topicProblems({ missingTopics = [], subscription }: TaskReport): Problem[] {
  if (!subscription) return [];
  const missing = missingTopics.map((topic) => `The topic ${topic} does not exist.`);
  const messages = subscription.topics === 0 && missing.length === 0 ? ['No topic matches topics.regex.'] : missing;
  return messages.map((message) => problemOf(codes.TOPIC_MISSING, message, Date.parse(subscription.since)));
}

/** What a running task's report shows to be wrong. A wait that began after `longAgo` is not yet a problem. */
export function taskProblems(report: TaskReport, deadLetterTopic: string | null, longAgo: number): Problem[] {
  return [
    ...reportedProblems(report),
    ...heldProblems(report, longAgo),
    ...stallProblems(report),
    ...skipProblems(report, deadLetterTopic),
    ...snapshotProblems(report),
    ...topicProblems(report),
    ...(report.gaps ?? []).map((gap) => problemOf(codes.RECORDS_LOST, describeGap(gap), Date.parse(gap.time))),
  ];
}

/** Reads a FAILED status's trace, which may be a JVM worker's and then has no code. */
export function failureProblem(trace: string | null, since: number): Problem {
  const [codeLine = '', code, remedy] = /\nCode: (\w+)\. (.*)$/.exec(trace ?? '') ?? [];
  const lines = (trace ?? 'It has failed.').replace(codeLine, '').split('\n');
  const message = lines.filter((line) => !JAVA_FRAME.test(line)).join('\n');
  return problemOf(code && remedy ? { code, remedy } : codes.FAILED, message, since);
}
