import { errorCatalog } from '../support/error-codes.js';

export const restError = errorCatalog({
  manual: {
    CANNOT_LISTEN: 'Stop whatever uses the port, or choose another address in listeners or admin.listeners.',
    INVALID_ACCOUNTS: 'Correct the file of users or tokens that the message names, and start the worker again.',
    REPORT_UNAVAILABLE: "Ask again. If it lasts, check the log of the task's worker.",
  },
});
