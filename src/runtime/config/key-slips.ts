import type { Config, ConfigProblem } from '../../api/index.js';
import type { Section } from './inspection.js';

/** A key without what the eye passes over: letter case, blanks and invisible characters. */
export function foldKey(key: string): string {
  return key
    .normalize('NFKC')
    .replace(/[\s\p{Cf}]/gu, '')
    .toLowerCase();
}

/** In quotes and with escapes, so that the slip can be seen. */
export function visibleKey(key: string): string {
  return `"${key.replace(/[^ -~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)}"`;
}

/** Keys that look like a setting and are not. Ignoring `Column.Exclude.List` would publish those columns. */
export function keySlips(sections: readonly Section[], config: Config): ConfigProblem[] {
  const known = sections.flatMap(({ prefix, settings }) =>
    Object.entries(settings.declarations).flatMap(([key, { traits }]) =>
      [key, ...(traits.aliases ?? [])].map((spelling) => prefix + spelling),
    ),
  );
  const byFolded = new Map(known.map((key) => [foldKey(key), key]));
  return Object.keys(config).flatMap((key) => {
    const meant = byFolded.get(foldKey(key));
    if (meant === undefined || known.includes(key) || config[meant] === config[key]) return [];
    const cause = `${visibleKey(key)} is not a setting, since letter case and blanks count in a key`;
    return [{ key, message: `${cause}. Correct it to ${meant}, or remove it.` }];
  });
}
