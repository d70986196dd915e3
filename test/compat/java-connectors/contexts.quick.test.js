import { test } from 'node:test';
import { runContextChecks } from '../../plugins/context-checks.js';
import { probePluginPath, withJava } from './support.js';

test('the contexts of Java tasks and connectors', { concurrency: 4 }, async (t) =>
  runContextChecks(t, { 'plugin.path': await probePluginPath() }, withJava),
);
