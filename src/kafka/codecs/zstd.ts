import { asBuffer } from '../../support/bytes.js';
import { kafkaError } from '../protocol/error-codes.js';
import { fastestOf, type Implementations, loadPackage } from './add-on.js';
import { requireAtMost, tooLarge } from './size-limit.js';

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

// Neither library takes a limit, so the frames' own structure (RFC 8878) bounds what they are given.

const MAGIC = 0xfd2fb528;
const SKIPPABLE_MAGIC = 0x184d2a50;
const Flag = { SINGLE_SEGMENT: 0x20, CHECKSUM: 0x04 } as const;
const BlockType = { RLE: 1, COMPRESSED: 2 } as const;
const BLOCK_HEADER_BYTES = 3;
const MAX_BLOCK_BYTES = 128 * 1024;
/** While a frame is measured, this much more than the limit may be decompressed. */
const OVERSHOOT = 1.25;
const MAX_MEASUREMENTS = 32;

interface Block {
  readonly start: number;
  readonly end: number;
  /** The most that it can decompress to. */
  readonly bound: number;
}

interface Frame {
  readonly bytes: Buffer;
  readonly blocks: readonly Block[];
  /** The size that a single-segment frame states. A decoder holds only such a frame to its word as it goes. */
  readonly size: number | null;
}

function readFrame(data: Buffer): Frame {
  if (data.readUInt32LE(0) !== MAGIC) throw kafkaError.KAFKA_BATCH_UNREADABLE('It is not a zstd frame');
  const flags = data.readUInt8(4);
  const isSingleSegment = (flags & Flag.SINGLE_SEGMENT) !== 0;
  const sizeAt = (isSingleSegment ? 5 : 6) + ((1 << (flags & 3)) >> 1);
  const sizeBytes = flags >> 6 === 0 ? Number(isSingleSegment) : 1 << (flags >> 6);
  const stated = data.subarray(sizeAt, sizeAt + sizeBytes).reduceRight((sum, byte) => sum * 256 + byte, 0);
  const blocks: Block[] = [];
  let end = sizeAt + sizeBytes;
  for (let isLast = false; !isLast; ) {
    const [start, header] = [end, data.readUIntLE(end, BLOCK_HEADER_BYTES)];
    const [type, length] = [(header >> 1) & 3, header >> 3];
    end += BLOCK_HEADER_BYTES + (type === BlockType.RLE ? 1 : length);
    blocks.push({ start, end, bound: type === BlockType.COMPRESSED ? MAX_BLOCK_BYTES : length });
    isLast = (header & 1) === 1;
  }
  const size = isSingleSegment ? stated + (sizeBytes === 2 ? 256 : 0) : null;
  return { bytes: data.subarray(0, end + (flags & Flag.CHECKSUM ? 4 : 0)), blocks, size };
}

/** The blocks from the first to `last`, as a frame with the same window, no stated size and no checksum. */
function frameUpTo({ bytes, blocks }: Frame, last: Block): Buffer {
  const header = Buffer.concat([bytes.subarray(0, 4), Buffer.of(0, bytes.readUInt8(5))]);
  const frame = Buffer.concat([header, bytes.subarray(blocks[0]?.start, last.end)]);
  const lastAt = frame.length - (last.end - last.start);
  frame.writeUInt8(frame.readUInt8(lastAt) | 1, lastAt);
  return frame;
}

/**
 * Blocks may be far smaller than their bound. Where the bounds add up to too much, the frame's beginning is
 * decompressed to learn its real size, until the rest is sure to fit.
 */
function requireFit(frame: Frame, maxBytes: number, limit: number): void {
  let [bound, measurements] = [0, 0];
  let previous: Block | null = null;
  for (const block of frame.blocks) {
    if (previous && bound + block.bound > maxBytes * OVERSHOOT + MAX_BLOCK_BYTES) {
      bound = zstd().decompress(frameUpTo(frame, previous)).length;
      if (bound > maxBytes || ++measurements > MAX_MEASUREMENTS) throw tooLarge(limit);
    }
    bound += block.bound;
    previous = block;
  }
}

export function decompressZstd(data: Buffer, maxBytes: number): Buffer {
  const parts: Buffer[] = [];
  for (let [start, size] = [0, 0]; start < data.length; ) {
    if (data.readUInt32LE(start) >>> 4 === SKIPPABLE_MAGIC >>> 4) {
      start += 8 + data.readUInt32LE(start + 4);
      continue;
    }
    const frame = readFrame(data.subarray(start));
    if (frame.size === null) requireFit(frame, maxBytes - size, maxBytes);
    else requireAtMost(size + frame.size, maxBytes);
    const part = zstd().decompress(frame.bytes);
    size += part.length;
    requireAtMost(size, maxBytes);
    parts.push(part);
    start += frame.bytes.length;
  }
  return parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts);
}
