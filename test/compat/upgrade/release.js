// Release 0.1.0 and its manual, from the repository's history.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { cached } from '#scripts/stack/cache.js';
import { CACHE_ROOT, PROJECT_ROOT } from '#scripts/stack/paths.js';
import { configsOf } from '../../docs/configs.js';
import { parsePage } from '../../docs/pages.js';
import { runIn } from '../install/installed.js';

const COMMIT = '5cb1c36b2faaa91115e7a645c20f74f4cf8d15cd';

export async function firstRelease() {
  const checkout = await cached(CACHE_ROOT, `release-${COMMIT.slice(0, 7)}`, async (directory) => {
    await runIn(PROJECT_ROOT, 'git', 'archive', '--output', join(directory, 'source.tar'), COMMIT);
    await runIn(directory, 'tar', '-xf', 'source.tar');
    // This also builds it.
    await runIn(directory, 'npm', 'ci', '--include=dev', '--prefer-offline', '--no-audit', '--no-fund');
  });
  const names = readdirSync(join(checkout, 'docs')).filter((name) => name.endsWith('.md'));
  const pages = ['README.md', ...names.map((name) => `docs/${name}`)].map((path) =>
    parsePage(path, readFileSync(join(checkout, path), 'utf8')),
  );
  function blockWith(path, text) {
    const block = pages.find((page) => page.path === path).blocks.find(({ code }) => code.includes(text));
    assert.ok(block, `${path} of 0.1.0 has no block with ${text}`);
    return block;
  }
  return {
    checkout,
    pages,
    code: (path, text) => blockWith(path, text).code,
    config: (path, text) => configsOf(blockWith(path, text))[0],
  };
}
