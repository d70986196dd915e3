import assert from 'node:assert/strict';
import { copyFileSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { freePort } from '#scripts/stack/index.js';
import { isExecutable, libraryEnvironment, locate, pathFolders } from '#scripts/stack/install.js';
import { followPage, openPage } from '../../docs/reader.js';
import { installWorker, openShop, prepareCopy, SECRETS_FILE, TABLES, WORKER_FILE } from '../../docs/setups.js';
import { ONE_BROKER } from '../../docs/site.js';
import { PASSWORD, startSecuredBroker } from '../../security/broker.js';

const HTPASSWD = {
  name: 'htpasswd',
  description: "Apache's htpasswd",
  condaPackage: null,
  debianPackage: 'apache2-utils',
  unpackedFolder: 'usr/bin',
  brewPackage: 'httpd',
  folders: pathFolders,
  isUsable: async (folder) => isExecutable(join(folder, 'htpasswd')),
};

followPage('docs/tasks/secure-a-worker.md', async ({ t, site, page }) => {
  const { shell } = site;
  const certificates = site.databaseCertificates();
  const [broker, shop, utilities] = await Promise.all([
    startSecuredBroker(certificates),
    openShop(site),
    locate(HTPASSWD),
  ]);
  t.after(() => broker.stop());
  const url = `https://localhost:${await freePort()}`;
  site.replace('worker1.example.com', 'localhost');
  site.replace('https://worker1.example.com:8443', url);
  site.replace('kafka.example.com:9093', `localhost:${broker.ports.SASL_SSL}`);
  // The broker's password has backslashes, which JAAS and the properties file each want doubled.
  site.replace(
    '"connect" password="kafka-secret"',
    () => `"admin" password=${JSON.stringify(PASSWORD).replaceAll('\\', '\\\\')}`,
  );
  Object.assign(shell.env, libraryEnvironment(dirname(utilities)), {
    PATH: [shell.env.PATH, utilities].join(delimiter),
    PENSTOCK_URL: url,
  });

  await installWorker(site);
  page.save(WORKER_FILE, SECRETS_FILE);
  site.append(WORKER_FILE, ONE_BROKER);
  copyFileSync(certificates.file('ca.pem'), site.pathOf('/etc/penstock/ca.pem'));
  copyFileSync(certificates.file('server.pem'), site.pathOf('/etc/penstock/worker.pem'));
  await page.run('htpasswd', { input: 'alice-secret\nalice-secret\n' });
  await page.run('openssl rand');
  await site.startWorker(`penstock worker ${WORKER_FILE}`, () =>
    shell.run(`curl --cacert /etc/penstock/ca.pem ${url}/health`),
  );
  await page.run('http_code');
  await page.run('PENSTOCK_TOKEN');

  // A source and a sink work on this worker, for a user who may write.
  await prepareCopy(shop, openPage(site, 'docs/tasks/copy-a-database.md'));
  shell.env.PENSTOCK_CA = site.pathOf('/etc/penstock/ca.pem');
  const token = readFileSync(site.pathOf('prometheus.token'), 'utf8');
  const asAlice = 'PENSTOCK_USER=alice PENSTOCK_PASSWORD=alice-secret penstock';
  assert.match(await shell.run(`PENSTOCK_TOKEN=${token} penstock apply shop.yaml`, { exitCode: 1 }), /read/);
  await shell.run(`${asAlice} apply shop.yaml shop-copy.yaml`);
  await shop.awaitEqual(...TABLES);

  const refused = {
    'penstock.file.allowed.paths': `file=${site.pathOf(SECRETS_FILE)}`,
    'override policy': `file=${site.pathOf('/etc/penstock/database-ca.pem')}\nproducer.override.client.id=other`,
  };
  for (const [cause, lines] of Object.entries(refused)) {
    shell.file('lines.properties', `connector.class=FileStreamSource\ntopic=lines\n${lines}\n`);
    assert.match(
      await shell.run(`${asAlice} apply lines.properties`, { exitCode: 1 }),
      new RegExp(cause.replace(' ', '.')),
    );
  }
});
