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

/** Derives again only when the argument changes. Records that shared their headers then still share them. */
export function rememberLast<Key extends object, Derived>(derive: (key: Key) => Derived): (key: Key) => Derived {
  let last: { readonly key: Key; readonly derived: Derived } | null = null;
  return (key) => {
    if (last?.key !== key) last = { key, derived: derive(key) };
    return last.derived;
  };
}
