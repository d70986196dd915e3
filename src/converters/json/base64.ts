import { asBuffer } from '../../support/bytes.js';
import type { Output } from '../common/output.js';

export const BASE64_ALPHABET = Buffer.from('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/');
const QUOTE = 0x22;
const PADDING = 0x3d;
/** From this length on, the native encoder is quicker. */
const LONG_BYTES = 96;
/** The size is a multiple of three, so that no chunk is padded, and far below the longest possible string. */
const CHUNK_BYTES = 3 * 64 * 1024;

const integerBytes = new Uint8Array(8);
const integerView = new DataView(integerBytes.buffer);

export function writeBase64(out: Output, source: Uint8Array): void {
  if (source.length < LONG_BYTES) {
    writeShort(out, source, 0, source.length);
    return;
  }
  const whole = asBuffer(source);
  const bytes = out.reserve(Math.ceil(source.length / 3) * 4 + 2);
  out.byte(QUOTE);
  for (let start = 0; start < whole.length; start += CHUNK_BYTES) {
    out.position += bytes.write(whole.toString('base64', start, start + CHUNK_BYTES), out.position, 'latin1');
  }
  out.byte(QUOTE);
}

/** Writes a safe integer as the Base64 of its shortest big-endian two's complement. */
export function writeIntegerBase64(out: Output, value: number): void {
  const high = Math.floor(value / 2 ** 32);
  const low = value | 0;
  integerView.setInt32(0, high);
  integerView.setInt32(4, low);
  const sign = high >> 31;
  const signBits = high === sign ? 32 + Math.clz32(low ^ sign) : Math.clz32(high ^ sign);
  writeShort(out, integerBytes, (signBits - 1) >> 3, 8);
}

function writeShort(out: Output, source: Uint8Array, start: number, end: number): void {
  const bytes = out.reserve((end - start) * 2 + 6);
  let at = out.position;
  bytes[at++] = QUOTE;
  for (let index = start; index < end; index += 3) {
    const hasSecond = index + 1 < end;
    const hasThird = index + 2 < end;
    const group =
      ((source[index] as number) << 16) |
      (hasSecond ? (source[index + 1] as number) << 8 : 0) |
      (hasThird ? (source[index + 2] as number) : 0);
    bytes[at++] = BASE64_ALPHABET[group >> 18] as number;
    bytes[at++] = BASE64_ALPHABET[(group >> 12) & 63] as number;
    bytes[at++] = hasSecond ? (BASE64_ALPHABET[(group >> 6) & 63] as number) : PADDING;
    bytes[at++] = hasThird ? (BASE64_ALPHABET[group & 63] as number) : PADDING;
  }
  bytes[at++] = QUOTE;
  out.position = at;
}
