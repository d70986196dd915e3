const FIRST_CAPACITY = 16;
const LOAD_FACTOR = 0.75;
const MAX_CHAIN = 8;
const MIN_TREE_CAPACITY = 64;

/** `String.hashCode` */
export function javaStringHash(text: string): number {
  let hash = 0;
  for (let index = 0; index < text.length; index++) hash = (Math.imul(hash, 31) + text.charCodeAt(index)) | 0;
  return hash;
}

function spreadHash(key: string): number {
  const hash = javaStringHash(key);
  return hash ^ (hash >>> 16);
}

/**
 * The order in which a `new HashMap<>()` lists these keys, once they were put in this order. It may differ within a
 * bucket that Java has turned into a tree, which takes nine colliding keys in a table of 64 or more.
 */
export function javaHashMapOrder(keys: readonly string[], initialCapacity = FIRST_CAPACITY): string[] {
  const entries = [...new Set(keys)].map((key) => ({ key, hash: spreadHash(key) }));
  let capacity = 2 ** Math.ceil(Math.log2(Math.max(initialCapacity, 1)));
  const bucketOf = ({ hash }: { hash: number }): number => hash & (capacity - 1);
  for (const [index, entry] of entries.entries()) {
    // A small table grows instead of keeping a long chain.
    if (capacity < MIN_TREE_CAPACITY && index >= MAX_CHAIN) {
      let chain = 0;
      for (const earlier of entries) {
        if (earlier === entry) break;
        if (bucketOf(earlier) === bucketOf(entry)) chain++;
      }
      if (chain >= MAX_CHAIN) capacity *= 2;
    }
    if (index + 1 > capacity * LOAD_FACTOR) capacity *= 2;
  }
  return entries.sort((left, right) => bucketOf(left) - bucketOf(right)).map(({ key }) => key);
}

/** Sorts the entries by `javaHashMapOrder`. The map is returned as it is unless every key is a string. */
export function inJavaHashMapOrder<Key, Item>(
  map: ReadonlyMap<Key, Item>,
  initialCapacity?: number,
): ReadonlyMap<Key, Item> {
  const keys: unknown[] = [...map.keys()];
  if (!keys.every((key) => typeof key === 'string')) return map;
  const ordered = new Map<Key, Item>();
  for (const key of javaHashMapOrder(keys, initialCapacity) as Key[]) ordered.set(key, map.get(key) as Item);
  return ordered;
}
