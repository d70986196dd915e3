// Settings that list regexes, read as the manual describes them and with none of the connector's code.

export type Config = Record<string, string>;

export const escapePattern = (name: string): string => name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

const entriesOf = (list = ''): string[] =>
  list
    .split(',')
    .map((entry) => entry.trim())
    .filter(Boolean);

export const listMatches = (list: string | undefined, name: string): boolean =>
  entriesOf(list).some((entry) => new RegExp(`^(?:${entry})$`, 'i').test(name));

export function addToList(config: Config, key: string, entry: string): void {
  config[key] = [...entriesOf(config[key]), entry].join();
}

/** `public.t` and `public\.t` count as the same entry. */
export function removeFromList(config: Config, key: string, entry: string): void {
  const unescaped = (text: string): string => text.replaceAll('\\', '');
  const entries = entriesOf(config[key]);
  const rest = entries.filter((other) => unescaped(other) !== unescaped(entry));
  if (rest.length === entries.length) throw new Error(`${key} has no entry ${entry}.`);
  if (rest.length > 0) config[key] = rest.join();
  else delete config[key];
}
