import { errorCatalog } from '#src/support/error-codes.js';

export const postgresClientError = errorCatalog({
  manual: {
    POSTGRES_PROTOCOL_VIOLATION: {
      meaning: 'Postgres sent a message that cannot be read.',
      remedy: 'Check that nothing between the worker and Postgres alters the traffic, and restart the task.',
    },
  },
});
