import { createRequire } from 'node:module';
import { gunzipSync, gzipSync } from 'node:zlib';
import { ConnectError, messageOf } from '../../api/index.js';
import type { ProducerSettings } from '../settings.js';

export type Compress = (records: Buffer) => Buffer;

/** In the order of their ids in a batch's attributes. */
export const CODECS = ['none', 'gzip', 'snappy', 'lz4', 'zstd'] as const;

const load = createRequire(import.meta.url);

/** Native add-ons cost memory and start-up time, so each is loaded when first used. */
function lazily<Module>(name: string): () => Module {
  let loaded: Module | undefined;
  return () => {
    try {
      loaded ??= load(name) as Module;
      return loaded;
    } catch (error) {
      throw new ConnectError(`The package ${name} cannot be loaded (${messageOf(error)}). Use gzip, or reinstall.`);
    }
  };
}

const snappy = lazily<typeof import('snappy')>('snappy');
const lz4 = lazily<typeof import('lz4-napi')>('lz4-napi');
const zstd = lazily<typeof import('@toondepauw/node-zstd')>('@toondepauw/node-zstd');

/** Java wraps snappy blocks in a stream of its own: this magic, two versions, then blocks after their lengths. */
const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER = Buffer.concat([XERIAL_MAGIC, Buffer.from([0, 0, 0, 1, 0, 0, 0, 1])]);
const XERIAL_BLOCK_BYTES = 32 * 1024;

function compressSnappy(records: Buffer): Buffer {
  const parts: Buffer[] = [XERIAL_HEADER];
  for (let start = 0; start < records.length; start += XERIAL_BLOCK_BYTES) {
    const block = snappy().compressSync(records.subarray(start, start + XERIAL_BLOCK_BYTES));
    const length = Buffer.allocUnsafe(4);
    length.writeInt32BE(block.length);
    parts.push(length, block);
  }
  return Buffer.concat(parts);
}

function decompressSnappy(data: Buffer): Buffer {
  const expand = (block: Buffer): Buffer => snappy().uncompressSync(block, { asBuffer: true }) as Buffer;
  if (!data.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return expand(data);
  const blocks: Buffer[] = [];
  for (let start = XERIAL_HEADER.length; start < data.length; ) {
    const end = start + 4 + data.readUInt32BE(start);
    blocks.push(expand(data.subarray(start + 4, end)));
    start = end;
  }
  return Buffer.concat(blocks);
}

export function compressor(settings: ProducerSettings): Compress {
  switch (settings['compression.type']) {
    case 'none':
      return (records) => records;
    case 'gzip':
      return (records) => gzipSync(records, { level: settings['compression.gzip.level'] });
    case 'snappy':
      return compressSnappy;
    case 'lz4':
      return (records) => lz4().compressFrameSync(records);
    case 'zstd': {
      const encoder = new (zstd().Encoder)(settings['compression.zstd.level']);
      return (records) => encoder.encodeSync(records);
    }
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
      return lz4().decompressFrameSync(data);
    case 'zstd':
      return new (zstd().Decoder)().decodeSync(data);
    default:
      throw new ConnectError(`Its compression, number ${codecId}, is unknown`);
  }
}
