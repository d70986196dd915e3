import { parseLines } from 'dot-properties';
import { ConnectError } from '../api/errors.js';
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
