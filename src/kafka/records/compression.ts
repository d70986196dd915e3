import { gunzipSync, gzipSync } from 'node:zlib';
import type { ProducerSettings } from '../client/settings.js';
import { lz4 } from '../codecs/lz4.js';
import { compressSnappy, decompressSnappy } from '../codecs/snappy.js';
import { zstd } from '../codecs/zstd.js';
import { kafkaError } from '../protocol/error-codes.js';

export type Compress = (records: Buffer) => Buffer;

/** In the order of their ids in a batch's attributes. */
export const CODECS = ['none', 'gzip', 'snappy', 'lz4', 'zstd'] as const;

export function compressor(settings: ProducerSettings): Compress {
  switch (settings['compression.type']) {
    case 'none':
      return (records) => records;
    case 'gzip':
      return (records) => gzipSync(records, { level: settings['compression.gzip.level'] });
    case 'snappy':
      return compressSnappy;
    case 'lz4':
      return (records) => lz4().compress(records);
    case 'zstd':
      return zstd().compressor(settings['compression.zstd.level']);
  }
}

export function decompress(codecId: number, data: Buffer): Buffer {
  switch (CODECS[codecId]) {
    case 'none':
      return data;
    case 'gzip':
      return gunzipSync(data);
    case 'snappy':
      return decompressSnappy(data);
    case 'lz4':
      return lz4().decompress(data);
    case 'zstd':
      return zstd().decompress(data);
    default:
      throw kafkaError.KAFKA_BATCH_UNREADABLE(`Its compression, number ${codecId}, is unknown`);
  }
}
