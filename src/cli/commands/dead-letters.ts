import { connectorPath } from '../../support/connector-path.js';
import type { DeadLetterCause, DeadLetterList, ReplayReport } from '../../tools/dead-letters/report.js';
import { UsageError } from '../terminal/command-line.js';
import { count, indented, print, printJson } from '../terminal/output.js';
import type { ClientCommand } from './client-command.js';
import { runOnWorker } from './follow.js';

function causeLines({ topic, stage, message, count: letters, example }: DeadLetterCause): string[] {
  const from = topic === null ? '' : ` from ${topic}, in ${stage}`;
  const latest = example ? ` (the latest at offset ${example.offset} of partition ${example.partition})` : '';
  return [`  ${count(letters)}${from}${latest}`, ...indented(message, '    ')];
}

function listLines({ topic, count: letters, causes, isPartial }: DeadLetterList): string[] {
  if (letters === 0) return [`No dead letter is waiting in ${topic}.`];
  const amount = `${isPartial ? 'At least ' : ''}${count(letters)} dead ${letters === 1 ? 'letter' : 'letters'}`;
  return [`${amount} in ${topic}:`, ...causes.flatMap(causeLines)];
}

function replayLines({ applied, superseded, failed, discarded }: ReplayReport): string[] {
  return [
    `${count(applied)} applied, ${count(superseded)} superseded by later records, ${count(failed)} failed again`,
    ...(discarded > 0
      ? [`${count(discarded)} had no context headers and no record in the sink's topics, and were passed over.`]
      : []),
  ];
}

export const deadLetters: ClientCommand = {
  help: `penstock dead-letters [--replay | --discard] NAME

Lists a sink's dead letters by cause. penstock tail shows their records.

  --replay        Applies them again while the sink runs, except where their rows have been written or deleted since.
                  Those that fail again are listed again, and the exit code is then 1
  --discard       Takes them off the list, and applies none. They stay in the topic`,
  operands: [1, 1],
  options: { replay: { type: 'boolean' }, discard: { type: 'boolean' } },
  async run({ api, operands: [name = ''], options: { replay, discard }, json }) {
    const path = `/penstock${connectorPath(name, '/dead-letters')}`;
    if (replay && discard) throw new UsageError('Choose --replay or --discard.');
    if (!replay && !discard) {
      const list = await api.json<DeadLetterList>('GET', path);
      if (json) printJson(list);
      else print(...listLines(list));
      return 0;
    }
    const report = await runOnWorker<ReplayReport>(api, `${path}/replay`, { discard: discard === true });
    if (json) printJson(report);
    else print(...(discard ? [`${count(report.discarded)} discarded`] : replayLines(report)));
    if (report.failed > 0 && !json) print(...listLines(await api.json<DeadLetterList>('GET', path)));
    return report.failed > 0 ? 1 : 0;
  },
};
