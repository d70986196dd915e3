import { storageError } from './error-codes.js';

// The JVM's standalone worker keeps its offsets as a serialised HashMap<byte[], byte[]>. Using the same format lets
// either worker carry on from the other's file. The grammar is that of the Java Object Serialization Specification.

const hex = (text: string): Buffer => Buffer.from(text, 'hex');
const utf = (text: string): Buffer => Buffer.concat([Buffer.of(0, text.length), Buffer.from(text)]);

/** The stream header and HashMap's class descriptor, up to its field values. */
const MAP_HEADER = Buffer.concat([
  hex('aced00057372'),
  utf('java.util.HashMap'),
  hex('0507dac1c31660d103000246'),
  utf('loadFactor'),
  hex('49'),
  utf('threshold'),
  hex('7870'),
]);
const FIRST_ARRAY = Buffer.concat([hex('7572'), utf('[B'), hex('acf317f8060854e00200007870')]);
/** Later arrays refer back to the class descriptor of the first. */
const LATER_ARRAY = hex('7571007e0002');
const NULL = hex('70');
const SIZES_BLOCK = hex('7708');
const END_BLOCK = hex('78');
const LOAD_FACTOR = 0.75;

export type ByteEntry = readonly [key: Buffer | null, value: Buffer | null];

function int32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32BE(value);
  return bytes;
}

export function serializeJavaMap(entries: readonly ByteEntry[]): Buffer {
  let buckets = 16;
  while (buckets * LOAD_FACTOR < entries.length) buckets *= 2;
  const loadFactor = Buffer.alloc(4);
  loadFactor.writeFloatBE(LOAD_FACTOR);
  const parts = [MAP_HEADER, loadFactor, int32(buckets * LOAD_FACTOR)];
  parts.push(SIZES_BLOCK, int32(buckets), int32(entries.length));
  let arrayHeader: Buffer = FIRST_ARRAY;
  for (const bytes of entries.flat()) {
    if (bytes === null) {
      parts.push(NULL);
    } else {
      parts.push(arrayHeader, int32(bytes.length), bytes);
      arrayHeader = LATER_ARRAY;
    }
  }
  return Buffer.concat([...parts, END_BLOCK]);
}

export function parseJavaMap(file: Buffer): ByteEntry[] {
  let position = 0;
  const damaged = (): Error => storageError.OFFSET_FILE_UNUSABLE(`unexpected content at byte ${position}`);
  const take = (length: number): Buffer => {
    if (length < 0 || position + length > file.length) throw damaged();
    position += length;
    return file.subarray(position - length, position);
  };
  const skip = (token: Buffer): boolean => {
    const found = file.subarray(position, position + token.length).equals(token);
    if (found) position += token.length;
    return found;
  };
  const array = (): Buffer | null => {
    if (skip(NULL)) return null;
    if (!skip(FIRST_ARRAY) && !skip(LATER_ARRAY)) throw damaged();
    return take(take(4).readInt32BE());
  };

  if (!skip(MAP_HEADER)) throw damaged();
  take(8);
  if (!skip(SIZES_BLOCK)) throw damaged();
  const size = take(8).readInt32BE(4);
  const entries: ByteEntry[] = [];
  while (entries.length < size) entries.push([array(), array()]);
  if (!skip(END_BLOCK)) throw damaged();
  return entries;
}
