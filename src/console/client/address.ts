// The page's address is in the URL's fragment, so the worker serves one document, and a name may be any text.
import { useEffect, useState } from 'preact/hooks';

export interface Address {
  readonly segments: readonly string[];
  readonly query: URLSearchParams;
}

export function connectorAddress(name: string, tab = ''): string {
  return `#/connectors/${encodeURIComponent(name)}${tab && `/${tab}`}`;
}

function readAddress(): Address {
  const [path = '', query] = location.hash.replace(/^#\/?/, '').split('?');
  try {
    return { segments: path.split('/').map(decodeURIComponent), query: new URLSearchParams(query) };
  } catch {
    return { segments: [path], query: new URLSearchParams() };
  }
}

export function useAddress(): Address {
  const [address, setAddress] = useState(readAddress);
  useEffect(() => {
    const follow = (): void => setAddress(readAddress());
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return address;
}

/** Adds no step to the history. An empty value removes its key. */
export function updateQuery(changes: Readonly<Record<string, string>>): void {
  const { query } = readAddress();
  for (const [key, value] of Object.entries(changes)) {
    if (value === '') query.delete(key);
    else query.set(key, value);
  }
  const [path] = (location.hash || '#/').split('?');
  history.replaceState(null, '', query.size > 0 ? `${path}?${query}` : path);
  dispatchEvent(new HashChangeEvent('hashchange'));
}
