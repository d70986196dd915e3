import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { errorCodes } from '#scripts/docs/errors-page.js';
import { REGENERATE } from '#scripts/docs/markdown.js';
import { generatedPages } from '#scripts/docs/pages.js';

test('the generated pages are current', async () => {
  for (const { path, text } of await generatedPages()) {
    assert.ok(readFileSync(path, 'utf8') === text, `${path} is out of date. Run "${REGENERATE}".`);
  }
});

test('each error code is declared once, with a remedy', async () => {
  const codes = await errorCodes();
  assert.ok(codes.some(({ code }) => code === 'TRANSFORM_FIELD_MISSING'));
  const repeated = codes.filter(({ code }, index) => codes[index + 1]?.code === code);
  assert.deepEqual(repeated, []);
  for (const { code, remedy } of codes) assert.match(`${code} ${remedy}`, /^[A-Z][A-Z0-9_]+ [A-Z].+\.$/);
});
