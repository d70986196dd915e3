import { ConnectError } from '../../api/index.js';
import { DEFAULT_URL, UnreachableError, WorkerApi } from '../client/worker-api.js';
import { parseCommandLine, UsageError } from '../terminal/command-line.js';
import { printError } from '../terminal/output.js';
import { apply } from './apply.js';
import { type ClientCommand, DEFAULT_WAIT_SECONDS, wholeNumber } from './client-command.js';
import { deadLetters } from './dead-letters.js';
import { diff } from './diff.js';
import { pause, remove, restart, resume, stop } from './lifecycle.js';
import { offsets } from './offsets.js';
import { tail } from './records.js';
import { snapshot } from './snapshot.js';
import { list, status } from './status.js';

export const CLIENT_COMMANDS: ReadonlyMap<string, ClientCommand> = new Map(
  Object.entries({
    apply,
    diff,
    list,
    status,
    pause,
    resume,
    stop,
    restart,
    delete: remove,
    offsets,
    tail,
    snapshot,
    'dead-letters': deadLetters,
  }),
);

const COMMON_OPTIONS = {
  url: { type: 'string' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const;

const COMMON_HELP = `  --url URL       Any worker of the cluster. By default PENSTOCK_URL, or ${DEFAULT_URL}
  --json          Prints JSON, one value a line

A login comes from PENSTOCK_USER and PENSTOCK_PASSWORD, or from PENSTOCK_TOKEN.
For https://, PENSTOCK_CA names the authorities to trust, and PENSTOCK_CERT a client certificate
with its key (or that is in PENSTOCK_KEY). PENSTOCK_CA_PASSWORD and PENSTOCK_KEY_PASSWORD open them.
Exit codes: 0 done, 1 refused or failed, 2 wrong command line, 3 no answer from the worker.
`;

async function invoke(command: ClientCommand, args: readonly string[]): Promise<number> {
  const { values, positionals: operands } = parseCommandLine(args, { ...command.options, ...COMMON_OPTIONS });
  if (values.help) {
    process.stdout.write(`Usage: ${command.help}\n\n${COMMON_HELP}`);
    return 0;
  }
  const [fewest, most] = command.operands;
  if (operands.length < fewest || operands.includes('')) throw new UsageError('An argument is missing.');
  if (operands.length > most) throw new UsageError('There are too many arguments.');
  const api = new WorkerApi(values.url ?? (process.env.PENSTOCK_URL || DEFAULT_URL), process.env);
  const waitMs = 1000 * wholeNumber({ options: values }, 'wait', DEFAULT_WAIT_SECONDS);
  return command.run({ api, operands, options: values, json: values.json === true, waitMs });
}

/** Runs a command that talks to a running worker. */
export async function runClient(command: ClientCommand, args: readonly string[]): Promise<number> {
  // As when the output is piped into head.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));
  try {
    return await invoke(command, args);
  } catch (error) {
    if (!(error instanceof ConnectError)) throw error;
    printError(`penstock: ${error.message}`);
    if (!(error instanceof UsageError)) return error instanceof UnreachableError ? 3 : 1;
    process.stderr.write(`Usage: ${command.help.split('\n')[0]}\n`);
    return 2;
  }
}
