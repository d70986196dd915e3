import type { JavaPattern } from '../../java/index.js';
import { commonError } from '../../support/error-codes.js';
import { memoizeByText } from './memoize.js';

const TOKEN = /\\(.?)|\$(?:\{([^}]*)\}|(\d*))|[^\\$]+/gs;

/** Rewrites a text that the pattern matches as a whole, and gives null for any other. Each text is matched once. */
export function replacer(pattern: JavaPattern, replacement: string): (text: string) => string | null {
  const parts = parseReplacement(replacement, pattern);
  return memoizeByText((text) => {
    // Java tests the whole text, but then replaces the first match, which a lazy pattern may end early.
    const match = pattern.whole.test(text) ? pattern.start.exec(text) : null;
    if (!match) return null;
    const replaced = parts.map((part) => (typeof part === 'number' ? (match[part] ?? '') : part));
    return replaced.join('') + text.slice(match[0].length);
  });
}

/** Java's replacement syntax as literal texts and group numbers: `$1`, `${name}`, and a backslash to quote. */
function parseReplacement(replacement: string, pattern: JavaPattern): (string | number)[] {
  const parts = [...replacement.matchAll(TOKEN)].flatMap(([text, quoted, name, digits]) => {
    if (quoted === '')
      throw commonError.INVALID_SETTING('A backslash at the end quotes nothing. Write \\\\ for a backslash');
    if (name !== undefined) return [namedGroup(name, pattern)];
    return digits === undefined ? [quoted ?? text] : numberedGroup(digits, pattern);
  });
  if ([0, ...parts].some((part) => typeof part === 'number' && pattern.unreliableGroups.has(part))) {
    throw commonError.INVALID_SETTING(
      'Penstock may capture other text than Java for a group inside a repetition or a lookahead, or where a ' +
        'repetition can match nothing. Put the group around the whole repetition, and let each round match something',
    );
  }
  return parts;
}

function namedGroup(name: string, { groupNames }: JavaPattern): number {
  const group = groupNames.get(name);
  if (group === undefined) throw commonError.INVALID_SETTING(`The regex has no group named ${name}`);
  return group;
}

/** The number takes as many digits as still name a group; the rest are text. */
function numberedGroup(digits: string, { groupCount }: JavaPattern): (string | number)[] {
  if (digits === '')
    throw commonError.INVALID_SETTING('A $ must be followed by a group number or {name}. Write \\$ for the sign');
  let length = 1;
  while (length < digits.length && Number(digits.slice(0, length + 1)) <= groupCount) length++;
  const group = Number(digits.slice(0, length));
  if (group > groupCount) throw commonError.INVALID_SETTING(`The regex has no group ${group}`);
  return [group, digits.slice(length)];
}
