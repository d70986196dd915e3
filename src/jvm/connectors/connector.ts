import type { Config, Connector, ConnectorInstance, InstanceContext } from '../../api/index.js';
import { type JavaAccess, JavaSession } from '../host/session.js';
import { readFailure } from '../wire/failures.js';
import { offsetPairs, serveStoredOffsets } from './offsets.js';
import { callOn, type JavaClass, PluginSession, pluginMetrics } from './plugin-session.js';
import type { RunsInHost } from './task-services.js';

/** Puts a question to a new instance of the connector, which is never started. */
export async function ask(
  access: JavaAccess,
  question: string,
  [plugin, config, argument]: Parameters<typeof callOn>,
  signal?: AbortSignal,
): Promise<boolean> {
  const name = config.name ?? '';
  const session = await JavaSession.open(access, { connector: name, label: name });
  const answer = session.call(`connector.${question}`, callOn(plugin, config, argument), signal);
  return (await answer.finally(() => session.close())).bool();
}

async function startInstance(
  plugin: JavaClass,
  access: JavaAccess,
  config: Config,
  context: InstanceContext,
): Promise<ConnectorInstance & RunsInHost> {
  const { signal } = context;
  const java = await PluginSession.open(access, context);
  const { session } = java;
  serveStoredOffsets(session, context);
  session.serve('requestReconfiguration', () => context.requestReconfiguration());
  session.serve('raiseError', (reader) => context.raiseError(readFailure(reader)));
  await java.start('connector', callOn(plugin, config), signal);
  // An instance that has gone with its host would never again notice a reason to change its tasks.
  const onClosed = (): void => context.raiseError(session.closed.reason);
  if (session.closed.aborted) onClosed();
  session.closed.addEventListener('abort', onClosed);
  return {
    taskConfigs: async (maxTasks) => (await session.call('taskConfigs', (out) => out.int32(maxTasks), signal)).plain(),
    report: () => java.report(),
    cutOff: () => session.close(),
    stop() {
      session.closed.removeEventListener('abort', onClosed);
      return java.stop();
    },
  };
}

/** What Java's sources and sinks have in common, apart from their settings and validation. */
export function javaConnector(plugin: JavaClass, access: JavaAccess): Omit<Connector, 'settings'> {
  return {
    startInstance: (config, context) => startInstance(plugin, access, config, context),
    async taskConfigs(config, maxTasks, context) {
      const detached = { ...context, requestReconfiguration() {}, raiseError() {} };
      const instance = await startInstance(plugin, access, config, detached);
      return instance.taskConfigs(maxTasks).finally(() => instance.stop());
    },
    alterOffsets: (config, offsets, { signal }) =>
      ask(access, 'alterOffsets', [plugin, config, offsetPairs(offsets)], signal),
    metrics: pluginMetrics,
  };
}
