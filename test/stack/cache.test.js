import assert from 'node:assert/strict';
import { readdir, readFile, realpath, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { cached } from '#scripts/stack/cache.js';
import { tempDirectory } from '#scripts/stack/index.js';

const fillWith = (text) => (directory) => writeFile(join(directory, 'file'), text);
const contentOf = (directory) => readFile(join(directory, 'file'), 'utf8');

test('a failed download leaves nothing, and the next one is kept', async () => {
  const root = tempDirectory('cache').path;
  const interrupted = (directory) => fillWith('half')(directory).then(() => Promise.reject(new Error('offline')));
  await assert.rejects(cached(root, 'jars', interrupted), /offline/);
  assert.deepEqual(await readdir(root), []);

  await cached(root, 'jars', fillWith('whole'));
  assert.equal(await contentOf(await cached(root, 'jars', fillWith('again'))), 'whole');
});

test('of two downloads at once, both callers get the one that finished first', async () => {
  const root = tempDirectory('cache').path;
  const slow = await cached(root, 'jars', async (directory) => {
    await cached(root, 'jars', fillWith('quick'));
    await fillWith('slow')(directory);
  });
  assert.equal(await contentOf(slow), 'quick');
  assert.equal((await readdir(root)).length, 2, 'one link and one directory');
});

test('an entry whose directory was deleted is made again', async () => {
  const root = tempDirectory('cache').path;
  await rm(await realpath(await cached(root, 'jars', fillWith('old'))), { recursive: true });
  assert.equal(await contentOf(await cached(root, 'jars', fillWith('new'))), 'new');
});
