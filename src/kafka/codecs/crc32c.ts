import { fastestOf, type Implementations, loadPackage } from './add-on.js';

type Checksum = (bytes: Buffer, before: number) => number;

export const CRC32C: Implementations<Checksum> = {
  addOn: '@node-rs/crc32',
  native: () => (loadPackage('@node-rs/crc32') as typeof import('@node-rs/crc32')).crc32c,
  portable() {
    const { buf } = loadPackage('crc-32/crc32c') as typeof import('crc-32');
    return (bytes, before) => buf(bytes, before) >>> 0;
  },
};

const checksum = fastestOf(CRC32C);

/** `before` is the checksum of the bytes that precede these. */
export const crc32c = (bytes: Buffer, before = 0): number => checksum()(bytes, before);
