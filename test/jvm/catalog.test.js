import assert from 'node:assert/strict';
import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { javaLocations } from '#src/jvm/catalog/discovery.js';
import { jvmOptionsOf } from '#src/jvm/host/installation.js';
import { installedCatalog, installPlugins } from '#src/worker/catalog.js';
import { scratchFiles } from '../support/workers.js';

const JDBC_SINK = 'io.debezium.connector.jdbc.JdbcSinkConnector';
const JARS = [
  { kind: 'sink', className: JDBC_SINK, version: '3.5.0.Final', location: 'old' },
  { kind: 'sink', className: JDBC_SINK, version: '3.10.0.Final', location: 'new' },
  { kind: 'transformation', className: 'a.Redact', version: '1', location: 'a' },
  { kind: 'transformation', className: 'b.Redact', version: '1', location: 'b' },
];

const catalogOf = (config = {}) => installedCatalog({ config, externalPlugins: [], javaScan: { plugins: JARS } }, null);

test('a built-in runs unless a key, a version or the URL asks for a jar, and then the newest that fits', () => {
  const chosen = (config, worker) =>
    catalogOf(worker).requireConnector({ 'connector.class': JDBC_SINK, ...config }).java?.location ?? 'built-in';
  assert.equal(chosen({ 'connection.url': 'jdbc:postgresql://db/a' }), 'built-in');
  assert.equal(chosen({ 'connection.url': 'jdbc:sqlserver://db;databaseName=a' }), 'new');
  assert.equal(chosen({ 'connection.url': 'jdbc:db2://db/a', 'connector.plugin.version': '[3,3.6)' }), 'old');
  assert.equal(chosen({ 'connector.plugin.version': '3.5.0.Final' }), 'old');
  assert.equal(chosen({ 'penstock.java.prefer': 'JdbcSink' }), 'new');
  assert.equal(chosen({ 'penstock.java.prefer': 'a.Redact' }), 'built-in');
  assert.equal(chosen({}, { 'penstock.java.prefer': '*' }), 'new');
});

test('an alias that fits two jars is refused', () => {
  assert.throws(() => catalogOf().require('transformation', 'Redact'), /Name one in full: a\.Redact, b\.Redact/);
  assert.equal(catalogOf().require('transformation', 'b.Redact').java.location, 'b');
});

test('each jar, and each folder with jars or classes, directly under an entry of plugin.path is a location', async (t) => {
  const file = scratchFiles(t);
  for (const name of ['one.jar', 'deep/lib/a.jar', 'classes/a/B.class', 'js/node_modules/x/a.jar', 'docs/a.txt']) {
    mkdirSync(dirname(file(name)), { recursive: true });
    file(name, '');
  }
  const locations = await javaLocations([file(''), file('deep/lib/a.jar'), file('missing')]);
  assert.deepEqual(
    locations,
    ['classes', 'deep', 'one.jar', 'deep/lib/a.jar'].map((name) => file(name)),
  );
});

test('a plugin.path with no jars needs no Java', async (t) => {
  const { warnings, java } = await installPlugins({ 'plugin.path': dirname(scratchFiles(t)('notes.txt', '')) });
  assert.deepEqual([warnings, java.scan], [[], { plugins: [] }]);
});

test('of KAFKA_OPTS the JVM gets properties and opened modules, but nothing that takes a port', () => {
  const KAFKA_OPTS =
    '-Duser.timezone=UTC -javaagent:a.jar=9404 -Dcom.sun.management.jmxremote.port=1 --add-opens=a/b=c';
  assert.deepEqual(jvmOptionsOf(' -Xss1m ', { KAFKA_OPTS }), ['-Duser.timezone=UTC', '--add-opens=a/b=c', '-Xss1m']);
});
