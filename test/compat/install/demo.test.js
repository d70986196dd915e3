import assert from 'node:assert/strict';
import { test } from 'node:test';
import { PROJECT_ROOT } from '#scripts/stack/paths.js';
import { runIn } from './installed.js';

test('"npm start -- --once" shows a sorted snapshot and a live change, and leaves no worker behind', async () => {
  const screen = await runIn(PROJECT_ROOT, 'npm', 'start', '--', '--once');
  assert.match(screen, /All \d+ rows came in the order of placed_at/);
  assert.match(screen, /The change followed the snapshot/);
  const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(screen);
  await assert.rejects(fetch(url));
});
