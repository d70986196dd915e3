import { errorCatalog } from '../support/error-codes.js';

export const runtimeError = errorCatalog({
  retry: {
    OFFSETS_UNREADABLE: {
      meaning: 'A starting task cannot read its stored offsets.',
      remedy: 'Check that Kafka is running and that the worker can read its offsets topic.',
    },
    SINK_COMMIT_FAILED: {
      meaning: 'A sink could not commit its offsets to Kafka.',
      remedy: "If it lasts, check that Kafka is running and that the worker may use the sink's group.",
    },
    CONNECTOR_TIMEOUT: {
      meaning: 'A connector or task did not answer the worker within 60 seconds.',
      remedy: 'Check that the system which the connector connects to is reachable and not overloaded.',
    },
  },
  manual: {
    RECORD_FAILED: {
      meaning: 'A record failed under errors.tolerance=none. The stored offset stays before that record.',
      remedy: 'Correct the record or the config, or set errors.tolerance=all to skip such records.',
    },
    DEAD_LETTER_FAILED: {
      meaning: 'A bad record could not be written to the dead-letter topic. It has not been skipped.',
      remedy: "Check the dead-letter topic, and the producer's max.request.size.",
    },
    RESERVED_TOPIC: {
      meaning: 'A record is addressed to a topic in which the worker stores offsets.',
      remedy: 'Route the records to a topic that does not hold offsets.',
    },
    CONVERTER_CANNOT_READ: {
      meaning: 'A sink or a verification was given a converter that can only write.',
      remedy: 'Choose a converter that can read records as well as write them.',
    },
    FLUSH_TIMEOUT: {
      meaning:
        'Kafka did not acknowledge records or offsets within offset.flush.timeout.ms. Records may be sent again.',
      remedy: 'Check the brokers, or raise offset.flush.timeout.ms.',
      outcome: 'stopping',
    },
    OFFSETS_NOT_STORED: {
      meaning:
        "An exactly-once source could not write to the worker's offsets topic. Other sources only log this, and try again.",
      remedy: 'Check that the worker can write to its offsets topic, and restart the task.',
    },
    INVALID_REWIND: {
      meaning: 'A rewind names a topic that the sink does not read.',
      remedy: 'Name only topics that exist, and that the sink reads.',
      outcome: 'request',
    },
    REQUEST_UNSUPPORTED: {
      meaning: "The connector's plugin does not support this snapshot, repair or replay.",
      remedy: 'Name a connector whose plugin can do this, such as the Postgres source or the JDBC sink.',
      outcome: 'request',
    },
    OPERATION_CANCELLED: {
      meaning: 'A verification or a replay was cancelled.',
      remedy: 'Start it again if it was not meant to stop.',
      outcome: 'request',
    },
    TOO_MANY_TASKS: {
      meaning: 'The connector asked for more tasks than tasks.max.',
      remedy: 'Raise tasks.max.',
    },
    TASK_STOPPED: {
      meaning: 'Work was interrupted because its task was stopping.',
      remedy: 'Do nothing if the task was paused, moved or deleted. Otherwise restart it.',
      outcome: 'stopping',
    },
    TASK_STOP_TIMEOUT: {
      meaning: 'A task did not stop within task.shutdown.graceful.timeout.ms, so its thread was ended or interrupted.',
      remedy: 'Raise task.shutdown.graceful.timeout.ms if the task needs longer to release its resources.',
      outcome: 'stopping',
    },
    PLUGIN_THREAD_ENDED: {
      meaning: "The task's thread crashed, ran out of heap or stopped answering.",
      remedy: 'Remove the cause that the message names, and restart the task.',
    },
    PLUGIN_NOT_LOADED: {
      meaning: 'A JavaScript plugin in plugin.path could not be loaded.',
      remedy: 'Correct the module in plugin.path or remove it, and restart the worker.',
      outcome: 'config',
    },
  },
  'bad-record': {
    TRANSFORM_FAILED: {
      meaning: 'A transform failed on a record.',
      remedy: "Correct the transform's settings, or set errors.tolerance=all to skip the record.",
    },
    BROADCAST_EMPTIED: {
      meaning: 'A transform turned a truncate, or another record for every partition, into a null value.',
      remedy:
        'Remove the transform that empties the value, or set skipped.operations=t so that the source sends no truncates.',
    },
    EMPTY_TOPIC_NAME: {
      meaning: 'A record has an empty topic name.',
      remedy: 'Correct the transform or the setting that names the topic.',
    },
    INVALID_SINK_OFFSET: {
      meaning: "An offset for a sink names no existing partition, or is outside that partition's log.",
      remedy: 'Give the kafka_topic and kafka_partition of an existing partition, and a kafka_offset within its log.',
      outcome: 'request',
    },
  },
});
