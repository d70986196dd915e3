/** Reads the text in double quotes that opens at `start`, as arrays and hstore write it. Null if there is none. */
export function readQuoted(text: string, start: number): { value: string; end: number } | null {
  if (text[start] !== '"') return null;
  let value = '';
  let from = start + 1;
  for (let at = from; at < text.length; at++) {
    const character = text[at];
    if (character === '"') return { value: value + text.slice(from, at), end: at + 1 };
    if (character !== '\\') continue;
    value += text.slice(from, at);
    from = ++at;
  }
  return null;
}
