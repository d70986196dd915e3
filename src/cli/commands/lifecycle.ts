import { createInterface } from 'node:readline/promises';
import type { Holding } from '../../api/index.js';
import { connectorPath, RefusedError } from '../client/worker-api.js';
import { UsageError } from '../terminal/command-line.js';
import { cliError } from '../terminal/error-codes.js';
import { byteSize, print, printJson } from '../terminal/output.js';
import { type ClientCommand, type Invocation, reportOutcome, WAIT_HELP, WAIT_OPTION } from './client-command.js';

function targetCommand(verb: string, state: string, summary: string): ClientCommand {
  return {
    help: `penstock ${verb} [--wait SECONDS] NAME\n\n${summary}\n\n${WAIT_HELP}`,
    operands: [1, 1],
    options: WAIT_OPTION,
    async run(invocation) {
      const [name = ''] = invocation.operands;
      await invocation.api.text('PUT', connectorPath(name, `/${verb}`));
      return reportOutcome(invocation, name, `asked to ${verb}`, [state]);
    },
  };
}

export const pause = targetCommand('pause', 'PAUSED', 'Pauses a connector. Its tasks keep their connections.');
export const resume = targetCommand('resume', 'RUNNING', 'Resumes a paused or stopped connector.');
export const stop = targetCommand(
  'stop',
  'STOPPED',
  'Stops a connector and ends its tasks, so that its offsets can be changed.',
);

export const restart: ClientCommand = {
  help: `penstock restart [--only-failed] [--wait SECONDS] NAME

Restarts a connector and its tasks.

  --only-failed   Leaves alone whatever has not failed
${WAIT_HELP}`,
  operands: [1, 1],
  options: { 'only-failed': { type: 'boolean' }, ...WAIT_OPTION },
  async run(invocation) {
    const [name = ''] = invocation.operands;
    const onlyFailed = invocation.options['only-failed'] === true;
    await invocation.api.text('POST', connectorPath(name, `/restart?includeTasks=true&onlyFailed=${onlyFailed}`));
    return reportOutcome(invocation, name, 'asked to restart', ['RUNNING', 'PAUSED', 'STOPPED']);
  },
};

const describe = ({ description, retainedBytes }: Holding): string[] => [
  description,
  `It retains ${byteSize(retainedBytes)} now.`,
];

/** Ctrl-C and the end of the input cancel the deletion. */
export async function confirms(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const cancelled = new Promise<null>((resolve) => terminal.once('close', () => resolve(null)));
  const answer = await Promise.race([terminal.question(`${question} [y/N] `).catch(() => null), cancelled]);
  terminal.close();
  if (answer === null) throw cliError.COMMAND_CANCELLED('Nothing was deleted.');
  return /^y(es)?$/i.test(answer.trim());
}

/** A source that is down must not keep its connector from being deleted. */
async function holdingsOf({ api }: Invocation, name: string): Promise<{ holdings: Holding[]; warning?: string }> {
  try {
    return { holdings: await api.json<Holding[]>('GET', `/penstock${connectorPath(name, '/holdings')}`) };
  } catch (error) {
    if (!(error instanceof RefusedError)) throw error;
    return {
      holdings: [],
      warning: `It may have left something at its source, such as a replication slot: ${error.message}`,
    };
  }
}

export const isInteractive = ({ json }: Invocation): boolean => !json && process.stdin.isTTY && process.stdout.isTTY;

/** Says what the connector leaves at its source, or drops that. Gives the exit code. */
export async function deleteConnector(invocation: Invocation, name: string): Promise<number> {
  const { api, options, json } = invocation;
  await api.text('GET', connectorPath(name));
  const { holdings, warning } = await holdingsOf(invocation, name);
  let drops = options['drop-slot'] === true;
  const asks = holdings.length > 0 && !drops && !options['keep-slot'] && !options.yes && isInteractive(invocation);
  if (asks) {
    print(...holdings.flatMap(describe));
    drops = await confirms('Drop it too? Changes that the connector has not sent can then never be read.');
  }

  const { released, message } = drops
    ? await api.json<{ released: boolean; message?: string }>('DELETE', `/penstock${connectorPath(name)}`)
    : await api.text('DELETE', connectorPath(name)).then(() => ({ released: false, message: warning }));
  if (json) printJson({ name, action: 'deleted', holdings, released, message });
  else {
    print(`${name}: deleted`);
    for (const holding of holdings)
      print(`${holding.name}: ${released ? 'dropped' : 'kept'}`, ...(released || asks ? [] : describe(holding)));
    if (message) print(message);
    if (released && holdings.length > 0)
      print('Its offsets remain, so give a new connector another name, or reset them.');
  }
  return drops && !released ? 1 : 0;
}

export const remove: ClientCommand = {
  help: `penstock delete [--drop-slot | --keep-slot] NAME

Deletes a connector. Its topics and offsets stay. What it holds at its source, such as a
replication slot, is named, and on a terminal you are asked whether to drop it.

  --drop-slot     Drops it, unless another connector or client uses it
  --keep-slot     Keeps it without asking, as happens when there is no terminal`,
  operands: [1, 1],
  options: { 'drop-slot': { type: 'boolean' }, 'keep-slot': { type: 'boolean' } },
  async run(invocation) {
    const { options } = invocation;
    const [name = ''] = invocation.operands;
    if (options['drop-slot'] && options['keep-slot']) throw new UsageError('Choose --drop-slot or --keep-slot.');
    return deleteConnector(invocation, name);
  },
};
