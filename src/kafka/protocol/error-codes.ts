import { errorCatalog } from '../../support/error-codes.js';

export const kafkaError = errorCatalog({
  retry: {
    KAFKA_UNREACHABLE: 'Check that the brokers run, and that bootstrap.servers and security.protocol match them.',
    KAFKA_NOT_READY: "Wait for the cluster to elect a leader or a coordinator. If it lasts, check the brokers' logs.",
    KAFKA_LOGIN_UNAVAILABLE: 'Check that the token endpoint or the Kerberos KDC runs, and that the worker reaches it.',
  },
  manual: {
    KAFKA_TLS_FAILED: "Check the ssl.* settings against the broker's certificate and its listener.",
    KAFKA_LOGIN_FAILED: 'Check sasl.mechanism, and the credentials in sasl.jaas.config.',
    KAFKA_ACCESS_DENIED: "Grant the client's principal the ACL that the message names.",
    KAFKA_REFUSED: "Correct what the message names, and restart the task. The broker's log may say more.",
    KAFKA_UNSUPPORTED_REQUEST:
      'Use brokers that have the request which the message names, and names that Kafka allows.',
    KAFKA_PRODUCER_FENCED:
      'Restart the task, unless it runs on another worker. If it recurs, raise transaction.timeout.ms.',
    KAFKA_DELIVERY_TIMEOUT:
      'Restore the topic or its brokers, and restart the task. Raise delivery.timeout.ms to wait longer.',
    KAFKA_PARTITION_MISSING: 'Give the topic the partitions that its records name, and restart the task.',
    KAFKA_OFFSET_MISSING: "Set the group's offset for the partition, or change auto.offset.reset.",
    KAFKA_BATCH_UNREADABLE: "Check the broker's disk and the client that wrote the batch, or move the offset past it.",
    KAFKA_BATCH_TOO_LARGE: 'Raise consumer.override.penstock.max.batch.bytes, or move the offset past the batch.',
    KAFKA_CLIENT_STOPPED: 'Restart the task if it has failed. Work that is being stopped ends in this way.',
  },
  'bad-record': {
    KAFKA_RECORD_TOO_LARGE: "Raise producer.override.max.request.size, and the topic's max.message.bytes.",
    KAFKA_RECORD_INVALID: "Correct the connector or transform that sets the record's partition or timestamp.",
  },
});

export const loginFailed = (message: string): Error => kafkaError.KAFKA_LOGIN_FAILED(message);
