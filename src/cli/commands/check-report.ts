import type { CheckContext, CheckResult, Finding } from '../../tools/check/findings.js';
import { printable } from '../terminal/output.js';

/** From the worst down. A note or a changed default leaves a result `ok`. */
const VERDICTS = [
  { level: 'unread', verdict: 'unread', label: 'not checked', exitCode: 3 },
  { level: 'problem', verdict: 'blocked', label: 'cannot run', exitCode: 1 },
  { level: 'risk', verdict: 'differs', label: 'would change', exitCode: 1 },
] as const;
const OK = { verdict: 'ok', label: 'ok', exitCode: 0 } as const;
const LABEL_WIDTH = 14;

const HEADINGS = {
  takeover: 'Moving to Penstock',
  'hand-back': 'Moving to the JVM',
  files: 'Running on Penstock',
} as const;

export interface CheckReport {
  readonly direction: CheckContext['direction'];
  readonly results: readonly CheckResult[];
  /** What the check could not see. */
  readonly limits: readonly string[];
}

function verdictOf(findings: readonly Finding[]): (typeof VERDICTS)[number] | typeof OK {
  return VERDICTS.find(({ level }) => findings.some((finding) => finding.level === level)) ?? OK;
}

export function exitCodeOf({ results }: CheckReport): number {
  return verdictOf(results.flatMap(({ findings }) => findings)).exitCode;
}

export function formatJson(report: CheckReport): string {
  const results = report.results.map((result) => ({ verdict: verdictOf(result.findings).verdict, ...result }));
  const text = JSON.stringify({ ok: exitCodeOf(report) === 0, ...report, results }, null, 2);
  // JSON.stringify leaves some controls as they are, and their escapes mean the same.
  return `${text.split('\n').map(printable).join('\n')}\n`;
}

/** They come last, and end with lines that can be pasted into the config. */
function defaultLines(findings: readonly Finding[]): string[] {
  const defaults = findings.filter(({ level }) => level === 'default');
  const settings = defaults.flatMap(({ key, value }) => (typeof value === 'string' ? [`  ${key}=${value}`] : []));
  return [
    ...defaults.map(({ key, message }) => `- default${key === null ? '' : ` of ${key}`}: ${message}`),
    ...(settings.length > 0 ? ['To keep what it does now, set before the move:', ...settings] : []),
  ];
}

function resultLines({ kind, name, source, findings }: CheckResult): string[] {
  const title = `${kind} ${name}${name === source || /^https?:/.test(source) ? '' : ` (${source})`}`;
  const details = [
    ...findings.filter(({ level }) => level !== 'default').map(({ level, message }) => `- ${level}: ${message}`),
    ...defaultLines(findings),
  ];
  return [
    verdictOf(findings).label.padEnd(LABEL_WIDTH) + title,
    ...details.map((line) => ' '.repeat(LABEL_WIDTH) + line),
  ];
}

export function formatText({ direction, results, limits }: CheckReport): string {
  const counts = [OK, ...VERDICTS].flatMap(({ label }) => {
    const count = results.filter(({ findings }) => verdictOf(findings).label === label).length;
    return count > 0 ? [`${count} ${label}`] : [];
  });
  const summary = `${HEADINGS[direction]}: ${counts.join(', ') || 'there are no connectors'}.`;
  const changed = results.filter(({ findings }) => findings.some(({ level }) => level === 'default')).length;
  const defaults =
    changed > 0 ? [`Defaults differ for ${changed} of them, which changes records but fails no check.`] : [];
  const lines = [...results.flatMap(resultLines), ...(results.length > 0 ? [''] : []), summary, ...defaults, ...limits];
  return `${lines.map(printable).join('\n')}\n`;
}
