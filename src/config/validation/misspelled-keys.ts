import type { Config, ConfigProblem, KeyFamily } from '../../api/index.js';
import { JavaSettings } from '../../jvm/plugins/settings.js';
import { CONVERTER_ROLES } from '../effective/environment.js';
import type { ConfigInspection, ConfigSection } from './inspection.js';
import { KeyIndex } from './key-index.js';

export interface MisspelledKey {
  /** `key` and `suggestion` have `[hidden]` in place of any secret that the key carries. */
  readonly key: string;
  readonly suggestion: string;
}

const COMMON_FAMILIES: readonly KeyFamily[] = [
  'transforms.',
  'predicates.',
  'topic.creation.',
  ...CONVERTER_ROLES.map((role) => `${role}.converter.`),
  ...['producer', 'consumer', 'admin'].map((client) => `${client}.override.`),
].map((prefix) => ({ prefix }));

/** JSON has no comments, so people switch a key off by putting one of these before it. */
const COMMENTED_OUT = /^\s*(_|#|\/\/)/;

/** Quotes and escapes a key, so that a blank or an invisible character can be seen. */
export function visibleKey(key: string): string {
  return `"${key.replace(/[^ -~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)}"`;
}

export function describeMisspelling({ key, suggestion }: MisspelledKey): string {
  return `${visibleKey(key)} is not a setting, and has no effect. Correct it to ${suggestion}, or remove it.`;
}

function declaredKeys({ prefix, settings }: Pick<KeyFamily, 'prefix' | 'settings'>): string[] {
  return Object.entries(settings?.declarations ?? {}).flatMap(([key, { traits }]) =>
    [key, ...(traits.aliases ?? [])].map((spelling) => prefix + spelling),
  );
}

function familiesOf(sections: readonly ConfigSection[], config: Config): KeyFamily[] {
  // Only a connector's own section sees the config without a prefix.
  const own = sections.flatMap(({ prefix, settings }) => (prefix === '' && settings.keyFamilies?.(config)) || []);
  return [...COMMON_FAMILIES, ...own];
}

/** Finds unknown keys that are near misses of known ones. Ignoring `column.exlude.list` would publish those columns. */
export function misspelledKeys(sections: readonly ConfigSection[], config: Config): MisspelledKey[] {
  const allFamilies = familiesOf(sections, config);
  const known = new Set([...sections, ...allFamilies].flatMap(declaredKeys));
  const unknown = Object.keys(config).filter((key) => !known.has(key) && !COMMENTED_OUT.test(key));
  if (unknown.length === 0) return [];
  // Java plugins read keys that they do not declare, so a key that is near one of theirs may be no mistake.
  const isJava = ({ settings }: Pick<KeyFamily, 'settings'>): boolean => settings instanceof JavaSettings;
  const suggested = [...sections, ...allFamilies].filter((section) => !isJava(section)).flatMap(declaredKeys);
  const families = new Map(allFamilies.flatMap((family) => (family.settings ? [] : [[family.prefix, family]])));
  const [keyIndex, familyIndex] = [new KeyIndex(suggested), new KeyIndex(families.keys())];

  /** A transform that is configured but left off the list may be named much like one that is on it. */
  const isUnlisted = (key: string, prefix: string): boolean => {
    const type = `${prefix}${key.slice(prefix.length).split('.', 1)[0]}.type`;
    return Object.hasOwn(config, type) && !known.has(type);
  };

  return unknown.flatMap((key): MisspelledKey[] => {
    const { prefix = '', rest = '' } = familyIndex.closestPrefix(key) ?? {};
    const family = families.get(prefix);
    const isInFamily = family !== undefined && key.startsWith(prefix);
    if (isInFamily && isUnlisted(key, prefix)) return [];
    const whole = keyIndex.closest(key);
    const meant = whole ?? (family && !isInFamily ? prefix + rest : undefined);
    // Nothing is lost where the right key says the same.
    if (meant === undefined || config[meant] === config[key]) return [];
    if (whole !== undefined) return [{ key, suggestion: whole }];
    const shown = family?.redact?.(rest) ?? rest;
    return [{ key: key.slice(0, -rest.length) + shown, suggestion: prefix + shown }];
  });
}

/** Leaves out the keys that their plugin has refused already. */
export function misspellingProblems({ sections, problems }: ConfigInspection, config: Config): ConfigProblem[] {
  const refused = new Set(problems.map(({ key }) => key));
  return misspelledKeys(sections, config)
    .filter(({ key }) => !refused.has(key))
    .map((misspelled) => ({ key: misspelled.key, message: describeMisspelling(misspelled) }));
}
