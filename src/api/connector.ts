import type { OffsetAlteration } from './alter-offsets.js';
import type { ConfigProblem } from './errors.js';
import type { InstanceSupport } from './instance.js';
import type { MigrationRisks } from './migration.js';
import type { OffsetMap } from './record.js';
import type { ConnectorMetrics } from './report.js';
import type { Config, SettingsDefinition } from './settings.js';

/** Messages are plain text. Never pass a password, or a config map that may hold one. */
export interface Logger {
  debug(message: string): void;
  info(message: string): void;
  warn(message: string): void;
  error(message: string): void;
}

export interface ConnectorContext {
  readonly connectorName: string;
  readonly log: Logger;
  /** Aborts when the work is no longer wanted. Every wait must end with it. */
  readonly signal: AbortSignal;
  /** The latest stored offset of one of this connector's partitions. */
  storedOffset(partition: OffsetMap): Promise<OffsetMap | null>;
  /** The Kafka config that a topic has, or would be created with. Keys that the worker may not see are missing. */
  topicConfig(topic: string): Promise<Config>;
}

/** What sources and sinks have in common. */
export interface Connector extends MigrationRisks, ConnectorMetrics, InstanceSupport, OffsetAlteration {
  readonly settings: SettingsDefinition;

  /** Checks that go beyond single settings, which have already passed. May connect, but must change nothing. */
  validate?(config: Config, context: ConnectorContext): Promise<readonly ConfigProblem[]>;

  taskConfigs(config: Config, maxTasks: number, context: ConnectorContext): Promise<readonly Config[]>;
}
