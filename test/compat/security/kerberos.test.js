import assert from 'node:assert/strict';
import { existsSync, realpathSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { cached } from '#scripts/stack/cache.js';
import { Child } from '#scripts/stack/child.js';
import { freePort, run, startKafka, tempDirectory, workerProperties } from '#scripts/stack/index.js';
import { locate, pathFolders } from '#scripts/stack/install.js';
import { CACHE_ROOT } from '#scripts/stack/paths.js';
import { launch, prefixed } from '../../security/workers.js';
import { uniqueName } from '../../support/servers.js';
import { awaitRecords } from '../../support/topics.js';
import { fileSource, restClient, scratchFiles } from '../../support/workers.js';

const PACKAGE = 'kerberos@7.1.0';

const KDC = {
  name: 'krb5',
  description: "MIT Kerberos's KDC",
  condaPackage: null,
  debianPackage: 'krb5-kdc krb5-admin-server',
  brewPackage: 'krb5',
  folders: () => [...pathFolders(), '/usr/sbin'],
  isUsable: async (folder) => ['krb5kdc', 'kadmin.local'].every((name) => existsSync(join(folder, name))),
};

const HEADERS = {
  ...KDC,
  name: 'krb5-headers',
  description: "MIT Kerberos's gssapi.h",
  debianPackage: 'libkrb5-dev',
  folders: () => ['/usr/include/gssapi', '/usr/local/include/gssapi'],
  isUsable: async (folder) => existsSync(join(folder, 'gssapi.h')),
};

function isInstalled() {
  try {
    return Boolean(createRequire(import.meta.url)('kerberos'));
  } catch {
    return false;
  }
}

/** A folder for NODE_PATH. The package is compiled, which takes a C++ compiler. */
async function buildKerberos() {
  const directory = await cached(
    CACHE_ROOT,
    `${PACKAGE.replace('@', '-')}-node-${process.versions.modules}`,
    async (cwd) => {
      await locate(HEADERS);
      const prefix = dirname(dirname(realpathSync(process.execPath)));
      const headers = existsSync(join(prefix, 'include/node/node_api.h')) && { npm_config_nodedir: prefix };
      const env = { ...headers, npm_config_build_from_source: 'true' };
      await run('npm', ['install', '--prefix', cwd, '--ignore-scripts=false', PACKAGE], { cwd, env });
    },
  );
  return join(directory, 'node_modules');
}

async function startKdc(t) {
  const [programs, { path }, address] = [await locate(KDC), tempDirectory('kdc'), `127.0.0.1:${await freePort()}`];
  const [config, keytab] = [join(path, 'krb5.conf'), join(path, 'keytab')];
  // TCP alone, since freePort holds the UDP port.
  const realm = [`kdc = ${address}`, `kdc_tcp_listen = ${address}`, 'kdc_listen = ""'];
  const lines = [
    ...['[libdefaults]', 'default_realm = TEST', 'dns_lookup_kdc = false', 'dns_canonicalize_hostname = false'],
    ...[
      'qualify_shortname = ""',
      'udp_preference_limit = 1',
      '[logging]',
      'kdc = STDERR',
      '[realms]',
      'TEST = {',
      ...realm,
    ],
    ...[`database_name = ${path}/db`, `key_stash_file = ${path}/stash`, '}', ''],
  ];
  writeFileSync(config, lines.join('\n'));
  const env = { KRB5_CONFIG: config, KRB5_KDC_PROFILE: config };
  await run(join(programs, 'kdb5_util'), ['create', '-s', '-P', 'unused'], { env });
  for (const name of ['connect', 'kafka/localhost']) {
    await run(join(programs, 'kadmin.local'), ['addprinc', '-randkey', name], { env });
    await run(join(programs, 'kadmin.local'), ['ktadd', '-k', keytab, name], { env });
  }
  const kdc = new Child('The KDC', join(programs, 'krb5kdc'), ['-n'], { env });
  t.after(() => kdc.kill());
  await kdc.ready(() => kdc.output().includes('commencing operation'));
  return { config, keytab };
}

const jaas = (keytab, principal) =>
  `com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true keyTab="${keytab}" principal="${principal}@TEST";`;

async function launchAs(t, principal, { config, keytab }, bootstrap, env) {
  const security = {
    'security.protocol': 'SASL_PLAINTEXT',
    'sasl.kerberos.service.name': 'kafka',
    'sasl.jaas.config': jaas(keytab, principal),
  };
  const properties = { bootstrap, group: uniqueName('kerberos'), ...security, ...prefixed('producer.', security) };
  return launch(t, await workerProperties(properties), { ...env, KAFKA_OPTS: `-Djava.security.krb5.conf=${config}` });
}

test('GSSAPI, with a real KDC', async (t) => {
  const NODE_PATH = await buildKerberos();
  const kdc = await startKdc(t);
  const [plain, sasl, controller] = [await freePort(), await freePort(), await freePort()];
  const kafka = await startKafka({
    jvmFlags: ['-Xmx400m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', `-Djava.security.krb5.conf=${kdc.config}`],
    settings: {
      listeners: `DIRECT://127.0.0.1:${plain},CLIENT://127.0.0.1:${sasl},CONTROLLER://127.0.0.1:${controller}`,
      'advertised.listeners': `DIRECT://127.0.0.1:${plain},CLIENT://localhost:${sasl}`,
      'listener.security.protocol.map': 'CLIENT:SASL_PLAINTEXT,DIRECT:PLAINTEXT,CONTROLLER:PLAINTEXT',
      'controller.quorum.voters': `1@127.0.0.1:${controller}`,
      'sasl.kerberos.service.name': 'kafka',
      'listener.name.client.gssapi.sasl.jaas.config': jaas(kdc.keytab, 'kafka/localhost'),
    },
  });
  t.after(kafka.stop);

  const bootstrap = `localhost:${sasl}`;

  await t.test('a worker without the package says so', { skip: isInstalled() && 'It is installed' }, async (t) => {
    const worker = await launchAs(t, 'connect', kdc, bootstrap);
    assert.equal((await worker.ended).code, 1);
    assert.match(worker.log(), /GSSAPI needs the package kerberos.*npm package kerberos beside Penstock/);
  });

  await t.test('an unknown principal is refused', async (t) => {
    const worker = await launchAs(t, 'stranger', kdc, bootstrap, { NODE_PATH });
    assert.equal((await worker.ended).code, 1);
    assert.match(worker.log(), /Kerberos gave no ticket.*keyTab/);
  });

  await t.test('a worker and its source log in with a keytab', async (t) => {
    const worker = await launchAs(t, 'connect', kdc, bootstrap, { NODE_PATH });
    const source = fileSource(scratchFiles(t)('lines', 'a\n'));
    await restClient(await worker.started()).create('lines', source);
    assert.equal((await awaitRecords(source.topic, 1, `127.0.0.1:${plain}`))[0].value, 'a');
  });
});
