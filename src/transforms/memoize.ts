/** Derives once for each object, for as long as it lives. Encoders are cached by schema, so identity matters. */
export function memoize<Key extends object, Derived extends object>(
  derive: (key: Key) => Derived,
): (key: Key) => Derived {
  const cache = new WeakMap<Key, Derived>();
  return (key) => {
    let derived = cache.get(key);
    if (!derived) {
      derived = derive(key);
      cache.set(key, derived);
    }
    return derived;
  };
}
