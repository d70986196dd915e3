import { errorCatalog } from '../../support/error-codes.js';

export const kafkaError = errorCatalog({
  retry: {
    KAFKA_UNREACHABLE: {
      meaning: 'A broker cannot be reached, or the connection was lost.',
      remedy: 'Check that the brokers run, and that bootstrap.servers and security.protocol match them.',
    },
    KAFKA_NOT_READY: {
      meaning: 'Kafka gave a temporary error, such as a partition with no leader or too few replicas.',
      remedy: "Wait for the cluster to elect a leader or a coordinator. If it lasts, check the brokers' logs.",
    },
    KAFKA_LOGIN_UNAVAILABLE: {
      meaning: 'The OAuth token endpoint or the Kerberos KDC does not answer.',
      remedy: 'Check that the token endpoint or the Kerberos KDC runs, and that the worker reaches it.',
    },
  },
  manual: {
    KAFKA_TLS_FAILED: {
      meaning: 'The TLS handshake with a broker or the token endpoint failed, usually over an untrusted certificate.',
      remedy: "Check the ssl.* settings against the broker's certificate and its listener.",
    },
    KAFKA_LOGIN_FAILED: {
      meaning: 'The SASL login to Kafka was refused.',
      remedy: 'Check sasl.mechanism, and the credentials in sasl.jaas.config.',
    },
    KAFKA_ACCESS_DENIED: {
      meaning: 'Kafka refused a request because an ACL is missing.',
      remedy: "Grant the client's principal the ACL that the message names.",
    },
    KAFKA_REFUSED: {
      meaning: 'Kafka refused a request with an error that a retry would not fix.',
      remedy: "Correct what the message names, and restart the task. The broker's log may say more.",
    },
    KAFKA_UNSUPPORTED_REQUEST: {
      meaning: 'The broker lacks a request that Penstock needs, or the request cannot be encoded.',
      remedy:
        'Upgrade the brokers if they lack the request that the message names. Otherwise correct the name that it gives.',
    },
    KAFKA_PRODUCER_FENCED: {
      meaning:
        "Kafka fenced the task's producer, because another producer has taken its transactional id or its transactions keep timing out.",
      remedy: 'Restart the task, unless it runs on another worker. If it recurs, raise transaction.timeout.ms.',
      outcome: 'contested',
    },
    TOPIC_CREATION_FAILED: {
      meaning: 'A topic that the connector needs could not be created.',
      remedy: "Create the topic by hand, or correct the connector's settings and ACLs for creating it.",
    },
    KAFKA_DELIVERY_TIMEOUT: {
      meaning: 'Records could not be sent within delivery.timeout.ms.',
      remedy: 'Restore the topic or its brokers, and restart the task. Raise delivery.timeout.ms to wait longer.',
    },
    KAFKA_PARTITION_MISSING: {
      meaning: 'A record is addressed to a partition that its topic does not have.',
      remedy: 'Add partitions to the topic, or correct what chooses the partition. Then restart the task.',
    },
    KAFKA_OFFSET_MISSING: {
      meaning:
        'The sink has no usable offset in a partition, and auto.offset.reset=none. Or a record that it must read again is gone.',
      remedy: "Set the group's offset for the partition, or change auto.offset.reset.",
    },
    KAFKA_BATCH_UNREADABLE: {
      meaning: 'A batch of records in Kafka is corrupt, or is in a format that cannot be read.',
      remedy: "Check the broker's disk and the client that wrote the batch, or move the offset past it.",
    },
    KAFKA_BATCH_TOO_LARGE: {
      meaning: 'A batch of records is larger than penstock.max.batch.bytes after decompression.',
      remedy: 'Raise consumer.override.penstock.max.batch.bytes, or move the offset past the batch.',
    },
    KAFKA_CLIENT_STOPPED: {
      meaning: 'A Kafka client was closed while it was in use.',
      remedy: 'Do nothing if the task was paused, moved or deleted. Otherwise restart it.',
      outcome: 'stopping',
    },
  },
  'bad-record': {
    KAFKA_RECORD_TOO_LARGE: {
      meaning: "A record is larger than the producer's max.request.size.",
      remedy:
        "Raise producer.override.max.request.size, and either compress the records or raise the topic's max.message.bytes.",
    },
    KAFKA_RECORD_INVALID: {
      meaning: 'A record has an invalid partition or timestamp.',
      remedy: "Correct the connector or transform that sets the record's partition or timestamp.",
    },
  },
});

export const loginFailed = (message: string): Error => kafkaError.KAFKA_LOGIN_FAILED(message);
