import { errorCatalog } from '../support/error-codes.js';

export const runtimeError = errorCatalog({
  retry: {
    OFFSETS_UNREADABLE: 'Check that Kafka is running and that the worker can read its offsets topic.',
    SINK_COMMIT_FAILED: "Wait. If it lasts, check that Kafka is running and that the worker may use the sink's group.",
    CONNECTOR_TIMEOUT: 'Check that the system which the connector speaks to is reachable and not overloaded.',
  },
  manual: {
    RECORD_FAILED: 'Correct the record or the config, or set errors.tolerance=all to skip such records.',
    DEAD_LETTER_FAILED: "Check the dead-letter topic, and the producer's max.request.size.",
    TOPIC_CREATION_FAILED: "Create the topic by hand, or correct the connector's keys and ACLs for creating it.",
    RESERVED_TOPIC: 'Route the records to a topic that does not hold offsets.',
    CONVERTER_CANNOT_READ: 'Choose a converter that can read records as well as write them.',
    FLUSH_TIMEOUT: 'Check the brokers, or raise offset.flush.timeout.ms.',
    OFFSETS_NOT_STORED: 'Check that the worker can write to its offsets topic, and restart the task.',
    INVALID_REWIND: 'Name only topics that exist, and that the sink reads.',
    REQUEST_UNSUPPORTED: 'Name a connector whose plugin can do this, such as the Postgres source or the JDBC sink.',
    OPERATION_CANCELLED: 'Start it again if it was not meant to stop.',
    TOO_MANY_TASKS: 'Raise tasks.max.',
    TASK_STOPPED: 'Do nothing if the task was paused, moved or deleted. Otherwise restart it.',
    TASK_STOP_TIMEOUT: 'Raise task.shutdown.graceful.timeout.ms if the task needs longer to release its resources.',
    PLUGIN_THREAD_ENDED: 'Remove the cause that the message names, and restart the task.',
    PLUGIN_NOT_LOADED: 'Correct the module in plugin.path or remove it, and restart the worker.',
  },
  'bad-record': {
    TRANSFORM_FAILED: "Correct the transform's settings, or set errors.tolerance=all to skip the record.",
    BROADCAST_EMPTIED: 'Keep the value whole, or have the source send no such record, as with skipped.operations=t.',
    EMPTY_TOPIC_NAME: 'Correct the transform or the setting that names the topic.',
    INVALID_SINK_OFFSET:
      'Give the kafka_topic and kafka_partition of an existing partition, and a kafka_offset within its log.',
  },
});
