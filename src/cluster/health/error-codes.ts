import { errorCatalog } from '../../support/error-codes.js';

/** The problems that the worker finds. They are listed, and never thrown. */
export const healthError = errorCatalog({
  retry: {
    KAFKA_NOT_ANSWERING: {
      meaning: 'No broker answers a worker.',
      remedy: 'Check that the brokers run, and that the worker reaches them.',
    },
    WORKER_NOT_ANSWERING: {
      meaning: 'A worker of the cluster does not answer, so the state of its tasks is unknown.',
      remedy:
        'Start the worker again, or check its rest.advertised.* address. If it has left the group, its tasks move after scheduled.rebalance.max.delay.ms.',
    },
    NOT_ASSIGNED: {
      meaning: 'No worker runs the connector, or one of its tasks.',
      remedy: "Wait for the rebalance to end. If it lasts, check the workers' logs and that they reach Kafka.",
    },
    TASK_STALLED: {
      meaning: 'A task is running, but is retrying or has long been waiting for one thing.',
      remedy: 'Fix what the message says the task is waiting for. It then continues by itself.',
    },
    TOPIC_MISSING: {
      meaning: 'A topic that a sink lists does not exist, or its topics.regex matches none.',
      remedy: 'Create the topic, or correct its name in the config. The sink notices a new topic within 30 seconds.',
    },
    DEAD_LETTERS_NOT_CHECKED: {
      meaning:
        'The worker cannot read the dead-letter topic, or has no reading from the last minute, so it cannot count dead letters.',
      remedy: "Check that the sink's consumer may read and describe its dead-letter topic.",
    },
    SOURCE_NOT_CHECKED: {
      meaning: "The worker cannot ask the source's database how much WAL its slot keeps.",
      remedy: 'Check that the database is running, and accepts one more connection from the worker.',
    },
  },
  manual: {
    FAILED: {
      meaning: 'A connector or task has failed on a JVM worker, which gives no code.',
      remedy: 'Correct what the trace names, and restart the connector.',
      outcome: 'problem',
    },
    RECORDS_SKIPPED: {
      meaning: 'A task has skipped bad records under errors.tolerance=all.',
      remedy:
        'Correct the cause, and have the records sent again. Restarting the connector clears this problem, but brings no record back.',
      outcome: 'problem',
    },
    RECORDS_DEAD_LETTERED: {
      meaning: 'A sink has dead letters that have been neither replayed nor discarded.',
      remedy: 'Correct the cause, and run penstock dead-letters --replay.',
      outcome: 'problem',
    },
    RECORDS_LOST: {
      meaning: 'Kafka has lost or deleted records that a source had written, or that a sink had not yet read.',
      remedy:
        "Have the source send its tables again. To clear this problem, restart a source, or set a sink's offsets.",
      outcome: 'problem',
    },
    SNAPSHOT_GIVEN_UP: {
      meaning: 'A requested snapshot could not read a table, for instance for a missing grant.',
      remedy:
        'Correct the cause, and run penstock snapshot for the table. To do without it, run penstock snapshot --cancel with its id.',
      outcome: 'problem',
    },
    WAL_RETAINED: {
      meaning:
        "A replication slot keeps more WAL than penstock.health.retained.wal.bytes. The database's disk may fill up.",
      remedy:
        'Get the connector running again, or delete it with --drop-slot. If it is keeping up, look for a transaction that has long been open.',
      outcome: 'problem',
    },
    MISSPELLED_KEY: {
      meaning: 'A stored config has a key that looks like a misspelling. The connector runs without it.',
      remedy: 'Apply the config with the key corrected or removed.',
      outcome: 'problem',
    },
  },
});
