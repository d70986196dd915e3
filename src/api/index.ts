export type { RecordMetadata } from './acknowledgements.js';
export { allowedPath } from './allowed-paths.js';
export type { Connector, ConnectorContext, Logger } from './connector.js';
export type { CopyColumn, CopyTable, LiveCopy, PlacedField, Placement } from './copy.js';
export {
  ConfigError,
  type ConfigProblem,
  ConnectError,
  type ConnectErrorOptions,
  ContestedError,
  DataError,
  type ErrorPolicy,
  messageOf,
  RetriableError,
} from './errors.js';
export type { FollowedRecord, FollowOptions } from './follow-topic.js';
export type { Holding } from './holdings.js';
export type { ConnectorInstance, InstanceContext } from './instance.js';
export type { ChangedDefault } from './migration.js';
export { type PlainJson, toPlainJson } from './plain-json.js';
export {
  type ConfigProvider,
  type ConfigProviderPlugin,
  type ConnectorPlugin,
  type Converter,
  type ConverterPlugin,
  type Encoder,
  NotReady,
  type PluginEntry,
  type PluginKind,
  type PluginOf,
  type Predicate,
  type PredicatePlugin,
  type Transformation,
  type TransformationPlugin,
} from './plugins.js';
export type { Broadcast, ConnectRecord, Header, OffsetMap, SourceOffset } from './record.js';
export type { ReplayedRecord, RowEffect } from './replay.js';
export type {
  Metric,
  Problem,
  Report,
  ReportValue,
  SnapshotProgress,
  SnapshotTableProgress,
  StreamProgress,
  TaskProgress,
  TaskReport,
} from './report.js';
export type { RequestedSnapshot, RequestedTable, RowKey, SnapshotRequest } from './resend.js';
export {
  type ArraySchema,
  decimalScale,
  type Field,
  fieldIndex,
  LogicalName,
  type MapSchema,
  type PrimitiveSchema,
  type PrimitiveType,
  type Schema,
  type SchemaTraits,
  type StructSchema,
  schemas,
} from './schema.js';
export { Setting, type SettingOptions, type SettingTraits, setting, splitList } from './setting.js';
export {
  type Config,
  type Declarations,
  type KeyFamily,
  type ReadSettings,
  Settings,
  type SettingsDefinition,
  type ValuesOf,
  withPrefix,
} from './settings.js';
export type { RecordOrigin, SinkConnector, SinkRecord, SinkTask, SinkTaskContext } from './sink.js';
export type { CommittedOffset, GroupMember, SinkAssignment, SinkOffset, SinkPartition } from './sink-assignment.js';
export type { SinkCommit } from './sink-commits.js';
export { sleep } from './sleep.js';
export type { SourceBatch, SourceConnector, SourceTask, SourceTaskContext } from './source.js';
export type { StateEntry } from './state.js';
export { LazyStruct, PlainStruct, Struct, type ValueSink } from './struct.js';
export type { ListedTable, TableList } from './table-list.js';
export { Decimal, Float, type Value } from './values.js';
export type {
  LiveColumn,
  LiveRow,
  LiveSource,
  LiveTable,
  RowCells,
  SampleRow,
  StoredColumn,
  TableLayout,
  ValueKind,
} from './verify.js';
