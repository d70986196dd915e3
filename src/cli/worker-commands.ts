import { type Config, ConnectError } from '../api/index.js';
import type { CreateRequest } from '../rest/bodies.js';
import { Logging, parseLevel, standardOutputSink } from '../runtime/logging.js';
import { readConnectorFile, readPropertiesFile } from './config-files.js';
import { configFromEnvironment, logLevelsFromEnvironment } from './environment-config.js';
import { UsageError } from './usage-error.js';
import { runUntilStopped } from './worker.js';
import { resolveWorkerConfig, type WorkerMode, workerWarnings } from './worker-config.js';

const STOP_SIGNALS = ['SIGTERM', 'SIGINT'] as const;

async function run(mode: WorkerMode, raw: Config, connectors: readonly CreateRequest[]): Promise<number> {
  const { config, secrets } = await resolveWorkerConfig(raw, mode);
  const sink = standardOutputSink();
  const logging = new Logging((level, logger, message) => sink(level, logger, secrets.redact(message)));
  for (const [logger, text] of logLevelsFromEnvironment(process.env)) {
    const level = parseLevel(text);
    if (level) logging.setLevel(logger, level, null);
  }
  for (const warning of workerWarnings(config, mode)) logging.write('warn', 'penstock', warning);

  // A terminal and a parent process may both signal. Every step of a stop is bounded, so a repeat changes nothing.
  const stopRequested = new AbortController();
  for (const name of STOP_SIGNALS) process.on(name, () => stopRequested.abort());
  await runUntilStopped({ mode, config, logging, connectors, stopRequested: stopRequested.signal }).catch((error) => {
    throw error instanceof ConnectError ? new ConnectError(secrets.redact(error.message)) : error;
  });
  return 0;
}

export async function runWorker([path, ...extra]: readonly string[]): Promise<number> {
  if (extra.length > 0) throw new UsageError('A distributed worker takes one file. POST connectors to its REST API.');
  if (path !== undefined) return run('distributed', await readPropertiesFile(path), []);
  const config = configFromEnvironment(process.env);
  if (config['bootstrap.servers'] === undefined) {
    throw new UsageError('Name a properties file, or set CONNECT_BOOTSTRAP_SERVERS and the other variables.');
  }
  return run('distributed', config, []);
}

export async function runStandalone([path, ...connectorPaths]: readonly string[]): Promise<number> {
  if (path === undefined) throw new UsageError("Name the worker's properties file.");
  return run('standalone', await readPropertiesFile(path), await Promise.all(connectorPaths.map(readConnectorFile)));
}
