import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { runContextChecks } from './context-checks.js';

test('the contexts of tasks and connectors', { concurrency: 4 }, (t) =>
  runContextChecks(t, { 'plugin.path': fileURLToPath(new URL('probes', import.meta.url)) }),
);
