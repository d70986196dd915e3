import { parseLines } from 'dot-properties';
import type { Config } from '../api/index.js';
import { commonError } from '../support/error-codes.js';
import { decodeText } from '../support/text-file.js';

/** A comment, which is never continued, or any other line together with the lines that continue it. */
const LOGICAL_LINE = /^(?:[ \t\f]|\\\n)*(?:[#!][^\n]*|((?:[^\\\n]+|\\.?)*))/s;

/** A comment in a properties file, or in a file of environment variables. */
export const COMMENT_LINE = /^\s*[#!]/;

/** Reads a Java properties file. Java takes every file for Latin-1, which garbles the UTF-8 that editors save. */
export const parseProperties = (bytes: Uint8Array): Config => parsePropertiesText(decodeText(bytes, COMMENT_LINE));

export function parsePropertiesText(text: string): Config {
  const pairs = logicalLines(text.replace(/\r\n?/g, '\n')).flatMap((line) => parseLines(line));
  return Object.fromEntries(pairs.filter((pair) => Array.isArray(pair)));
}

/** Lines are joined first, as in Java, so that a break may fall anywhere: the library allows it only in places. */
function logicalLines(text: string): string[] {
  const lines: string[] = [];
  for (let start = 0; start < text.length; ) {
    const [whole = '', entry = ''] = LOGICAL_LINE.exec(text.slice(start)) ?? [];
    const line = entry.replace(/\\\n[ \t\f]*|\\$|(\\.)/gs, '$1');
    if (line.match(/\\(?:u[\da-fA-F]{4}|.)/gs)?.includes('\\u')) {
      const number = text.slice(0, start).split('\n').length;
      throw commonError.UNREADABLE_FILE(
        `Line ${number} has a \\u without four hex digits after it. Write \\\\ for a backslash.`,
      );
    }
    lines.push(line);
    start += whole.length + 1;
  }
  return lines;
}

/** Each pattern is matched against a line whose escaped backslashes have been removed. */
const SUSPECT_LINES: readonly [line: RegExp, warning: string][] = [
  [/\\[ \t]+$/, 'has blanks after its last backslash, so the next line does not continue it. Remove them'],
  [
    /\\[^tnrfu\s"':=#!,;$/]|\b[A-Za-z]:\\\w/,
    'has a single backslash, which is an escape and is not kept. Write \\\\ in a regex or a path',
  ],
  [/\S[ \t]+#/, 'has a # that is part of the value. Put a comment on a line of its own'],
];

/** Warns of lines that Java, and so Penstock, may read differently from how their author meant them. */
export function syntaxWarnings(text: string): string[] {
  return text.split(/\r\n?|\n/).flatMap((line, index) => {
    if (COMMENT_LINE.test(line)) return [];
    const plain = line.replaceAll('\\\\', '/');
    return SUSPECT_LINES.filter(([pattern]) => pattern.test(plain)).map(
      ([, warning]) => `Line ${index + 1} ${warning}.`,
    );
  });
}

export function quoteWarnings(config: Config): string[] {
  return Object.keys(config)
    .filter((key) => /^(["']).*\1$/.test(config[key]?.trim() ?? ''))
    .map((key) => `The quotes around the value of ${key} are part of it, as on the JVM.`);
}
