import assert from 'node:assert/strict';
import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { test } from 'node:test';
import { createDatabase, eventually } from '../support/servers.js';
import { awaitRecords } from '../support/topics.js';
import { fileSource, newCluster, postgresSource, scratchFiles } from '../support/workers.js';
import { tokenLogin } from './broker.js';

const OUTSIDE = /outside the worker's penstock\.file\.allowed\.paths/;

test('connectors are confined to the allowed paths', async (t) => {
  const scratch = scratchFiles(t);
  mkdirSync(scratch('data'));
  const secret = scratch('secret', 'not for connectors\n');
  const [worker, db] = await Promise.all([
    newCluster(t, { 'penstock.file.allowed.paths': scratch('data') }).startWorker(),
    createDatabase(t),
  ]);
  const put = (name, config) => worker.call('PUT', `/connectors/${name}/config`, config);
  const lines = scratch('data/lines', 'a\n');

  await t.test('the file source and sink, whatever way the path takes', async () => {
    symlinkSync(secret, scratch('data/link'));
    symlinkSync(scratch('new'), scratch('data/dangling'));
    const paths = ['data/link', 'data/dangling', 'data2'].map((name) => scratch(name));
    for (const path of [secret, `${scratch('data')}/../secret`, ...paths]) {
      for (const config of [fileSource(path), { 'connector.class': 'FileStreamSink', topics: 'any', file: path }]) {
        assert.match((await put('outside', config)).text, OUTSIDE, path);
      }
    }
    assert.equal(existsSync(scratch('new')), false);
    const inside = fileSource(lines);
    await worker.create('inside', inside);
    await awaitRecords(inside.topic, 1);
    await worker.create('later', fileSource(scratch('data/later')));
    symlinkSync(secret, scratch('data/later'));
    await eventually(async () => assert.match(JSON.stringify(await worker.status('later')), OUTSIDE));
  });

  await t.test('every other setting that names a file', async () => {
    const { host, port, user } = db.connection;
    const jdbc = (query) => ({
      'connection.url': `jdbc:postgresql://${host}:${port}/${db.name}?${query}`,
      'connection.user': user,
    });
    const polling = { 'connector.class': 'JdbcSourceConnector', mode: 'bulk', 'topic.prefix': db.name };
    const configsNaming = (path) => [
      postgresSource(db, { 'signal.enabled.channels': 'source,file', 'signal.file': path }),
      postgresSource(db, { 'database.sslkey': path }),
      postgresSource(db, { 'database.sslkey': lines, 'database.sslcert': path }),
      postgresSource(db, { 'database.sslmode': 'verify-ca', 'database.sslrootcert': path }),
      postgresSource(db, { 'signal.consumer.ssl.keystore.location': path }),
      { ...polling, ...jdbc(`sslkey=${path}`) },
      { ...polling, ...jdbc(`sslmode=verify-ca&sslrootcert=${path}`) },
      { 'connector.class': 'io.confluent.connect.jdbc.JdbcSinkConnector', topics: 'any', ...jdbc(`sslkey=${path}`) },
      fileSource(lines, { 'producer.override.ssl.keystore.location': path }),
      fileSource(lines, { 'admin.override.ssl.truststore.location': path }),
      fileSource(lines, {
        'producer.override.sasl.jaas.config': tokenLogin(`ssl.keystore.location="${path}"`)['sasl.jaas.config'],
      }),
      fileSource(lines, { 'value.converter.schema.registry.ssl.keystore.location': path }),
    ];
    const verdictOn = async (config) => {
      const path = `/connector-plugins/${config['connector.class']}/config/validate`;
      const { configs } = await worker.expect(200, 'PUT', path, { name: 'any', ...config });
      return configs.flatMap(({ value }) => value.errors).join('\n');
    };
    for (const config of configsNaming(secret)) assert.match(await verdictOn(config), OUTSIDE, JSON.stringify(config));
    for (const config of configsNaming(lines)) assert.doesNotMatch(await verdictOn(config), OUTSIDE);
    assert.match(
      await verdictOn(postgresSource(db, { 'signal.enabled.channels': 'file' })),
      /file-signals\.txt is outside/,
    );
  });
});

test('the threads and processes that a plugin starts are confined too', async (t) => {
  const scratch = scratchFiles(t);
  mkdirSync(scratch('data'));
  const nested = scratch(
    'nested.mjs',
    `import { parentPort, workerData } from 'node:worker_threads';
    import { allowedPath } from '${import.meta.resolve('#src/api/index.js')}';
    const path = allowedPath(workerData ?? process.argv[2]);
    parentPort?.postMessage(path);`,
  );
  const plugin = scratch(
    'threaded.penstock.mjs',
    `import { spawnSync } from 'node:child_process';
    import { once } from 'node:events';
    import { Worker } from 'node:worker_threads';
    import { Settings } from 'penstock/api';
    const validate = async ({ file, inProcess }) => {
      const message = inProcess
        ? String(spawnSync(process.execPath, [${JSON.stringify(nested)}, file]).stderr)
        : await once(new Worker(${JSON.stringify(nested)}, { workerData: file }), 'message').then(() => '', String);
      return message ? [{ key: 'file', message }] : [];
    };
    const load = async () => ({ settings: new Settings({}), validate });
    export const plugins = [{ kind: 'source', className: 'example.Threaded', version: '1', load }];`,
  );
  const cluster = newCluster(t, { 'penstock.file.allowed.paths': scratch('data'), 'plugin.path': plugin });
  const worker = await cluster.startWorker();
  const validate = (file, inProcess) =>
    worker.expect(200, 'PUT', '/connector-plugins/Threaded/config/validate', {
      name: 'any',
      'connector.class': 'Threaded',
      file,
      inProcess,
    });
  for (const inProcess of ['', 'yes']) {
    assert.match(JSON.stringify(await validate(scratch('secret', 'not for connectors\n'), inProcess)), OUTSIDE);
    assert.equal((await validate(scratch('data/lines', 'a\n'), inProcess)).error_count, 0);
  }
});
