import { javaError } from './error-codes.js';

/** A run of one pattern letter, or literal text. */
export type DatePart = { readonly letter: string; readonly count: number } | string;

/**
 * The letter that stands for an `S` after a decimal sign, or for more than three. Java takes any `S` for a count of
 * milliseconds, so it reads `.5` as 5 ms and `.844195` as 14 minutes.
 */
export const FRACTION = 'f';

export const MONTHS = 'January February March April May June July August September October November December'.split(
  ' ',
);
export const WEEKDAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');

const LETTERS = 'GyYMLwWDdFEuaHkKhmsSzZX';
const TOKEN = /''|'((?:[^']|'')*)'(?!')|'|([A-Za-z])\2*|[^A-Za-z']+/g;

export function parseDatePattern(pattern: string): DatePart[] {
  return [...pattern.matchAll(TOKEN)].map(({ 0: text, 1: quoted, 2: letter, index }) => {
    if (text === "'") throw javaError('INVALID_DATE_PATTERN', 'A quote in the date pattern is never closed');
    if (letter === undefined) return (quoted ?? text).replaceAll("''", "'");
    if (!LETTERS.includes(letter) || text.startsWith('XXXX')) {
      throw javaError(
        'INVALID_DATE_PATTERN',
        `${text} means nothing in a SimpleDateFormat pattern. Put literal letters in single quotes`,
      );
    }
    const isFraction = letter === 'S' && (text.length > 3 || /[.,]'?$/.test(pattern.slice(0, index)));
    return { letter: isFraction ? FRACTION : letter, count: text.length };
  });
}
