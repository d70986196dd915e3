import type { Config, Connector, ConnectorContext } from '../api/index.js';
import { silentLogger } from '../support/logger.js';
import { withTimeout } from '../support/waiting.js';

const STEP_TIMEOUT_MS = 60_000;

/** One behaviour that a connector must have. `run` rejects if the behaviour is missing, which suits any test runner. */
export interface Check {
  readonly name: string;
  run(): Promise<void>;
}

export const CONNECTOR_NAME = 'acceptance';

export function ids(first: number, count: number): number[] {
  return Array.from({ length: count }, (_, index) => first + index);
}

export function promptly<T>(what: string, work: () => Promise<T>): Promise<T> {
  return withTimeout(STEP_TIMEOUT_MS, () => new Error(`Waited ${STEP_TIMEOUT_MS} ms for ${what}`), work);
}

export async function singleTaskConfig(connector: Connector, config: Config): Promise<Config> {
  const context: ConnectorContext = {
    connectorName: CONNECTOR_NAME,
    log: silentLogger,
    signal: AbortSignal.timeout(STEP_TIMEOUT_MS),
    storedOffset: async () => null,
    topicConfig: async () => ({}),
  };
  const [first, ...others] = await promptly('the task configs', () =>
    connector.taskConfigs({ name: CONNECTOR_NAME, ...config }, 1, context),
  );
  if (!first || others.length > 0) throw new Error('With tasks.max=1, the connector must plan exactly one task');
  return first;
}
