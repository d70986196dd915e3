import { constants } from 'node:os';
import { messageOf } from '../../src/api/index.js';
import { abortable } from '../../src/support/waiting.js';
import { removeLeftovers } from './leftovers.js';
import { say } from './progress.js';

type Command = (args: string[], signal: AbortSignal) => Promise<number>;

/** Runs a command to its exit code, or until a signal. Either way, all that it started is gone before we exit. */
export async function runCommand(main: Command, args: string[]): Promise<never> {
  const interruption = new AbortController();
  let code = 1;
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(name, () => {
      code = 128 + constants.signals[name];
      interruption.abort();
    });
  }
  try {
    code = await abortable(main(args, interruption.signal), interruption.signal);
  } catch (error) {
    say(interruption.signal.aborted ? '\nStopping everything ...' : `\n${messageOf(error)}`);
  }
  await removeLeftovers();
  await new Promise((resolve) => process.stdout.write('', resolve));
  process.exit(code);
}
