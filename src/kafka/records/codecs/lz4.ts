import { fastestOf, type Implementations, loadPackage } from './add-on.js';
import { type Lz4Blocks, readFrame, writeFrame } from './lz4-frame.js';

interface Lz4Frames {
  compress(bytes: Buffer): Buffer;
  decompress(frame: Buffer): Buffer;
}

export const LZ4: Implementations<Lz4Frames> = {
  addOn: 'lz4-napi',
  native() {
    const { compressSync, decompressFrameSync } = loadPackage('lz4-napi') as typeof import('lz4-napi');
    // Its own frames cost far more: it clears and fills megabytes of new buffers for each.
    const blocks = { compress: compressSync };
    return { compress: (bytes) => writeFrame(bytes, blocks), decompress: decompressFrameSync };
  },
  portable() {
    const blocks = loadPackage('lz4-wasm-nodejs') as Lz4Blocks;
    return { compress: (bytes) => writeFrame(bytes, blocks), decompress: (frame) => readFrame(frame, blocks) };
  },
};

export const lz4 = fastestOf(LZ4);
