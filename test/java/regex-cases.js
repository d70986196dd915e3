const raw = String.raw;

/** A pattern, what Java's `matches()` accepts for it, and what it does not. */
export const MATCHES = [
  [raw`public\.orders`, ['public.orders'], ['public.orders_2', 'xpublic.orders', 'public.orders\n']],
  ['a|ab', ['a', 'ab'], ['abb', 'b']],
  [raw`\Qa.b[\E.`, ['a.b[x'], ['axb[x']],
  [raw`\Qa*`, ['a*'], ['aa']],
  [raw`a\-\_\ \"]}`, ['a-_ "]}'], ['a']],
  ['(?i)k[a-c]é', ['KBé', 'kbé'], ['\u212abé', 'kbÉ']],
  ['a(?i:b)c|(x(?i)y)z', ['aBc', 'xYz'], ['aBC', 'xYZ']],
  ['.', ['😀', '\t'], ['\n', '\r', '\x85', '\u2028']],
  ['(?s).', ['\n'], ['']],
  [raw`\p{Alpha}\p{Digit}\p{Punct}\P{Upper}`, ['a1_b'], ['é1_b', 'a1_B']],
  [raw`\p{L}\p{IsGreek}`, ['éλ'], ['1λ', 'éa']],
  [raw`\s\h`, ['\v\xa0'], ['\xa0\xa0']],
  [raw`\Aa\z`, ['a'], ['a\n']],
  [raw`a\Z\r\n`, ['a\r\n'], ['a']],
  [raw`a$\n`, ['a\n'], ['a']],
  [raw`(?m)a$\n^b`, ['a\nb'], ['ab']],
  [raw`.\b.`, ['é ', ' a'], ['aé', 'a\u0301']],
  ['[a-z&&[^aeiou]]+', ['xyz'], ['xaz', '&']],
  ['[^a[b]]', ['c'], ['a', 'b']],
  [raw`[]\d-z]`, [']', '-', 'z', '5'], ['y']],
  [raw`\x41\u0042\0103\x{1F600}\uD83D\uDE00\cI\e`, ['ABC😀😀\t\x1b'], ['ABC']],
  ['a*+a', [], ['a', 'aaa']],
  ['a{1,2}+a', ['aaa'], ['aa']],
  ['(x)(?>a|ab)c', ['xac'], ['xabc']],
  ['(?:ab)++b?', ['abab', 'abb'], ['b']],
  [raw`(?<n>a|b)\k<n>\1`, ['aaa'], ['aba']],
  ['(?!tmp_).*(?<!_old)', ['orders'], ['tmp_a', 'a_old']],
];

/** Java throws for each of these. */
export const MALFORMED = [
  '*.orders',
  'a**',
  '(a',
  'a)',
  '[a',
  '[]',
  '[z-a]',
  'a{',
  'a{,2}',
  'a{2,1}',
  'a\\',
  raw`\y`,
  raw`\x4`,
  '(?<a_b>x)',
  '(?<n>a)(?<n>b)',
  raw`\k<n>`,
  '(?P<n>a)',
  '(?z)a',
];

/** Java runs each of these, in a way that has no faithful translation. */
export const UNTRANSLATABLE = [
  '(?x)a b',
  '(?iu)é',
  raw`(a)?\1`,
  raw`(?i)(a)\1`,
  '(?>a)(b)',
  raw`\p{InGreek}`,
  raw`\R`,
  '[a&&]',
];
