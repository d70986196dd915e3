import { codeOf, type RegexReader } from './regex-reader.js';

/** A set of code points: the inside of a bracket expression where that can say it, else a pattern that matches one. */
export type CharacterSet = { readonly members: string } | { readonly pattern: string };

const PREDEFINED = new Map([
  ['d', '0-9'],
  ['w', '0-9A-Za-z_'],
  ['s', ' \\t-\\r'],
  ['h', ' \\t\\xa0\\u1680\\u180e\\u2000-\\u200a\\u202f\\u205f\\u3000'],
  ['v', '\\n-\\r\\x85\\u2028\\u2029'],
]);

const NAMED = new Map([
  ['Lower', 'a-z'],
  ['Upper', 'A-Z'],
  ['ASCII', '\\x00-\\x7f'],
  ['Alpha', 'A-Za-z'],
  ['Digit', '0-9'],
  ['Alnum', '0-9A-Za-z'],
  ['Punct', '!-/:-@\\[-`{-~'],
  ['Graph', '!-~'],
  ['Print', ' -~'],
  ['Blank', ' \\t'],
  ['Cntrl', '\\x00-\\x1f\\x7f'],
  ['XDigit', '0-9A-Fa-f'],
  ['Space', ' \\t-\\r'],
  ['IsAlphabetic', '\\p{Alphabetic}'],
  ['IsLetter', '\\p{L}'],
  ['IsDigit', '\\p{Nd}'],
  ['IsWhite_Space', '\\p{White_Space}'],
  ['javaLetter', '\\p{L}'],
  ['javaDigit', '\\p{Nd}'],
  ['javaLetterOrDigit', '\\p{L}\\p{Nd}'],
]);

const CATEGORY = /^(?:Is|gc=|general_category=)?(L[ultmoC]?|M[nce]?|N[dlo]?|P[cdseifo]?|S[mcko]?|Z[slp]?|C[cfosn]?)$/;
const SCRIPT = /^(?:Is|sc=|script=)(Latin|Greek|Cyrillic|Han|Hiragana|Katakana|Hangul|Arabic|Hebrew|Thai|Devanagari)$/;

const CONTROL_ESCAPES = new Map([
  ['t', 9],
  ['n', 10],
  ['f', 12],
  ['r', 13],
  ['a', 7],
  ['e', 27],
]);

export function patternOf(set: CharacterSet): string {
  return 'members' in set ? `[${set.members}]` : set.pattern;
}

function complement(set: CharacterSet): CharacterSet {
  return { pattern: 'members' in set ? `[^${set.members}]` : `(?:(?!${set.pattern})[^])` };
}

function union(sets: readonly CharacterSet[]): CharacterSet {
  if (sets.every((set) => 'members' in set)) return { members: sets.map((set) => set.members).join('') };
  // A lookahead is never backtracked into, so sets that overlap cost nothing.
  return { pattern: `(?:(?=${sets.map(patternOf).join('|')})[^])` };
}

function intersection(left: CharacterSet, right: CharacterSet): CharacterSet {
  return { pattern: `(?:(?=${patternOf(left)})${patternOf(right)})` };
}

function span(first: number, last: number): string {
  const spell = (code: number): string => `\\u{${code.toString(16)}}`;
  if (first > last) return '';
  return first === last ? spell(first) : `${spell(first)}-${spell(last)}`;
}

/** Java ignores the case of ASCII letters only, while JavaScript's `i` flag would fold all of Unicode. */
export function range(first: number, last: number, ignoreCase: boolean): CharacterSet {
  if (!ignoreCase) return { members: span(first, last) };
  const lowered = span(Math.max(first, 0x41) + 32, Math.min(last, 0x5a) + 32);
  const raised = span(Math.max(first, 0x61) - 32, Math.min(last, 0x7a) - 32);
  return { members: span(first, last) + lowered + raised };
}

