import assert from 'node:assert/strict';
import { readdirSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { javaEnvironment } from '#scripts/stack/index.js';
import { debeziumMysqlPluginPath } from '#scripts/stack/real-plugins.js';
import { followPage } from '../../docs/reader.js';
import { installWorker, SECRETS_FILE, WORKER_FILE } from '../../docs/setups.js';
import { awaitRecords } from '../../support/topics.js';

followPage('docs/tasks/use-java-plugins.md', async ({ site, page }) => {
  const [mysql, plugins, { JAVA_HOME, KAFKA_HOME }] = await Promise.all([
    site.mysql(),
    debeziumMysqlPluginPath(),
    javaEnvironment(),
  ]);
  await mysql.sql(
    'CREATE DATABASE shop; CREATE TABLE shop.orders (id int PRIMARY KEY); INSERT INTO shop.orders VALUES (1)',
  );
  site.shell.env.PATH = [join(JAVA_HOME, 'bin'), site.shell.env.PATH].join(delimiter);
  site.replace('/opt/kafka', KAFKA_HOME);
  symlinkSync(join(plugins, readdirSync(plugins)[0]), site.pathOf('/opt/plugins/debezium-connector-mysql'));

  await installWorker(site);
  page.save(WORKER_FILE, SECRETS_FILE, 'shop.yaml');
  await page.run('keytool');
  await site.startWorker(page.code('penstock worker'));
  await page.run('/connector-plugins');
  await mysql.sql(page.code('CREATE USER'));
  await page.run('penstock apply');
  const topic = `${site.shop}.${site.shop}.orders`;
  await awaitRecords(topic, 1);
  await page.run('penstock tail');

  await mysql.sql('INSERT INTO shop.orders VALUES (2); TRUNCATE shop.orders');
  assert.deepEqual(
    (await awaitRecords(topic, 3)).map(({ value }) => JSON.parse(value).payload.op),
    ['r', 'c', 't'],
  );
});
