import type { PluginEntry, PredicatePlugin, TransformationPlugin } from '../api/plugins.js';
import { DEBEZIUM_VERSION, KAFKA_VERSION } from '../support/versions.js';
import type { Side } from './sides.js';

/** Makes the entries of one Java package. */
function family(prefix: string, version: string) {
  const single = (name: string, load: () => Promise<TransformationPlugin>): PluginEntry => ({
    kind: 'transformation',
    className: `${prefix}.${name}`,
    version,
    load,
  });
  const keyAndValue = (name: string, load: () => Promise<(side: Side) => TransformationPlugin>): PluginEntry[] => [
    single(`${name}$Key`, async () => (await load())((await import('./sides.js')).keySide)),
    single(`${name}$Value`, async () => (await load())((await import('./sides.js')).valueSide)),
  ];
  const predicate = (name: string, load: () => Promise<PredicatePlugin>): PluginEntry => ({
    kind: 'predicate',
    className: `${prefix}.predicates.${name}`,
    version,
    load,
  });
  return { single, keyAndValue, predicate };
}

const confluent = family('io.confluent.connect.transforms', KAFKA_VERSION);
const debezium = family('io.debezium.transforms', DEBEZIUM_VERSION);
const kafka = family('org.apache.kafka.connect.transforms', KAFKA_VERSION);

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

  ...kafka.keyAndValue('Cast', async () => (await import('./cast.js')).cast),
  kafka.single('DropHeaders', async () => (await import('./headers.js')).dropHeaders),
  ...kafka.keyAndValue('ExtractField', async () => (await import('./extract-field.js')).extractField),
  kafka.single('Filter', async () => (await import('./filter.js')).filter),
  ...kafka.keyAndValue('Flatten', async () => (await import('./flatten.js')).flatten),
  ...kafka.keyAndValue('HeaderFrom', async () => (await import('./headers.js')).headerFrom),
  ...kafka.keyAndValue('HoistField', async () => (await import('./hoist-field.js')).hoistField),
  ...kafka.keyAndValue('InsertField', async () => (await import('./insert-field.js')).insertField),
  kafka.single('InsertHeader', async () => (await import('./headers.js')).insertHeader),
  ...kafka.keyAndValue('MaskField', async () => (await import('./mask-field.js')).maskField),
  kafka.single('RegexRouter', async () => (await import('./regex-router.js')).regexRouter),
  ...kafka.keyAndValue('ReplaceField', async () => (await import('./replace-field.js')).replaceField),
  ...kafka.keyAndValue('SetSchemaMetadata', async () => (await import('./set-schema-metadata.js')).setSchemaMetadata),
  ...kafka.keyAndValue('TimestampConverter', async () => (await import('./timestamp-converter.js')).timestampConverter),
  kafka.single('TimestampRouter', async () => (await import('./timestamp-router.js')).timestampRouter),
  kafka.single('ValueToKey', async () => (await import('./value-to-key.js')).valueToKey),
  kafka.predicate('HasHeaderKey', async () => (await import('./predicates.js')).hasHeaderKey),
  kafka.predicate('RecordIsTombstone', async () => (await import('./predicates.js')).recordIsTombstone),
  kafka.predicate('TopicNameMatches', async () => (await import('./predicates.js')).topicNameMatches),
];
