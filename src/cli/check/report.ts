import { printable } from '../terminal.js';
import type { Finding, Purpose, Result } from './findings.js';

/** From the worst down. A note leaves a result `ok`. */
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

export interface Report {
  readonly direction: Purpose['direction'];
  readonly results: readonly Result[];
  /** What the check could not see. */
  readonly limits: readonly string[];
}

function verdictOf(findings: readonly Finding[]): (typeof VERDICTS)[number] | typeof OK {
  return VERDICTS.find(({ level }) => findings.some((finding) => finding.level === level)) ?? OK;
}

export function exitCodeOf({ results }: Report): number {
  return verdictOf(results.flatMap(({ findings }) => findings)).exitCode;
}

export function formatJson(report: Report): string {
  const results = report.results.map((result) => ({ verdict: verdictOf(result.findings).verdict, ...result }));
  const text = JSON.stringify({ ok: exitCodeOf(report) === 0, ...report, results }, null, 2);
  // JSON.stringify leaves some controls as they are, and their escapes mean the same.
  return `${text.split('\n').map(printable).join('\n')}\n`;
}

function resultLines({ kind, name, source, findings }: Result): string[] {
  const title = `${kind} ${name}${name === source || /^https?:/.test(source) ? '' : ` (${source})`}`;
  return [
    verdictOf(findings).label.padEnd(LABEL_WIDTH) + title,
    ...findings.map(({ level, message }) => `${' '.repeat(LABEL_WIDTH)}- ${level}: ${message}`),
  ];
}

export function formatText({ direction, results, limits }: Report): string {
  const counts = [OK, ...VERDICTS].flatMap(({ label }) => {
    const count = results.filter(({ findings }) => verdictOf(findings).label === label).length;
    return count > 0 ? [`${count} ${label}`] : [];
  });
  const summary = `${HEADINGS[direction]}: ${counts.join(', ') || 'there are no connectors'}.`;
  const lines = [...results.flatMap(resultLines), ...(results.length > 0 ? [''] : []), summary, ...limits];
  return `${lines.map(printable).join('\n')}\n`;
}
