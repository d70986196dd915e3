import { gunzipSync, gzipSync } from 'node:zlib';
import type { ProducerSettings } from '../client/settings.js';
import { decompressLz4, lz4 } from '../codecs/lz4.js';
import { requireAtMost, tooLarge } from '../codecs/size-limit.js';
import { compressSnappy, decompressSnappy } from '../codecs/snappy.js';
import { decompressZstd, zstd } from '../codecs/zstd.js';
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

function decompressGzip(data: Buffer, maxBytes: number): Buffer {
  try {
    return gunzipSync(data, { maxOutputLength: maxBytes });
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE' ? tooLarge(maxBytes) : error;
  }
}

/** Refuses data that holds more than `maxBytes`, without decompressing much more than that. */
export function decompress(codecId: number, data: Buffer, maxBytes: number): Buffer {
  switch (CODECS[codecId]) {
    case 'none':
      requireAtMost(data.length, maxBytes);
      return data;
    case 'gzip':
      return decompressGzip(data, maxBytes);
    case 'snappy':
      return decompressSnappy(data, maxBytes);
    case 'lz4':
      return decompressLz4(data, maxBytes);
    case 'zstd':
      return decompressZstd(data, maxBytes);
    default:
      throw kafkaError.KAFKA_BATCH_UNREADABLE(`Its compression, number ${codecId}, is unknown`);
  }
}