function readProperty(reader: RegexReader, ignoreCase: boolean): CharacterSet {
  const found = reader.match(/^(?:\{([^}]+)\}|([A-Z]))/);
  const name = found?.[1] ?? found?.[2];
  if (name === undefined) throw reader.invalid('\\p must be followed by a name in braces');
  const named = NAMED.get(ignoreCase && /^(Lower|Upper)$/.test(name) ? 'Alpha' : name);
  if (named) return { members: named };
  const category = CATEGORY.exec(name)?.[1];
  if (category) return { members: `\\p{${ignoreCase && /^L[ult]$/.test(category) ? 'LC' : category}}` };
  const script = SCRIPT.exec(name)?.[1];
  if (script) return { members: `\\p{Script=${script}}` };
  throw reader.unsupported(`the character property ${name}`);
}

function readNumericEscape(reader: RegexReader): number | null {
  const pair = reader.match(/^u([dD][89abAB][\da-fA-F]{2})\\u([dD][c-fC-F][\da-fA-F]{2})/);
  if (pair) return codeOf(String.fromCharCode(...pair.slice(1).map((unit) => Number.parseInt(unit, 16))));
  const octal = reader.match(/^0(?:[0-3][0-7]{2}|[0-7]{1,2})/);
  if (octal) return Number.parseInt(octal[0], 8);
  const hex = reader.match(/^(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|x\{[\da-fA-F]+\})/);
  if (!hex) return null;
  const code = Number.parseInt(hex[0].replace(/^[xu]\{?/, ''), 16);
  if (code > 0x10ffff) throw reader.invalid(`\\${hex[0]} is not a character`);
  return code;
}

/** Reads what follows a backslash: one code point, or a set. */
export function readEscape(reader: RegexReader, ignoreCase: boolean): number | CharacterSet {
  const numeric = readNumericEscape(reader);
  if (numeric !== null) return numeric;
  const char = reader.next();
  if (!/[\dA-Za-z]/.test(char)) return codeOf(char);
  if (char === 'c') return codeOf(reader.next()) ^ 64;
  if (char === 'p') return readProperty(reader, ignoreCase);
  if (char === 'P') return complement(readProperty(reader, ignoreCase));
  const lower = char.toLowerCase();
  const members = PREDEFINED.get(lower);
  if (members) return char === lower ? { members } : complement({ members });
  const control = CONTROL_ESCAPES.get(char);
  if (control) return control;
  if ('NRX'.includes(char)) throw reader.unsupported(`\\${char}`);
  throw reader.invalid(`\\${char} is not a valid escape here`);
}

function readMember(reader: RegexReader, ignoreCase: boolean): CharacterSet {
  const readBound = (): number | CharacterSet =>
    reader.skip('\\') ? readEscape(reader, ignoreCase) : codeOf(reader.next());
  if (reader.sees('\\v-')) throw reader.unsupported('\\v in a range');
  const first = readBound();
  if (typeof first !== 'number') return first;
  if (!reader.match(/^-(?![[\]])/)) return range(first, first, ignoreCase);
  const last = readBound();
  if (typeof last !== 'number' || last < first) throw reader.invalid('a character range runs the wrong way');
  return range(first, last, ignoreCase);
}

/** The members up to the next `&&` or the closing bracket. A bracket that comes first of all is a member. */
function readOperand(reader: RegexReader, ignoreCase: boolean, isFirst: boolean): CharacterSet {
  const sets: CharacterSet[] = [];
  const startsNested = reader.sees('[');
  while (!reader.sees('&&') && (!reader.sees(']') || (isFirst && sets.length === 0))) {
    if (reader.atEnd) throw reader.invalid('a [ is never closed');
    if (!isFirst && (reader.sees('&') || (startsNested && !reader.sees('[')))) {
      throw reader.unsupported('an ambiguous operand of &&');
    }
    sets.push(reader.skip('[') ? readClass(reader, ignoreCase) : readMember(reader, ignoreCase));
  }
  if (sets.length === 0) throw reader.unsupported('&& with nothing on one side');
  return union(sets);
}

/** Reads what follows an opening bracket. */
export function readClass(reader: RegexReader, ignoreCase: boolean): CharacterSet {
  const negated = reader.skip('^');
  let set = readOperand(reader, ignoreCase, true);
  while (reader.skip('&&')) set = intersection(set, readOperand(reader, ignoreCase, false));
  reader.skip(']');
  return negated ? complement(set) : set;
}
