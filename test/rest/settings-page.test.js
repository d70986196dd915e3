import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { REGENERATE, SETTINGS_PAGE, settingsPage } from '#scripts/docs/settings-page.js';

test('docs/settings.md says what the declarations say', async () => {
  const [written, current] = await Promise.all([readFile(SETTINGS_PAGE, 'utf8'), settingsPage()]);
  assert.match(current, /^\| `bootstrap\.servers` +\| list +\| \*\*required\*\* /m);
  assert.ok(written === current, `docs/settings.md is out of date. Run: ${REGENERATE}`);
});
