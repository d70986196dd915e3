import assert from 'node:assert/strict';
import { mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { after, test } from 'node:test';
import { plugins } from '#src/providers/manifest.js';

const root = await mkdtemp(join(tmpdir(), 'penstock-providers-'));
after(() => rm(root, { recursive: true }));

const FILES = {
  'allowed/db.properties': 'password = pä\\\n  ss\nempty=',
  'allowed/bad.properties': 'password=C:\\users',
  'allowed/..data/token': ' secret\n',
  'allowed/binary': Buffer.of(0xff),
  'allowed-not/db.properties': 'password=other',
};
for (const [name, content] of Object.entries(FILES)) {
  await mkdir(dirname(join(root, name)), { recursive: true });
  await writeFile(join(root, name), content);
}
await symlink('..data/token', join(root, 'allowed/token'));
await symlink('../allowed-not/db.properties', join(root, 'allowed/file-link'));
await symlink('../allowed-not', join(root, 'allowed/directory-link'));
await symlink('allowed', join(root, 'alias'));

const RESTRICTED = { 'allowed.paths': `${root}/alias` };
const NOT_ALLOWED = /does not exist within the config provider's allowed.paths/;

async function provider(name, config = {}) {
  const entry = plugins.find(
    ({ className }) => className === `org.apache.kafka.common.config.provider.${name}ConfigProvider`,
  );
  return (await entry.load()).create(config);
}

test('the file provider reads a key, and leaves an unknown one', async () => {
  const get = await provider('File');
  const path = `${root}/allowed/db.properties`;
  assert.equal(await get(path, 'password'), 'päss');
  assert.equal(await get(path, 'empty'), '');
  for (const key of ['missing', 'constructor']) assert.equal(await get(path, key), undefined);
  assert.equal(await get('', 'password'), undefined);
});

test('the file provider sees a changed file', async () => {
  const get = await provider('File');
  for (const value of ['old', 'new']) {
    await writeFile(`${root}/changing`, `a=${value}`);
    assert.equal(await get(`${root}/changing`, 'a'), value);
  }
});

test('a file that cannot be read is an error that names it', async () => {
  const get = await provider('File');
  await assert.rejects(get(`${root}/absent`, 'a'), /Could not read the file .*absent/);
  await assert.rejects(get(root, 'a'), /not a regular file/);
  await assert.rejects(get(`${root}/allowed/bad.properties`, 'a'), /bad.properties: Line 1/);
});

test('allowed.paths holds against .., links and a common prefix', async () => {
  const get = await provider('File', RESTRICTED);
  for (const path of ['allowed/db.properties', 'alias/db.properties'])
    assert.equal(await get(`${root}/${path}`, 'password'), 'päss');
  const outside = [
    'allowed-not/db.properties',
    'allowed-not/absent',
    'allowed/../allowed-not/db.properties',
    'allowed/file-link',
    'allowed/directory-link/db.properties',
  ];
  for (const path of outside) await assert.rejects(get(`${root}/${path}`, 'password'), NOT_ALLOWED);
});

test('allowed.paths must be absolute and exist', async () => {
  await assert.rejects(provider('File', { 'allowed.paths': 'relative' }), /relative is not absolute/);
  await assert.rejects(provider('Directory', { 'allowed.paths': `${root},${root}/absent` }), /absent does not exist/);
});

test('the directory provider gives a whole file, also through the links that Kubernetes makes', async () => {
  const get = await provider('Directory', RESTRICTED);
  assert.equal(await get(`${root}/allowed`, 'token'), ' secret\n');
  await assert.rejects(get(`${root}/allowed`, 'binary'), /not UTF-8 text/);
});

test('the key of the directory provider is the name of a file, never a path', async () => {
  const get = await provider('Directory');
  for (const key of ['absent', '..data', '..data/token', '../allowed-not/db.properties', '..', '']) {
    assert.equal(await get(`${root}/allowed`, key), undefined);
  }
  assert.equal(await get(`${root}/absent`, 'token'), undefined);
});

test('the directory provider follows no link out of allowed.paths', async () => {
  const get = await provider('Directory', RESTRICTED);
  await assert.rejects(get(`${root}/allowed`, 'file-link'), NOT_ALLOWED);
  await assert.rejects(get(`${root}/allowed/directory-link`, 'db.properties'), NOT_ALLOWED);
  await assert.rejects(get(`${root}/allowed/..`, 'changing'), NOT_ALLOWED);
});

test('the environment provider gives the variables whose whole name is allowed', async () => {
  Object.assign(process.env, { PROVIDED_A: 'a', NOT_PROVIDED_B: 'b' });
  const get = await provider('EnvVar', { 'allowlist.pattern': 'PROVIDED_.*' });
  assert.equal(await get('', 'PROVIDED_A'), 'a');
  for (const name of ['NOT_PROVIDED_B', 'PROVIDED_UNSET']) assert.equal(await get('', name), undefined);
  assert.equal(await (await provider('EnvVar'))('', 'NOT_PROVIDED_B'), 'b');
  await assert.rejects(get('path', 'PROVIDED_A'), /takes no path/);
});
