import assert from 'node:assert/strict';
import { test } from 'node:test';
import { configFromEnvironment } from '#src/cli/files/container-variables.js';

test("Confluent's variables become keys, and their values are read as in a properties file", () => {
  const variables = {
    CONNECT_GROUP_ID: 'g',
    CONNECT_A_B__C___D: 'first \\\n  second',
    GROUP_ID: 'not ours',
    HOME: '/home/someone',
  };
  assert.deepEqual(configFromEnvironment(variables), { 'group.id': 'g', 'a.b_c-d': 'first second' });
});

test("Debezium's unprefixed variables win, and bring that image's defaults", () => {
  const config = configFromEnvironment({
    BOOTSTRAP_SERVERS: 'kafka:9092',
    CONNECT_BOOTSTRAP_SERVERS: 'other:9092',
    CONNECT_OFFSET_STORAGE_REPLICATION_FACTOR: '3',
    SHUTDOWN_TIMEOUT: '7',
  });
  assert.deepEqual(config, {
    'bootstrap.servers': 'kafka:9092',
    'group.id': '1',
    'key.converter': 'org.apache.kafka.connect.json.JsonConverter',
    'value.converter': 'org.apache.kafka.connect.json.JsonConverter',
    'config.storage.replication.factor': '1',
    'offset.storage.replication.factor': '3',
    'status.storage.replication.factor': '1',
    'task.shutdown.graceful.timeout.ms': '7',
  });
});

test('a bad escape is reported with its variable, and without its value', () => {
  assert.throws(() => configFromEnvironment({ CONNECT_SSL_KEY_PASSWORD: 'top\\user' }), {
    message: 'CONNECT_SSL_KEY_PASSWORD has a \\u without four hex digits after it. Write \\\\ for a backslash.',
  });
});
