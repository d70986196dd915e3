import { ConnectError } from '../errors.js';

/** A run of one pattern letter, or literal text. */
export type DatePart = { readonly letter: string; readonly count: number } | string;

export const MONTHS = 'January February March April May June July August September October November December'.split(
  ' ',
);
export const WEEKDAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');

const LETTERS = 'GyYMLwWDdFEuaHkKhmsSzZX';
const TOKEN = /''|'((?:[^']|'')*)'(?!')|'|([A-Za-z])\2*|[^A-Za-z']+/g;

export function parseDatePattern(pattern: string): DatePart[] {
  return [...pattern.matchAll(TOKEN)].map(([text, quoted, letter]) => {
    if (text === "'") throw new ConnectError('A quote in the date pattern is never closed');
    if (letter === undefined) return (quoted ?? text).replaceAll("''", "'");
    if (!LETTERS.includes(letter) || text.startsWith('XXXX')) {
      throw new ConnectError(
        `${text} means nothing in a SimpleDateFormat pattern. Put literal letters in single quotes`,
      );
    }
    return { letter, count: text.length };
  });
}
