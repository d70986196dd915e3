import { WireReader } from '../protocol/wire.js';
import { fastestOf, type Implementations, loadPackage } from './add-on.js';
import { requireAtMost } from './size-limit.js';

interface SnappyBlocks {
  compress(bytes: Buffer): Buffer;
  uncompress(block: Buffer): Buffer;
}

export const SNAPPY: Implementations<SnappyBlocks> = {
  addOn: 'snappy',
  native() {
    const { compressSync, uncompressSync } = loadPackage('snappy') as typeof import('snappy');
    return { compress: compressSync, uncompress: (block) => uncompressSync(block, { asBuffer: true }) as Buffer };
  },
  portable: () => loadPackage('snappyjs') as SnappyBlocks,
};

const snappy = fastestOf(SNAPPY);

/** Java wraps snappy blocks in a stream of its own: this magic, two versions, then blocks after their lengths. */
const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER = Buffer.concat([XERIAL_MAGIC, Buffer.from([0, 0, 0, 1, 0, 0, 0, 1])]);
const XERIAL_BLOCK_BYTES = 32 * 1024;

export function compressSnappy(records: Buffer): Buffer {
  const parts: Buffer[] = [XERIAL_HEADER];
  for (let start = 0; start < records.length; start += XERIAL_BLOCK_BYTES) {
    const block = snappy().compress(records.subarray(start, start + XERIAL_BLOCK_BYTES));
    const length = Buffer.allocUnsafe(4);
    length.writeInt32BE(block.length);
    parts.push(length, block);
  }
  return Buffer.concat(parts);
}

function blocksOf(data: Buffer): Buffer[] {
  if (!data.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return [data];
  const blocks: Buffer[] = [];
  for (let start = XERIAL_HEADER.length; start < data.length; ) {
    const end = start + 4 + data.readUInt32BE(start);
    blocks.push(data.subarray(start + 4, end));
    start = end;
  }
  return blocks;
}

export function decompressSnappy(data: Buffer, maxBytes: number): Buffer {
  const blocks = blocksOf(data);
  // Each block starts with its decompressed size.
  requireAtMost(
    blocks.reduce((size, block) => size + new WireReader(block).unsignedVarint(), 0),
    maxBytes,
  );
  const parts = blocks.map((block) => snappy().uncompress(block));
  return parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts);
}
