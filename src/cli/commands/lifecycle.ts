import { connectorPath } from '../client/worker-api.js';
import type { ClientCommand } from './client-command.js';
import { reportOutcome, WAIT_HELP, WAIT_OPTION, waitMsOf } from './client-command.js';

function targetCommand(verb: string, state: string, summary: string): ClientCommand {
  return {
    help: `penstock ${verb} [--wait SECONDS] NAME\n\n${summary}\n\n${WAIT_HELP}`,
    operands: [1, 1],
    options: WAIT_OPTION,
    async run(invocation) {
      const [name = ''] = invocation.operands;
      waitMsOf(invocation);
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
    waitMsOf(invocation);
    await invocation.api.text('POST', connectorPath(name, `/restart?includeTasks=true&onlyFailed=${onlyFailed}`));
    return reportOutcome(invocation, name, 'asked to restart', ['RUNNING', 'PAUSED', 'STOPPED']);
  },
};
