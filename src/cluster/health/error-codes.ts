import { errorCatalog } from '../../support/error-codes.js';

/** The problems that the worker finds. They are listed, and never thrown. */
export const healthError = errorCatalog({
  retry: {
    KAFKA_NOT_ANSWERING: 'Check that the brokers run, and that the worker reaches them. It goes on once they answer.',
    WORKER_NOT_ANSWERING:
      'Start the worker again, or check its rest.advertised.* address. The work of one that has left the group moves after scheduled.rebalance.max.delay.ms.',
    NOT_ASSIGNED: "Wait for the rebalance to end. If it lasts, check the workers' logs and that they reach Kafka.",
    TASK_STALLED: 'Clear what the task waits for. It then goes on by itself.',
    TOPIC_MISSING: 'Create the topic, or correct topics or topics.regex. The sink takes a topic up once it exists.',
    DEAD_LETTERS_NOT_CHECKED: "Check that the sink's consumer may read and describe its dead-letter topic.",
    SOURCE_NOT_CHECKED: 'Check that the source runs, and takes one more connection from the worker.',
  },
  manual: {
    FAILED: 'Correct what the trace names, and restart the connector.',
    RECORDS_SKIPPED:
      'Correct the cause, and have the records sent again. Restarting the connector clears this problem, and brings no record back.',
    RECORDS_DEAD_LETTERED: 'Correct the cause, and run penstock dead-letters --replay.',
    RECORDS_LOST:
      "Have the source send its tables again. To clear this problem, restart a source, or set a sink's offsets.",
    SNAPSHOT_GIVEN_UP:
      'Correct the cause, and run penstock snapshot for the table. To do without it, run penstock snapshot --cancel with its id.',
    WAL_RETAINED:
      'Get the connector to read again, or delete it with --drop-slot. If it is keeping up, look for a transaction that has long been open.',
    MISSPELLED_KEY: 'Apply the config with the key corrected or removed.',
  },
});
