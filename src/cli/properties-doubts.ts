import type { Config } from '../api/index.js';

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
