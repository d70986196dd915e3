import type { Logger } from './connector.js';
import type { ConnectRecord } from './record.js';
import type { Schema } from './schema.js';
import type { Config, SettingsDefinition } from './settings.js';
import type { SinkConnector } from './sink.js';
import type { SourceConnector } from './source.js';
import type { Value } from './values.js';

/**
 * Thrown by an encoder or by `decode` when it must first fetch something, such as a schema's id. The worker awaits
 * `prepare`, again after each `RetriableError`, and then repeats the call. Any other error is the record's failure.
 */
export class NotReady extends Error {
  constructor(readonly prepare: (signal: AbortSignal) => Promise<void>) {
    super('The converter is not ready');
  }
}

/** Null is a tombstone. The bytes are only valid until the next call of any encoder of the same converter. */
export type Encoder = (value: Value) => Uint8Array | null;

export interface Converter {
  /** Compiles an encoder, which the worker keeps for as long as the schema lives. */
  encoder(topic: string, schema: Schema | null): Encoder;
  /** Reads a record's bytes. The value must not keep a view of `bytes`. */
  decode?(topic: string, bytes: Uint8Array | null): { readonly schema: Schema | null; readonly value: Value };
}

export interface ConverterPlugin {
  readonly settings: SettingsDefinition;
  create(config: Config, role: 'key' | 'value' | 'header'): Converter;
}

/** Null drops the record. */
export type Transformation = (record: ConnectRecord) => ConnectRecord | null;

export interface TransformationPlugin {
  readonly settings: SettingsDefinition;
  create(config: Config, context: { readonly log: Logger }): Transformation;
}

export type Predicate = (record: ConnectRecord) => boolean;

export interface PredicatePlugin {
  readonly settings: SettingsDefinition;
  create(config: Config): Predicate;
}

/**
 * Resolves `${provider:path:key}`, where the path may be empty. Undefined leaves the placeholder as it is. `keys` are all
 * that one config wants from the path, and is the same array for each of them.
 */
export type ConfigProvider = (path: string, key: string, keys?: readonly string[]) => Promise<string | undefined>;

export interface ConfigProviderPlugin {
  readonly settings: SettingsDefinition;
  create(config: Config): ConfigProvider;
}

export interface PluginsByKind {
  sink: SinkConnector;
  source: SourceConnector;
  transformation: TransformationPlugin;
  predicate: PredicatePlugin;
  converter: ConverterPlugin;
  header_converter: ConverterPlugin;
  config_provider: ConfigProviderPlugin;
}

export type PluginKind = keyof PluginsByKind;

/** What the worker knows of a plugin without running its code. */
export interface PluginOf<Kind extends PluginKind> {
  readonly kind: Kind;
  /** The Java class name by which configs name the plugin. */
  readonly className: string;
  /** For a connector, the Java task class: a JVM worker loads it from the stored task configs. */
  readonly taskClassName?: string;
  readonly version: string;
  /** False for a connector's config that is beyond this plugin. A Java plugin of the same class then runs it. */
  handles?(config: Config): boolean;
  load(): Promise<PluginsByKind[Kind]>;
}

export type ConnectorPlugin = PluginOf<'source'> | PluginOf<'sink'>;

export type PluginEntry = { [Kind in PluginKind]: PluginOf<Kind> }[PluginKind];
