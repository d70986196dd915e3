import { asBuffer } from '../../support/bytes.js';
import { kafkaError } from '../protocol/error-codes.js';
import { fastestOf, type Implementations, loadPackage } from './add-on.js';

interface Zstd {
  compressor(level: number): (bytes: Buffer) => Buffer;
  decompress(frames: Buffer): Buffer;
}

export const ZSTD: Implementations<Zstd> = {
  addOn: '@toondepauw/node-zstd',
  native() {
    const { Encoder, Decoder } = loadPackage('@toondepauw/node-zstd') as typeof import('@toondepauw/node-zstd');
    return {
      compressor(level) {
        const encoder = new Encoder(level);
        return (bytes) => encoder.encodeSync(bytes);
      },
      decompress: (frames) => new Decoder().decodeSync(frames),
    };
  },
  portable() {
    const { compress, decompress } = loadPackage('@dweb-browser/zstd-wasm') as {
      compress(bytes: Uint8Array, level: number): Uint8Array;
      decompress(frames: Uint8Array): Uint8Array;
    };
    return {
      compressor: (level) => (bytes) => asBuffer(compress(bytes, level)),
      decompress(frames) {
        try {
          return asBuffer(decompress(frames));
        } catch (cause) {
          // The library only traps, with no message of its own.
          throw kafkaError.KAFKA_BATCH_UNREADABLE('Its zstd data is damaged, or too large for the memory', {
            cause,
          });
        }
      },
    };
  },
};

export const zstd = fastestOf(ZSTD);
