import { ConfigError } from '../api/index.js';
import type { Environment } from './environment.js';
import { Inspection } from './inspection.js';

/** Refuses a worker whose converters or client settings would fail every task. It loads the converters. */
export async function checkWorker(environment: Environment): Promise<void> {
  const { problems } = await Inspection.ofWorker(environment);
  if (problems.length > 0) throw new ConfigError(problems);
}
