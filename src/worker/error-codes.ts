import { errorCatalog } from '../support/error-codes.js';

export const workerError = errorCatalog({
  manual: {
    KAFKA_DOWN_AT_START: {
      meaning: 'No broker answered while the worker was starting.',
      remedy: 'Check bootstrap.servers and that Kafka is running, or raise default.api.timeout.ms.',
      outcome: 'startup',
    },
    CONNECTOR_NOT_CREATED: {
      meaning: 'A standalone worker could not create a connector from its file.',
      remedy: "Correct the connector's file, and start the standalone worker again.",
      outcome: 'startup',
    },
  },
});
