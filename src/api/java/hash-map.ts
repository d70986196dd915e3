const FIRST_CAPACITY = 16;
const LOAD_FACTOR = 0.75;
const LONGEST_CHAIN = 8;
const SMALLEST_TREE_CAPACITY = 64;

function spreadHash(key: string): number {
  let hash = 0;
  for (let index = 0; index < key.length; index++) hash = (Math.imul(hash, 31) + key.charCodeAt(index)) | 0;
  return hash ^ (hash >>> 16);
}

/**
 * The order in which a `new HashMap<>()` lists these keys, once they were put in this order. It may differ within a
 * bucket that Java has turned into a tree, which takes nine colliding keys in a table of 64 or more.
 */
export function javaHashMapOrder(keys: readonly string[], initialCapacity = FIRST_CAPACITY): string[] {
  const entries = [...new Set(keys)].map((key) => ({ key, hash: spreadHash(key) }));
  let capacity = 2 ** Math.ceil(Math.log2(initialCapacity));
  const bucketOf = ({ hash }: { hash: number }): number => hash & (capacity - 1);
  for (const [index, entry] of entries.entries()) {
    // A small table grows instead of keeping a long chain.
    if (capacity < SMALLEST_TREE_CAPACITY) {
      const chain = entries.slice(0, index).filter((earlier) => bucketOf(earlier) === bucketOf(entry));
      if (chain.length >= LONGEST_CHAIN) capacity *= 2;
    }
    if (index + 1 > capacity * LOAD_FACTOR) capacity *= 2;
  }
  return entries.sort((left, right) => bucketOf(left) - bucketOf(right)).map(({ key }) => key);
}
