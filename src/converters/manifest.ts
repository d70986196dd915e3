import type { ConverterPlugin, PluginEntry } from '../api/plugins.js';
import { KAFKA_VERSION } from '../support/versions.js';

function entries(
  kinds: readonly ('converter' | 'header_converter')[],
  name: string,
  load: () => Promise<ConverterPlugin>,
): PluginEntry[] {
  return kinds.map((kind) => ({ kind, className: `org.apache.kafka.connect.${name}`, version: KAFKA_VERSION, load }));
}

const BOTH = ['converter', 'header_converter'] as const;

export const plugins: readonly PluginEntry[] = [
  {
    kind: 'converter',
    className: 'io.confluent.connect.avro.AvroConverter',
    version: KAFKA_VERSION,
    load: async () => (await import('./avro/converter.js')).avroConverter,
  },
  ...entries(BOTH, 'converters.BooleanConverter', async () => (await import('./binary.js')).booleanConverter),
  ...entries(BOTH, 'converters.ByteArrayConverter', async () => (await import('./binary.js')).byteArrayConverter),
  ...entries(BOTH, 'converters.DoubleConverter', async () => (await import('./binary.js')).doubleConverter),
  ...entries(BOTH, 'converters.FloatConverter', async () => (await import('./binary.js')).floatConverter),
  ...entries(BOTH, 'converters.IntegerConverter', async () => (await import('./binary.js')).integerConverter),
  ...entries(BOTH, 'converters.LongConverter', async () => (await import('./binary.js')).longConverter),
  ...entries(BOTH, 'converters.ShortConverter', async () => (await import('./binary.js')).shortConverter),
  ...entries(BOTH, 'json.JsonConverter', async () => (await import('./json/converter.js')).jsonConverter),
  ...entries(BOTH, 'storage.StringConverter', async () => (await import('./string.js')).stringConverter),
  ...entries(
    ['header_converter'],
    'storage.SimpleHeaderConverter',
    async () => (await import('./simple-header.js')).simpleHeaderConverter,
  ),
];
