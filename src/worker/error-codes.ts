import { errorCatalog } from '../support/error-codes.js';

export const workerError = errorCatalog({
  manual: {
    KAFKA_DOWN_AT_START: 'Check bootstrap.servers and that Kafka is running, or raise default.api.timeout.ms.',
    CONNECTOR_NOT_CREATED: "Correct the connector's file, and start the standalone worker again.",
  },
});
