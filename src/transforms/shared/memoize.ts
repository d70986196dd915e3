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

/** Derives again only when the argument changes, so that records which share a headers array still share the result. */
export function rememberLast<Key extends object, Derived>(derive: (key: Key) => Derived): (key: Key) => Derived {
  let last: { readonly key: Key; readonly derived: Derived } | null = null;
  return (key) => {
    if (last?.key !== key) last = { key, derived: derive(key) };
    return last.derived;
  };
}

const MAX_ENTRIES = 10_000;
const MAX_CHARACTERS = 2_000_000;

/** Computes once for each text, such as a topic. The cache is emptied when it grows too large. */
export function memoizeByText<Result, Extra = void>(
  compute: (text: string, extra: Extra) => Result,
): (text: string, extra: Extra) => Result {
  const results = new Map<string, Result>();
  let characters = 0;
  return (text, extra) => {
    let result = results.get(text);
    if (result === undefined) {
      if (results.size >= MAX_ENTRIES || characters >= MAX_CHARACTERS) {
        results.clear();
        characters = 0;
      }
      result = compute(text, extra);
      results.set(text, result);
      characters += text.length;
    }
    return result;
  };
}
