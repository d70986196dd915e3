import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { PlainStruct, RetriableError, schemas } from 'penstock/api';
import { createDatabase, eventually, uniqueName } from '../support/servers.js';
import { startProxy } from '../support/tcp-proxy.js';
import { newCluster, postgresSource, scratchFiles } from '../support/workers.js';
import { AVRO, converterOn, plain, registryUrl } from './support.js';

const recordOf = (type, name = 'shop.Item') =>
  schemas.struct([{ name: 'a', schema: schemas.primitive(type) }], { name });
const rowOf = (schema, value) => [schema, new PlainStruct(schema, [value])];

test('with a registry', async (t) => {
  const url = await registryUrl(t);
  const { host, pathname } = new URL(url);
  const subjects = async () => (await fetch(`${url}/subjects`)).json();

  await t.test('bytes are framed raw, and get the version of their subject', async () => {
    const topic = uniqueName('raw');
    const { write, read } = converterOn(url, {}, 'key');
    const bytes = await write(topic, schemas.primitive('bytes'), Buffer.from('abc'));
    assert.equal(bytes.toString('latin1', 5), 'abc');
    const schema = schemas.primitive('bytes', { version: 1 });
    assert.deepEqual(await read(topic, bytes), { schema, value: Buffer.from('abc') });
    assert.deepEqual((await read('copy', bytes)).schema, schemas.primitive('bytes'));
    await assert.rejects(read(topic, Buffer.from('{"a":1}')), /Unknown magic byte.*looks like JSON/);
    await assert.rejects(read(topic, Buffer.from('007fffff00', 'hex')), { name: 'DataError' });
  });

  await t.test('each strategy names its subject', async () => {
    const [topic, name] = [uniqueName('topic'), uniqueName('shop.Item')];
    const expected = { TopicName: `${topic}-value`, RecordName: name, TopicRecordName: `${topic}-${name}` };
    for (const [kind, subject] of Object.entries(expected)) {
      const config = { 'value.subject.name.strategy': `io.confluent.kafka.serializers.subject.${kind}Strategy` };
      const row = rowOf(recordOf('int32', name), 1);
      const lookingUp = () => converterOn(url, { ...config, 'auto.register.schemas': 'false' });
      await assert.rejects(lookingUp().write(topic, ...row), /auto.register.schemas=false/);
      const bytes = await converterOn(url, config).write(topic, ...row);
      assert.ok((await subjects()).includes(subject));
      assert.deepEqual(await lookingUp().write(topic, ...row), bytes);
      assert.deepEqual(plain((await lookingUp().read(topic, bytes)).value), [1]);
    }
  });

  await t.test('an incompatible schema fails with the reason, and is not sent again', async () => {
    const topic = uniqueName('clash');
    const { write, converter } = converterOn(url);
    await write(topic, ...rowOf(recordOf('int32'), 1));
    const [schema, value] = rowOf(recordOf('string'), 'x');
    const refusal = { name: 'DataError', message: /-value: .*incompatible.*HTTP 409/is };
    await assert.rejects(write(topic, schema, value), refusal);
    assert.throws(() => converter.encoder(topic, schema)(value), refusal);
  });

  await t.test('an outage or a wrong path is retriable, and another URL is tried', async (t) => {
    const proxy = await startProxy(t, host);
    const proxied = `http://${proxy.address}${pathname}`;
    const write = (urls, config) => converterOn(urls, config).write(uniqueName('t'), schemas.primitive('string'), 'x');
    await assert.rejects(write(`http://${host}/apis/nothing`), RetriableError);
    proxy.stall();
    await assert.rejects(write(proxied, { 'http.connect.timeout.ms': '1', 'http.read.timeout.ms': '50' }), /no reply/);
    proxy.refuse();
    await assert.rejects(write(proxied), RetriableError);
    assert.equal((await write(`${proxied},${url}`)).toString('latin1', 5), '\x02x');
  });

  await t.test(
    'a worker carries Postgres to a file through an outage, and fails on an incompatible table',
    async (t) => {
      const worker = await newCluster(t).startWorker();
      const database = await createDatabase(t);
      const proxy = await startProxy(t, host);
      const file = scratchFiles(t)('out.txt', '');
      const converters = Object.fromEntries(
        ['key', 'value'].flatMap((role) => [
          [`${role}.converter`, AVRO],
          [`${role}.converter.schema.registry.url`, `http://${proxy.address}${pathname}`],
        ]),
      );
      await database.query(`CREATE TABLE items (id bigint PRIMARY KEY, price numeric(9,2), note text);
      INSERT INTO items VALUES (9223372036854775807, -12.50, 'née')`);
      proxy.refuse();
      await worker.create('source', postgresSource(database, converters));
      await eventually(() => assert.match(worker.output(), /Could not ask the schema registry/));
      proxy.heal();
      const sink = { 'connector.class': 'FileStreamSink', topics: `${database.name}.public.items`, file };
      await worker.create('sink', { ...sink, ...converters });
      const written = (pattern) => eventually(() => assert.match(readFileSync(file, 'utf8'), pattern));
      await written(/after=Struct\{id=9223372036854775807,price=-12.50,note=née\}.*op=r/);
      await database.query('ALTER TABLE items ADD size smallint; INSERT INTO items VALUES (2, NULL, NULL, 3)');
      await written(/after=Struct\{id=2,size=3\}.*op=c/);
      await database.query('ALTER TABLE items ALTER size TYPE text; INSERT INTO items VALUES (3)');
      const { tasks } = await worker.awaitStates('source', 'RUNNING', 'FAILED');
      assert.match(tasks[0].trace, /items-value: .*incompatible/is);
    },
  );
});
