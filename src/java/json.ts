const SHORT_ESCAPES = new Map([
  ['"', '\\"'],
  ['\\', '\\\\'],
  ['\b', '\\b'],
  ['\t', '\\t'],
  ['\n', '\\n'],
  ['\f', '\\f'],
  ['\r', '\\r'],
]);

/** Controls, the quote, the backslash and surrogates. */
const ESCAPED = /[^ !#-[\]-\ud7ff\ue000-\uffff]/g;

/** A JSON string as Jackson's UTF-8 writer spells it: upper-case hex, and a character above U+FFFF as two escapes. */
export function quoteJson(text: string): string {
  return `"${text.replace(ESCAPED, escapeUnit)}"`;
}

function escapeUnit(unit: string): string {
  return SHORT_ESCAPES.get(unit) ?? `\\u${unit.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}`;
}
