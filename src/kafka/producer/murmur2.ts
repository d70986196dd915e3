const SEED = 0x9747b28c;
const MULTIPLIER = 0x5bd1e995;

/** The partition that Java's client gives a key: Appleby's MurmurHash2, with Kafka's seed. */
export function partitionOfKey(key: Uint8Array, partitions: number): number {
  const { length } = key;
  const byte = (index: number): number => key[index] ?? 0;
  let hash = SEED ^ length;
  let at = 0;
  for (; at + 4 <= length; at += 4) {
    const word = Math.imul(byte(at) | (byte(at + 1) << 8) | (byte(at + 2) << 16) | (byte(at + 3) << 24), MULTIPLIER);
    hash = Math.imul(hash, MULTIPLIER) ^ Math.imul(word ^ (word >>> 24), MULTIPLIER);
  }
  if (at < length) {
    for (let shift = 0; at < length; at++, shift += 8) hash ^= byte(at) << shift;
    hash = Math.imul(hash, MULTIPLIER);
  }
  hash = Math.imul(hash ^ (hash >>> 13), MULTIPLIER);
  return ((hash ^ (hash >>> 15)) & 0x7fffffff) % partitions;
}
