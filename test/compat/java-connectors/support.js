import { fileURLToPath } from 'node:url';
import { compilePlugins, javaEnvironment, startPenstock } from '#scripts/stack/index.js';

export const probePluginPath = () => compilePlugins(fileURLToPath(new URL('probes', import.meta.url)));

export const QUICK_JVM = { 'penstock.java.options': '-XX:TieredStopAtLevel=1' };

/** Starts Penstock so that it can run Java plugins, on a JVM that starts quickly. */
export const withJava = async (properties) =>
  startPenstock({ ...QUICK_JVM, ...properties }, { env: await javaEnvironment() });

/** For waits that include the start of a JVM and of a large plugin. */
export const PATIENCE = { timeoutMs: 180_000, intervalMs: 500 };
