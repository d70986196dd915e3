// Java connectors from Maven Central. Each function gives a folder for `plugin.path`.
import { DEBEZIUM_VERSION } from '../../src/support/versions.js';
import { resolveJars } from './jars.js';

export const DEBEZIUM_SINK_VERSION = '3.5.0.Final';
const ICEBERG_VERSION = '1.9.2';
const HADOOP_VERSION = '3.4.1';

export function debeziumMysqlPluginPath(): Promise<string> {
  const suppliedByWorker = /^(kafka-clients|connect-api|slf4j-api|jakarta\.ws\.rs-api)-/;
  const coordinates = [`io.debezium:debezium-connector-mysql:${DEBEZIUM_VERSION}`];
  return resolveJars(`debezium-mysql-${DEBEZIUM_VERSION}`, coordinates, suppliedByWorker);
}

export function debeziumSinkPluginPath(): Promise<string> {
  // With a Jackson of its own, every task of the sink fails.
  const suppliedByWorker =
    /^(jackson-core|jackson-databind|jackson-annotations|kafka-clients|connect-api|slf4j-api|jakarta\.ws\.rs-api)-/;
  const coordinates = [`io.debezium:debezium-connector-jdbc:${DEBEZIUM_SINK_VERSION}`];
  return resolveJars(`debezium-jdbc-${DEBEZIUM_SINK_VERSION}`, coordinates, suppliedByWorker);
}

/** With Hadoop's client, through which it writes to a local folder. */
export function icebergSinkPluginPath(): Promise<string> {
  const suppliedByWorker = /^(kafka-clients|connect-api|connect-json|slf4j-api|jakarta\.ws\.rs-api)-/;
  const coordinates = [
    ...['kafka-connect', 'parquet', 'orc'].map((part) => `org.apache.iceberg:iceberg-${part}:${ICEBERG_VERSION}`),
    ...['api', 'runtime'].map((part) => `org.apache.hadoop:hadoop-client-${part}:${HADOOP_VERSION}`),
  ];
  return resolveJars(`iceberg-sink-${ICEBERG_VERSION}`, coordinates, suppliedByWorker);
}
