// The entry of the thread that loads one module of `plugin.path`, and answers with the plugins in it.
import { parentPort, workerData } from 'node:worker_threads';
import { type ExternalPlugin, importPlugins } from './plugin-module.js';

const moduleUrl = workerData as string;
const found: ExternalPlugin[] = [];
for (const entry of await importPlugins(moduleUrl)) {
  const { kind, className, taskClassName, version } = entry;
  const plugin: { settings?: { check?: unknown } } = await entry.load();
  if (typeof plugin?.settings?.check !== 'function') throw new Error(`${className} has no settings`);
  found.push({ kind, className, taskClassName, version, moduleUrl });
}
parentPort?.postMessage(found);
