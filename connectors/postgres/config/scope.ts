import type { Config, ConnectorContext, Logger, SourceTaskContext } from 'penstock/api';
import { modernize, type PostgresSettings, settings } from './settings.js';

/** The settings, logger and abort signal of one task or one validation. */
export interface Scope extends Pick<SourceTaskContext, 'reportWait'> {
  readonly settings: PostgresSettings;
  /** This logger drops repeated warnings. */
  readonly log: Logger;
  readonly signal: AbortSignal;
}

const REMEMBERED_WARNINGS = 10_000;

function withoutRepeatedWarnings(log: Logger): Logger {
  const given = new Set<string>();
  return {
    debug: (message) => log.debug(message),
    info: (message) => log.info(message),
    error: (message) => log.error(message),
    warn(message) {
      if (given.has(message)) return;
      if (given.size >= REMEMBERED_WARNINGS) given.clear();
      given.add(message);
      log.warn(message);
    },
  };
}

export function openScope(config: Config, context: ConnectorContext & Pick<Scope, 'reportWait'>): Scope {
  const { log, signal, reportWait } = context;
  const scope = { settings: settings.read(config), log: withoutRepeatedWarnings(log), signal, reportWait };
  for (const warning of modernize(config).warnings) scope.log.warn(warning);
  return scope;
}
