import { type ParseArgsConfig, parseArgs } from 'node:util';
import { ConnectError, messageOf } from '../../api/index.js';
import { cliError } from './error-codes.js';

/** A command line that makes no sense. */
export class UsageError extends ConnectError {
  constructor(message: string) {
    super(message, cliError.codes.USAGE);
  }
}

export function parseCommandLine<Options extends NonNullable<ParseArgsConfig['options']>>(
  args: readonly string[],
  options: Options,
): ReturnType<typeof parseArgs<{ options: Options; allowPositionals: true }>> {
  try {
    return parseArgs({ args: [...args], options, allowPositionals: true });
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
}

export const isUrl = (text: string): boolean => /^https?:\/\//i.test(text);

export function parseUrl(text: string): URL {
  if (!isUrl(text) || !URL.canParse(text)) throw new UsageError('A URL has the form http://host:8083.');
  return new URL(text);
}
