import { createHash, createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { unreadable } from './files.js';

const MAGIC = 0xfeedfeed;
const KEY_ENTRY = 1;
const SHA1_BYTES = 20;
/** The format mixes these words into the digest of the whole store. */
const DIGEST_SALT = 'Mighty Aphrodite';

/** What a store of any format holds. */
export interface StoreContents {
  readonly certificates: readonly X509Certificate[];
  /** A key is decrypted only when its function is called, since a trust store needs none. */
  readonly keys: readonly (() => KeyObject)[];
}

const sha1 = (...parts: Buffer[]): Buffer => createHash('sha1').update(Buffer.concat(parts)).digest();
const utf16 = (password: string): Buffer => Buffer.from(password, 'utf16le').swap16();

/** Where the content of the DER element at `at` starts and ends. */
function derContent(der: Buffer, at: number): [start: number, end: number] {
  const first = der.readUInt8(at + 1);
  const extra = first < 0x80 ? 0 : first - 0x80;
  const start = at + 2 + extra;
  return [start, start + (extra === 0 ? first : der.readUIntBE(at + 2, extra))];
}

/** A wrapped key holds a salt, the key masked by a chain of digests, and a digest of the key. */
function decryptKey(wrapped: Buffer, password: string): KeyObject {
  const [algorithmAt] = derContent(wrapped, 0);
  const [, dataAt] = derContent(wrapped, algorithmAt);
  const data = wrapped.subarray(...derContent(wrapped, dataAt));
  const secret = utf16(password);
  let mask = data.subarray(0, SHA1_BYTES);
  const key = Buffer.from(data.subarray(SHA1_BYTES, -SHA1_BYTES));
  for (let at = 0; at < key.length; at++) {
    if (at % SHA1_BYTES === 0) mask = sha1(secret, mask);
    key.writeUInt8(key.readUInt8(at) ^ mask.readUInt8(at % SHA1_BYTES), at);
  }
  if (!sha1(secret, key).equals(data.subarray(-SHA1_BYTES))) throw unreadable("the key's password is wrong");
  return createPrivateKey({ key, format: 'der', type: 'pkcs8' });
}

export const isJks = (bytes: Buffer): boolean => bytes.length >= 4 && bytes.readUInt32BE() === MAGIC;

/** As in Java, a store can be opened without its password, and its digest is then not checked. */
export function readJks(bytes: Buffer, password: string | null, keyPassword: string): StoreContents {
  const body = bytes.subarray(0, -SHA1_BYTES);
  if (password !== null && !sha1(utf16(password), Buffer.from(DIGEST_SALT), body).equals(bytes.subarray(body.length))) {
    throw unreadable('the password is wrong, or the file is damaged');
  }
  let at = 4;
  const take = (length: number): Buffer => {
    at += length;
    if (at > body.length) throw unreadable('the file is cut short');
    return body.subarray(at - length, at);
  };
  const number = (size: number): number => take(size).readUIntBE(0, size);
  const hasCertificateTypes = number(4) > 1;
  const certificates: X509Certificate[] = [];
  const keys: (() => KeyObject)[] = [];
  for (let entries = number(4); entries > 0; entries--) {
    const hasKey = number(4) === KEY_ENTRY;
    // The alias and the date.
    take(number(2) + 8);
    if (hasKey) {
      const wrapped = take(number(4));
      keys.push(() => decryptKey(wrapped, keyPassword));
    }
    for (let count = hasKey ? number(4) : 1; count > 0; count--) {
      if (hasCertificateTypes) take(number(2));
      certificates.push(new X509Certificate(take(number(4))));
    }
  }
  return { certificates, keys };
}
