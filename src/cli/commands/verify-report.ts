import {
  type Differences,
  hasDifferences,
  type SnapshotOrderFindings,
  type TopicFindings,
} from '../../tools/verify/findings.js';
import type { VerifyFindings } from '../../tools/verify/verification.js';
import { count, printable } from '../terminal/output.js';

export const EXIT_CODES = { same: 0, different: 1, unknown: 3 } as const;

export type Verdict = keyof typeof EXIT_CODES;

const isOutOfOrder = ({ order }: TopicFindings): boolean => order.some(({ outOfOrder }) => outOfOrder > 0);

export function verdictOf({ topics, isBehind }: VerifyFindings): Verdict {
  if (topics.some(isOutOfOrder) || (topics.some(hasDifferences) && !isBehind)) return 'different';
  return isBehind || topics.some(({ notCompared }) => notCompared !== null) ? 'unknown' : 'same';
}

function exampleLines(label: string, { count: total, examples }: Differences): string[] {
  const lines = examples.map(({ key, fields }) => `${label} ${key}${fields ? ` in ${fields.join(', ')}` : ''}`);
  return total > lines.length ? [...lines, `and ${count(total - lines.length)} more ${label}`] : lines;
}

function orderLine({ table, checked, outOfOrder, firstOutOfOrder: first, repeated }: SnapshotOrderFindings): string {
  const repeats = repeated > 0 ? ` Rows that were sent more than once: ${count(repeated)}.` : '';
  const subject = `The snapshot of ${table}`;
  if (checked === 0) return `${subject} has no unchanged row to check its order by.${repeats}`;
  if (!first) return `${subject} was in order (unchanged rows checked: ${count(checked)}).${repeats}`;
  const where = `first at offset ${first.offset} of partition ${first.partition}`;
  return `${subject} was OUT OF ORDER at ${count(outOfOrder)} of ${count(checked)} unchanged rows, ${where}.${repeats}`;
}

function topicLines(found: TopicFindings): string[] {
  const { topic, notCompared, rows, missing, extra, different } = found;
  if (notCompared !== null) return [`${topic}: not compared`, `  ${notCompared}`];
  const kinds = Object.entries({ missing, extra, different });
  const counts = kinds.map(([label, kind]) => `${count(kind.count)} ${label}`).join(', ');
  const details = [...kinds.flatMap((kind) => exampleLines(...kind)), ...found.order.map(orderLine), ...found.notes];
  return [`${topic}: ${count(rows)} ${rows === 1 ? 'row' : 'rows'}, ${counts}`, ...details.map((line) => `  ${line}`)];
}

function conclusion({ topics, isBehind }: VerifyFindings): string {
  if (isBehind) {
    return (
      'The connector did not catch up with the tables, so these differences may be only its lag. Check that it is ' +
      'running, or raise --wait.'
    );
  }
  if (topics.some(hasDifferences)) return 'The topics differ from the tables.';
  if (topics.some(isOutOfOrder)) return 'No key differs, but a snapshot was out of order.';
  const isWhole = topics.every(({ notCompared }) => notCompared === null);
  return isWhole ? 'The topics match the tables.' : 'No difference was found, but not every topic could be compared.';
}

export function formatText(findings: VerifyFindings): string {
  return `${[...findings.topics.flatMap(topicLines), '', conclusion(findings)].map(printable).join('\n')}\n`;
}

export function formatJson(findings: VerifyFindings): string {
  return `${JSON.stringify({ verdict: verdictOf(findings), ...findings }, null, 2)}\n`;
}
