import type { PluginEntry, PredicatePlugin, TransformationPlugin } from '../api/plugins.js';
import { DEBEZIUM_VERSION, KAFKA_VERSION } from '../support/versions.js';
import type { RecordPart } from './shared/fields.js';

/** Makes the entries of one Java package. */
function javaPackage(prefix: string, version: string) {
  const single = (name: string, load: () => Promise<TransformationPlugin>): PluginEntry => ({
    kind: 'transformation',
    className: `${prefix}.${name}`,
    version,
    load,
  });
  const keyAndValue = (
    name: string,
    load: () => Promise<(part: RecordPart) => TransformationPlugin>,
  ): PluginEntry[] => [
    single(`${name}$Key`, async () => (await load())((await import('./shared/fields.js')).keyPart)),
    single(`${name}$Value`, async () => (await load())((await import('./shared/fields.js')).valuePart)),
  ];
  const predicate = (name: string, load: () => Promise<PredicatePlugin>): PluginEntry => ({
    kind: 'predicate',
    className: `${prefix}.predicates.${name}`,
    version,
    load,
  });
  return { single, keyAndValue, predicate };
}

const confluent = javaPackage('io.confluent.connect.transforms', KAFKA_VERSION);
const debezium = javaPackage('io.debezium.transforms', DEBEZIUM_VERSION);
const kafka = javaPackage('org.apache.kafka.connect.transforms', KAFKA_VERSION);

export const plugins: readonly PluginEntry[] = [
  confluent.single(
    'ExtractTopic$Header',
    async () => (await import('./confluent/extract-topic.js')).extractTopicFromHeader,
  ),
  ...confluent.keyAndValue('ExtractTopic', async () => (await import('./confluent/extract-topic.js')).extractTopic),
  ...confluent.keyAndValue('Filter', async () => (await import('./confluent/filter.js')).pathFilter),

  debezium.single(
    'ByLogicalTableRouter',
    async () => (await import('./debezium/table-router.js')).byLogicalTableRouter,
  ),
  debezium.single('ExtractNewRecordState', async () => (await import('./debezium/unwrap.js')).extractNewRecordState),
  debezium.single(
    'ToLogicalTopicRouter',
    async () => (await import('./debezium/table-router.js')).toLogicalTopicRouter,
  ),
  debezium.single('outbox.EventRouter', async () => (await import('./debezium/outbox.js')).eventRouter),
  debezium.single(
    'partitions.PartitionRouting',
    async () => (await import('./debezium/partition-routing.js')).partitionRouting,
  ),

  ...kafka.keyAndValue('Cast', async () => (await import('./kafka/cast.js')).cast),
  kafka.single('DropHeaders', async () => (await import('./kafka/headers.js')).dropHeaders),
  ...kafka.keyAndValue('ExtractField', async () => (await import('./kafka/field-path.js')).extractField),
  kafka.single('Filter', async () => (await import('./kafka/predicates.js')).filter),
  ...kafka.keyAndValue('Flatten', async () => (await import('./kafka/flatten.js')).flatten),
  ...kafka.keyAndValue('HeaderFrom', async () => (await import('./kafka/headers.js')).headerFrom),
  ...kafka.keyAndValue('HoistField', async () => (await import('./kafka/hoist-field.js')).hoistField),
  ...kafka.keyAndValue('InsertField', async () => (await import('./kafka/insert-field.js')).insertField),
  kafka.single('InsertHeader', async () => (await import('./kafka/headers.js')).insertHeader),
  ...kafka.keyAndValue('MaskField', async () => (await import('./kafka/mask-field.js')).maskField),
  kafka.single('RegexRouter', async () => (await import('./kafka/routers.js')).regexRouter),
  ...kafka.keyAndValue('ReplaceField', async () => (await import('./kafka/replace-field.js')).replaceField),
  ...kafka.keyAndValue(
    'SetSchemaMetadata',
    async () => (await import('./kafka/set-schema-metadata.js')).setSchemaMetadata,
  ),
  ...kafka.keyAndValue(
    'TimestampConverter',
    async () => (await import('./kafka/timestamp-converter.js')).timestampConverter,
  ),
  kafka.single('TimestampRouter', async () => (await import('./kafka/routers.js')).timestampRouter),
  kafka.single('ValueToKey', async () => (await import('./kafka/field-path.js')).valueToKey),
  kafka.predicate('HasHeaderKey', async () => (await import('./kafka/predicates.js')).hasHeaderKey),
  kafka.predicate('RecordIsTombstone', async () => (await import('./kafka/predicates.js')).recordIsTombstone),
  kafka.predicate('TopicNameMatches', async () => (await import('./kafka/predicates.js')).topicNameMatches),
];
