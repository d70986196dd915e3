import { errorCatalog } from '../../support/error-codes.js';

export const cliError = errorCatalog({
  manual: {
    USAGE: 'Run the command with --help.',
    WORKER_UNREACHABLE: 'Check that the worker is running, and its address in --url or PENSTOCK_URL.',
    REQUEST_REFUSED: "Correct what the worker's message names, and run the command again.",
    COMMAND_CANCELLED: 'Run the command again, and answer its question.',
  },
});
