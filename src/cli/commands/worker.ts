import { type Config, ConnectError } from '../../api/index.js';
import { Secrets } from '../../config/plugins/placeholders.js';
import type { CreateRequest } from '../../rest/bodies.js';
import { withMessage } from '../../support/error-codes.js';
import { Logging, parseLevel, standardOutputSink } from '../../support/logging.js';
import { installPlugins } from '../../worker/catalog.js';
import { runUntilStopped } from '../../worker/worker.js';
import { resolveWorkerConfig, type WorkerMode, workerWarnings } from '../../worker/worker-config.js';
import { readConnectors, readWorkerFile } from '../files/config-files.js';
import { configFromEnvironment, logLevelsFromEnvironment } from '../files/container-variables.js';
import { UsageError } from '../terminal/command-line.js';

const STOP_SIGNALS = ['SIGTERM', 'SIGINT'] as const;

async function run(mode: WorkerMode, raw: Config, connectors: readonly CreateRequest[]): Promise<number> {
  const sink = standardOutputSink();
  const secrets = new Secrets(new Map());
  const logging = new Logging((level, logger, message) => sink(level, logger, secrets.redact(message)));
  for (const [logger, text] of logLevelsFromEnvironment(process.env)) {
    const level = parseLevel(text);
    if (level) logging.setLevel(logger, level, null);
  }
  const { catalog, warnings, java } = await installPlugins(raw, logging);
  const onSecret = (value: string, placeholder: string): void => secrets.remember(value, placeholder);
  const { config } = await resolveWorkerConfig(raw, mode, catalog, onSecret).catch((error: unknown) => {
    // A provider may be missing because its plugin was skipped.
    throw error instanceof ConnectError ? withMessage(error, [error.message, ...warnings].join('\n')) : error;
  });
  for (const warning of [...warnings, ...workerWarnings(config, mode)]) logging.write('warn', 'penstock', warning);

  // A terminal and a parent process may both signal. Every step of a stop is bounded, so a repeat changes nothing.
  const stopRequested = new AbortController();
  for (const name of STOP_SIGNALS) process.on(name, () => stopRequested.abort());
  await runUntilStopped({
    mode,
    config,
    catalog,
    java,
    logging,
    connectors,
    stopRequested: stopRequested.signal,
  }).catch((error) => {
    throw error instanceof ConnectError ? withMessage(error, secrets.redact(error.message)) : error;
  });
  return 0;
}

export async function runWorker([path, ...extra]: readonly string[]): Promise<number> {
  if (extra.length > 0) throw new UsageError('A distributed worker takes one file. POST connectors to its REST API.');
  if (path !== undefined) return run('distributed', await readWorkerFile(path), []);
  const config = configFromEnvironment(process.env);
  if (config['bootstrap.servers'] === undefined) {
    throw new UsageError('Name a properties file, or set CONNECT_BOOTSTRAP_SERVERS and the other variables.');
  }
  return run('distributed', config, []);
}

export async function runStandalone([path, ...connectorPaths]: readonly string[]): Promise<number> {
  if (path === undefined) throw new UsageError("Name the worker's properties file.");
  return run('standalone', await readWorkerFile(path), await readConnectors(connectorPaths));
}
