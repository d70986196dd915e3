import type { Differences, TopicFindings, Verdict, VerifyFindings, VerifyReport } from './report.js';

const EXAMPLES = 10;

export type DifferenceKind = 'missing' | 'extra' | 'different';

export type Tally = Pick<TopicFindings, DifferenceKind | 'undecided'> & { rows: number };

const none = (): Differences => ({ count: 0, examples: [] });

export const newTally = (): Tally => ({
  rows: 0,
  missing: none(),
  extra: none(),
  different: none(),
  undecided: none(),
});

export const countDifferences = ({ missing, extra, different }: Tally): number =>
  missing.count + extra.count + different.count;

export const hasDifferences = (tally: Tally): boolean => countDifferences(tally) > 0;

export function addDifference(
  tally: Tally,
  kind: DifferenceKind | 'undecided',
  key: string,
  fields?: readonly string[],
): void {
  if (tally[kind].count++ < EXAMPLES) tally[kind].examples.push(fields ? { key, fields } : { key });
}

const isOutOfOrder = ({ order }: TopicFindings): boolean => order.some(({ outOfOrder }) => outOfOrder > 0);

const stillDiffers = (found: TopicFindings): boolean => (found.repair?.remaining ?? countDifferences(found)) > 0;

const isUndecided = ({ undecided }: TopicFindings): boolean => undecided.count > 0;

function verdictOf({ topics, isBehind }: VerifyFindings): Verdict {
  if (topics.some(isOutOfOrder) || (topics.some(stillDiffers) && !isBehind)) return 'different';
  if (isBehind || topics.some(isUndecided) || topics.some(({ notCompared }) => notCompared !== null)) return 'unknown';
  return topics.some(hasDifferences) ? 'repaired' : 'same';
}

function conclusionOf({ topics, isBehind }: VerifyFindings, isCopy: boolean): string {
  const [differs, matches] = isCopy ? ['The copy differs', 'copy matches'] : ['The topics differ', 'topics match'];
  if (isBehind) {
    const who = isCopy ? 'The connectors did' : 'The connector did';
    const rest = isCopy ? 'their lag. Check that both are' : 'its lag. Check that it is';
    return `${who} not catch up with the tables, so these differences may be only ${rest} running, or raise --wait.`;
  }
  if (topics.some(stillDiffers)) {
    return `${differs} from the tables${topics.some(({ repair }) => repair) ? ', also after the repair' : ''}.`;
  }
  if (topics.some(isOutOfOrder)) return 'No key differs, but a snapshot was out of order.';
  const isRepaired = topics.some(hasDifferences);
  const found = isRepaired ? 'What differed is repaired' : 'No difference was found';
  if (topics.some(({ notCompared }) => notCompared !== null)) {
    return `${found}, but not every ${isCopy ? 'table' : 'topic'} could be compared.`;
  }
  if (topics.some(isUndecided)) {
    return `${found}, but some rows were written too often to be compared. Verify again when they are written less.`;
  }
  return isRepaired ? `What differed is repaired, and the ${matches} the tables.` : `The ${matches} the tables.`;
}

export function reportOf(findings: VerifyFindings, isCopy: boolean): VerifyReport {
  return { verdict: verdictOf(findings), conclusion: conclusionOf(findings, isCopy), ...findings };
}
