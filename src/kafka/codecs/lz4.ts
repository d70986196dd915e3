import { kafkaError } from '../protocol/error-codes.js';
import { fastestOf, type Implementations, loadPackage } from './add-on.js';
import { requireAtMost } from './size-limit.js';

// Kafka uses lz4's frame format, and the libraries are used for blocks. Checksums are skipped, as a batch has its own.

/** A library's block starts with its decompressed size, in four little-endian bytes. */
interface Lz4Blocks {
  compress(bytes: Buffer): Uint8Array;
  decompress(sizedBlock: Uint8Array): Uint8Array;
}

const MAGIC = 0x184d2204;
const BLOCK_BYTES = 64 * 1024;
/** The magic, then independent blocks of up to 64 KB with no checksums, then the hash of those two bytes. */
const HEADER = Buffer.from([0x04, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x82]);
const Flag = {
  INDEPENDENT_BLOCKS: 0x20,
  BLOCK_CHECKSUMS: 0x10,
  CONTENT_SIZE: 0x08,
  CONTENT_CHECKSUM: 0x04,
  DICTIONARY: 0x01,
} as const;
const UNCOMPRESSED = 2 ** 31;
const MIN_MATCH = 4;

const notKafkasFrame = (): Error =>
  kafkaError.KAFKA_BATCH_UNREADABLE('It is not an lz4 frame of independent blocks, as Kafka requires');

function uint32(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeUInt32LE(value);
  return bytes;
}

function writeFrame(bytes: Buffer, blocks: Pick<Lz4Blocks, 'compress'>): Buffer {
  const parts: Uint8Array[] = [HEADER];
  for (let start = 0; start < bytes.length; start += BLOCK_BYTES) {
    const plain = bytes.subarray(start, start + BLOCK_BYTES);
    const block = blocks.compress(plain).subarray(4);
    if (block.length < plain.length) parts.push(uint32(block.length), block);
    else parts.push(uint32(plain.length + UNCOMPRESSED), plain);
  }
  return Buffer.concat([...parts, uint32(0)]);
}

/** A frame does not hold a block's decompressed size, so this adds up the lengths of the block's literals and matches. */
function decompressedSize(block: Buffer): number {
  let position = 0;
  const length = (nibble: number): number => {
    let total = nibble;
    for (let more = nibble === 15; more; more = block[position++] === 255) total += block.readUInt8(position);
    return total;
  };
  for (let size = 0; ; ) {
    const token = block.readUInt8(position++);
    const literals = length(token >> 4);
    position += literals;
    if (position >= block.length) return size + literals;
    position += 2;
    size += literals + MIN_MATCH + length(token & 15);
  }
}

interface StoredBlock {
  readonly bytes: Buffer;
  readonly isCompressed: boolean;
}

/** The blocks of the first frame, and where that frame ends. */
function splitFrame(frame: Buffer): { blocks: StoredBlock[]; end: number } {
  const flags = frame.readUInt8(4);
  if (frame.readUInt32LE(0) !== MAGIC || flags & Flag.DICTIONARY) throw notKafkasFrame();
  const blocks: StoredBlock[] = [];
  for (let start = HEADER.length + (flags & Flag.CONTENT_SIZE ? 8 : 0); ; ) {
    const word = frame.readUInt32LE(start);
    if (word === 0) return { blocks, end: start + 4 + (flags & Flag.CONTENT_CHECKSUM ? 4 : 0) };
    const end = start + 4 + (word % UNCOMPRESSED);
    blocks.push({ bytes: frame.subarray(start + 4, end), isCompressed: word < UNCOMPRESSED });
    start = end + (flags & Flag.BLOCK_CHECKSUMS ? 4 : 0);
  }
}

function readFrame(frame: Buffer, { decompress }: Lz4Blocks): Buffer {
  if (!(frame.readUInt8(4) & Flag.INDEPENDENT_BLOCKS)) throw notKafkasFrame();
  return Buffer.concat(
    splitFrame(frame).blocks.map(({ bytes, isCompressed }) =>
      isCompressed ? decompress(Buffer.concat([uint32(decompressedSize(bytes)), bytes])) : bytes,
    ),
  );
}

interface Lz4Frames {
  compress(bytes: Buffer): Buffer;
  decompress(frame: Buffer): Buffer;
}

export const LZ4: Implementations<Lz4Frames> = {
  addOn: 'lz4-napi',
  native() {
    const { compressSync, decompressFrameSync } = loadPackage('lz4-napi') as typeof import('lz4-napi');
    // The add-on's own frame writer is far slower: it clears and fills megabytes of new buffers for each frame.
    const blocks = { compress: compressSync };
    return { compress: (bytes) => writeFrame(bytes, blocks), decompress: decompressFrameSync };
  },
  portable() {
    const blocks = loadPackage('lz4-wasm-nodejs') as Lz4Blocks;
    return { compress: (bytes) => writeFrame(bytes, blocks), decompress: (frame) => readFrame(frame, blocks) };
  },
};

export const lz4 = fastestOf(LZ4);

export function decompressLz4(frame: Buffer, maxBytes: number): Buffer {
  const { blocks, end } = splitFrame(frame);
  // The header names the largest block: 64 KB, 256 KB, 1 MB or 4 MB. Only where that is not enough are blocks measured.
  const maxBlockBytes = 256 * 4 ** ((frame.readUInt8(5) >> 4) & 7);
  if (blocks.length * maxBlockBytes > maxBytes) {
    const sizes = blocks.map(({ bytes, isCompressed }) => (isCompressed ? decompressedSize(bytes) : bytes.length));
    requireAtMost(
      sizes.reduce((sum, size) => sum + size, 0),
      maxBytes,
    );
  }
  return lz4().decompress(frame.subarray(0, end));
}
