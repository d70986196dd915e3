import { parseLines } from 'dot-properties';
import { ConnectError } from '../api/errors.js';
import type { Config } from '../api/index.js';
import type { Config } from '../api/settings.js';
import { decodeConfig } from '../support/text-file.js';

/** A comment, which is never continued, or any other line together with the lines that continue it. */
const LOGICAL_LINE = /^(?:[ \t\f]|\\\n)*(?:[#!][^\n]*|((?:[^\\\n]+|\\.?)*))/s;

/** Reads a Java properties file. Java takes every file for Latin-1; here UTF-8 and marked UTF-16 are recognised. */
export function parseProperties(bytes: Uint8Array): Config {
  const text = decodeConfig(bytes, { orLatin1: true });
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
      throw new ConnectError(`Line ${number} has a \\u without four hex digits after it. Write \\\\ for a backslash.`);
    }
    lines.push(line);
    start += whole.length + 1;
  }
  return lines;
}

/** Matched against a line from which the escaped backslashes are gone. */
const DOUBTFUL_LINES: readonly [line: RegExp, doubt: string][] = [
  [/\\[ \t]+$/, 'has blanks after its last backslash, so the next line does not continue it. Remove them'],
  [
    /\\[^tnrfu\s"':=#!,;$/]|\b[A-Za-z]:\\\w/,
    'has a single backslash, which is an escape and is not kept. Write \\\\ in a regex or a path',
  ],
  [/\S[ \t]+#/, 'has a # that is part of the value. Put a comment on a line of its own'],
];

/** Where Java's reading of a properties file, which Penstock shares, may not be what its author meant. */
export function propertiesDoubts(text: string): string[] {
  return text.split(/\r\n?|\n/).flatMap((line, index) => {
    if (/^\s*[#!]/.test(line)) return [];
    const plain = line.replaceAll('\\\\', '/');
    return DOUBTFUL_LINES.filter(([pattern]) => pattern.test(plain)).map(([, doubt]) => `Line ${index + 1} ${doubt}.`);
  });
}

export function quoteDoubts(config: Config): string[] {
  return Object.keys(config)
    .filter((key) => /^(["']).*\1$/.test(config[key]?.trim() ?? ''))
    .map((key) => `The quotes around the value of ${key} are part of it, as on the JVM.`);
}
