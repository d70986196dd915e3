# Kafka, Postgres, a schema registry and two workers, for trying Penstock out. Every port is published on loopback only.
name: penstock

x-worker: &worker
  build: .
  depends_on:
    kafka:
      condition: service_healthy
    postgres:
      condition: service_healthy
  healthcheck:
    test:
      - CMD
      - node
      - -e
      - "fetch('http://127.0.0.1:8083/health').then((reply) => process.exit(reply.ok ? 0 : 1))"
    interval: 5s
    timeout: 15s
    start_period: 60s
  stop_grace_period: 30s

x-worker-environment: &worker-environment
  CONNECT_BOOTSTRAP_SERVERS: kafka:19092
  CONNECT_GROUP_ID: penstock
  CONNECT_LISTENERS: http://0.0.0.0:8083
  # The ports are published on loopback, where a site could reach them by pointing its own name at 127.0.0.1.
  CONNECT_PENSTOCK_REST_ALLOWED_HOSTS: localhost
  CONNECT_KEY_CONVERTER: org.apache.kafka.connect.json.JsonConverter
  CONNECT_VALUE_CONVERTER: org.apache.kafka.connect.json.JsonConverter
  CONNECT_CONFIG_STORAGE_TOPIC: penstock-configs
  CONNECT_CONFIG_STORAGE_REPLICATION_FACTOR: 1
  CONNECT_OFFSET_STORAGE_TOPIC: penstock-offsets
  CONNECT_OFFSET_STORAGE_REPLICATION_FACTOR: 1
  CONNECT_STATUS_STORAGE_TOPIC: penstock-status
  CONNECT_STATUS_STORAGE_REPLICATION_FACTOR: 1

services:
  kafka:
    image: apache/kafka:4.4.0
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 30s
      start_period: 60s

  postgres:
    image: postgres:17
    command: [postgres, -c, wal_level=logical]
    ports:
      - 127.0.0.1:5432:5432
    environment:
      POSTGRES_PASSWORD: postgres
    healthcheck:
      # Over TCP, since the image first runs a temporary server on a Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 5s
      start_period: 30s

  # For the Avro converter: schema.registry.url=http://registry:8081
  registry:
    image: confluentinc/cp-schema-registry:8.0.0
    depends_on:
      kafka:
        condition: service_healthy
    ports:
      - 127.0.0.1:8081:8081
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: PLAINTEXT://kafka:19092
      SCHEMA_REGISTRY_KAFKASTORE_TOPIC_REPLICATION_FACTOR: 1

  worker-1:
    <<: *worker
    ports:
      - 127.0.0.1:8083:8083
    environment:
      <<: *worker-environment
      CONNECT_REST_ADVERTISED_HOST_NAME: worker-1

  worker-2:
    <<: *worker
    ports:
      - 127.0.0.1:8084:8083
    environment:
      <<: *worker-environment
      CONNECT_REST_ADVERTISED_HOST_NAME: worker-2
