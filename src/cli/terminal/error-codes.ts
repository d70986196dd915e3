import { errorCatalog } from '../../support/error-codes.js';

export const cliError = errorCatalog({
  manual: {
    USAGE: {
      meaning: 'The command line is wrong.',
      remedy: 'Run the command with --help.',
      outcome: 'request',
    },
    WORKER_UNREACHABLE: {
      meaning: 'The worker did not answer the command. A change may or may not have been made.',
      remedy: 'Check that the worker is running, and its address in --url or PENSTOCK_URL.',
      outcome: 'request',
    },
    REQUEST_REFUSED: {
      meaning: 'The worker refused what the command asked for.',
      remedy: "Correct what the worker's message names, and run the command again.",
      outcome: 'request',
    },
    COMMAND_CANCELLED: {
      meaning: 'The command asked for confirmation and did not get it, so nothing was changed.',
      remedy: 'Run the command again, and answer its question.',
      outcome: 'request',
    },
  },
});
