import type { PluginEntry } from 'penstock/api';
import { KAFKA_VERSION } from '#src/support/versions.js';

export const plugins: readonly PluginEntry[] = [
  {
    kind: 'source',
    className: 'org.apache.kafka.connect.file.FileStreamSourceConnector',
    taskClassName: 'org.apache.kafka.connect.file.FileStreamSourceTask',
    version: KAFKA_VERSION,
    load: async () => (await import('./source.js')).fileSource,
  },
  {
    kind: 'sink',
    className: 'org.apache.kafka.connect.file.FileStreamSinkConnector',
    taskClassName: 'org.apache.kafka.connect.file.FileStreamSinkTask',
    version: KAFKA_VERSION,
    load: async () => (await import('./sink.js')).fileSink,
  },
];
