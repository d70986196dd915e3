import { errorCatalog } from '../support/error-codes.js';

export const restError = errorCatalog({
  manual: {
    CANNOT_LISTEN: {
      meaning: 'The worker cannot open its REST port.',
      remedy: 'Stop whatever uses the port, or give the listener another address.',
      outcome: 'startup',
    },
    INVALID_ACCOUNTS: {
      meaning: 'A file of REST users or tokens is empty or malformed.',
      remedy: 'Correct the file of users or tokens that the message names, and start the worker again.',
      outcome: 'startup',
    },
    REPORT_UNAVAILABLE: {
      meaning: "A task's report could not be fetched. The task may be starting, stopping or on a JVM worker.",
      remedy: "Ask again. If it lasts, check the log of the task's worker.",
      outcome: 'request',
    },
  },
});
