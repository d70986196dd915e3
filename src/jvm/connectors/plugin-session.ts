import type { Config, ConnectorContext, Metric, Report, TaskReport } from '../../api/index.js';
import { type JavaAccess, JavaSession, type WriteBody } from '../host/session.js';

/** A class in plugin.path. */
export interface JavaClass {
  readonly location: string;
  readonly className: string;
}

/** `task` is empty for a connector's instance. */
type PluginMetric = {
  readonly task: string;
  readonly name: string;
  readonly tags: Readonly<Record<string, string>>;
  readonly value: number;
};

/** The arguments that each method of Java's `ConnectorService` begins with, and then one more. */
export const callOn =
  ({ location, className }: JavaClass, config: Config, argument?: unknown): WriteBody =>
  (out) =>
    out.string(location).string(className).plain(config).plain(argument);

/** The session of one connector instance or task, which is closed when that stops. */
export class PluginSession {
  private metrics: readonly PluginMetric[] = [];

  /** Without `taskId`, it is for the connector's instance. */
  static async open(
    access: JavaAccess,
    {
      connectorName: connector,
      log,
      taskId,
    }: Pick<ConnectorContext, 'connectorName' | 'log'> & { readonly taskId?: number },
  ): Promise<PluginSession> {
    const label = taskId === undefined ? connector : `${connector}-${taskId}`;
    return new PluginSession(await JavaSession.open(access, { connector, label }, log), `${taskId ?? ''}`);
  }

  private constructor(
    readonly session: JavaSession,
    task: string,
  ) {
    session.serve('metrics', (reader) => {
      this.metrics = reader.plain<PluginMetric[]>().map((metric) => ({ ...metric, task }));
    });
  }

  report(): Report {
    return this.metrics.length > 0 ? { pluginMetrics: this.metrics } : {};
  }

  /** Creates the plugin and starts it. If that fails, the plugin is stopped and the session closed. */
  async start(kind: 'connector' | 'task', create: WriteBody, signal: AbortSignal): ReturnType<JavaSession['call']> {
    const { session } = this;
    try {
      await session.call(`${kind}.create`, create, signal);
      return await session.call('start', undefined, signal);
    } catch (error) {
      // Java stops the plugin when its session closes, and the host is ended if that takes too long.
      session.close();
      throw error;
    }
  }

  async stop(method = 'stop'): Promise<void> {
    const { session } = this;
    if (session.closed.aborted) return;
    await session.call(method).finally(() => session.close());
  }
}

/** All share one name and one set of labels, since plugins choose theirs freely and Prometheus does not allow that. */
export function pluginMetrics(config: Config, report: TaskReport): Metric[] {
  return ((report.pluginMetrics ?? []) as readonly PluginMetric[]).map(({ task, name, tags, value }) => ({
    name: 'penstock_java_plugin_metric',
    help: "A metric that a Java connector or task has registered through Connect's plugin metrics.",
    labels: {
      connector: config.name ?? '',
      task,
      metric: name,
      tags: Object.entries(tags)
        .map(([tag, text]) => `${tag}=${text}`)
        .join(','),
    },
    value,
  }));
}
