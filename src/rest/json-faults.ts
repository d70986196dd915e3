/** What people write in JSON, told by the text from the point where the parser gave up. */
const CAUSES: readonly [rest: RegExp, advice: string][] = [
  [/^(\/\/|\/\*|#)/, 'JSON has no comments'],
  [/^```/, 'Remove the code fence'],
  [/^['‘’“”„]/, 'Use straight double quotes'],
  [/^\\/, 'Write \\\\ for a backslash'],
  [/^[\r\n\t]/, 'Close the quotes, or write \\n for a line break and \\t for a tab'],
  [/^[\p{Zs}\p{Cf}]/u, 'There is a no-break space or another invisible character. Retype it'],
  [/^"/, 'A comma or a colon is missing, or a quote within text lacks its backslash'],
];

/** Says where and why, and quotes nothing: the text may be part of a password. */
export function describeJsonFault(text: string, position: number): string {
  const [before, rest] = [text.slice(0, position), text.slice(position)];
  const lines = before.split(/\r\n?|\n/);
  const place = `The JSON is malformed at line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
  const hasLastComma = /^[}\]]/.test(rest) && before.trimEnd().endsWith(',');
  const advice = hasLastComma ? 'Remove the comma before it' : CAUSES.find(([start]) => start.test(rest))?.[1];
  return advice ? `${place}. ${advice}.` : place;
}
