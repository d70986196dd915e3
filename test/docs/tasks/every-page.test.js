import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { PROJECT_ROOT } from '#scripts/stack/paths.js';
import { TASK_PAGES } from '../pages.js';
import { assertShows } from '../reader.js';

test('every task page has a test that follows it', () => {
  const root = join(PROJECT_ROOT, 'test');
  const followed = readdirSync(root, { recursive: true })
    .filter((name) => name.endsWith('.test.js'))
    .flatMap((name) => readFileSync(join(root, name), 'utf8').match(/(?<=^followPage\(')[^']+/gm) ?? []);
  assert.deepEqual(followed.sort(), TASK_PAGES.map(({ path }) => path).sort());
});

test("the output that a page shows must be in the command's output, in that order", () => {
  const output = 'one (1)\ntwo\nthree\n';
  assertShows(output, ['one (…)', 'three']);
  for (const shown of [['one'], ['t.o'], ['three', 'two'], ['two', 'two']])
    assert.throws(() => assertShows(output, shown));
});
