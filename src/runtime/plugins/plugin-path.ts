import { once } from 'node:events';
import { readdir, readFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import { messageOf, type PluginEntry } from '../../api/index.js';
import { withTimeout } from '../../support/waiting.js';
import { runtimeError } from '../error-codes.js';
import type { ExternalPlugin } from './plugin-module.js';

const SCAN_TIMEOUT_MS = 20_000;
const MODULE_FILE = /\.penstock\.[cm]?js$/;

export interface PluginScan {
  readonly plugins: ExternalPlugin[];
  /** One for each path or module that was skipped, with the reason. */
  readonly warnings: string[];
}

/** The module that a package's `penstock` field names. */
async function packageModule(folder: string): Promise<string | null> {
  const text = await readFile(join(folder, 'package.json'), 'utf8').catch(() => null);
  const { penstock } = JSON.parse(text?.trimStart() ?? '{}') as { penstock?: unknown };
  return typeof penstock === 'string' ? join(folder, penstock) : null;
}

/** Only what declares itself a plugin is ever imported, since the path may hold anything. */
async function findModules(path: string, depth: number, warnings: string[]): Promise<string[]> {
  if (MODULE_FILE.test(path)) return [path];
  try {
    const own = await packageModule(path);
    if (own) return [own];
    const isContainer = /^(node_modules|@.+)$/.test(basename(path));
    if (depth === 0 && !isContainer) return [];
    const names = (await readdir(path)).filter((name) => !name.startsWith('.')).sort();
    const nested = names.map((name) => findModules(join(path, name), isContainer ? 0 : depth - 1, warnings));
    return (await Promise.all(nested)).flat();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOTDIR')
      warnings.push(`Skipping ${path} in plugin.path: ${messageOf(error)}`);
    return [];
  }
}

/** Loads a module on a thread of its own, so that one that throws, spins or exits takes nothing with it. */
async function scanModule(path: string): Promise<ExternalPlugin[]> {
  const thread = new Worker(new URL('./scan-thread.js', import.meta.url), { workerData: pathToFileURL(path).href });
  const tooSlow = (): Error => runtimeError.PLUGIN_NOT_LOADED(`It did not load within ${SCAN_TIMEOUT_MS} ms`);
  const exited = once(thread, 'exit').then(([code]) =>
    Promise.reject(runtimeError.PLUGIN_NOT_LOADED(`It exited with code ${code}`)),
  );
  try {
    const [found] = await withTimeout(SCAN_TIMEOUT_MS, tooSlow, () => Promise.race([once(thread, 'message'), exited]));
    return found;
  } finally {
    void thread.terminate();
  }
}

/** Finds the plugins under `plugin.path`. One that is broken, or has the name of another, is reported and skipped. */
export async function scanPluginPath(paths: readonly string[], builtIn: readonly PluginEntry[]): Promise<PluginScan> {
  const warnings: string[] = [];
  const plugins: ExternalPlugin[] = [];
  const modules = await Promise.all(paths.filter(Boolean).map((path) => findModules(resolve(path), 2, warnings)));
  for (const path of new Set(modules.flat())) {
    try {
      const found = await scanModule(path);
      const known = [...builtIn, ...plugins];
      const clash = found.find(({ kind, className }) =>
        known.some((one) => one.kind === kind && one.className === className),
      );
      if (clash) throw runtimeError.PLUGIN_NOT_LOADED(`There already is a plugin ${clash.className}`);
      plugins.push(...found);
    } catch (error) {
      warnings.push(`Skipping the plugin ${path}: ${messageOf(error)}`);
    }
  }
  return { plugins, warnings: [...new Set(warnings)] };
}
