// The settings that carry their arguments in their keys, such as column.mask.with.8.chars.

import { createHash } from 'node:crypto';
import { type Config, type ConfigProblem, messageOf } from 'penstock/api';
import type { NameList } from './name-list.js';
import { invalid, patternList } from './parsers.js';

type RuleAction =
  | { readonly kind: 'truncate' | 'mask'; readonly length: number }
  | { readonly kind: 'hash'; readonly algorithm: string; readonly salt: string; readonly version: 1 | 2 };

export type ColumnRule = RuleAction & {
  /** The setting's key, without its salt. */
  readonly key: string;
  readonly columns: NameList;
};

export interface ColumnFilters {
  /** Whether the config's or the publication's column list leaves the column out. */
  readonly isExcluded: boolean;
  readonly rules: readonly ColumnRule[];
}

const FAMILY = /^column\.(mask|truncate)\./;
const BY_LENGTH = /^column\.(?:(mask)\.with|truncate\.to)\.(\d{1,9})\.chars$/;
const BY_HASH = /^column\.mask\.hash\.(v2\.)?([^.]+)\.with\.salt\.(.+)$/s;
const MAX_MASK_LENGTH = 1 << 20;
const columnList = patternList('', '');

/** Java's names, in upper case, and OpenSSL's. */
const ALGORITHMS = new Map([
  ['MD5', 'md5'],
  ...['SHA', 'SHA1', 'SHA-1'].map((name) => [name, 'sha1'] as const),
  ...['224', '256', '384', '512', '512/224', '512/256'].flatMap((size) =>
    [`SHA-${size}`, `SHA${size}`].map((name) => [name, `sha${size.replace('/', '-')}`] as const),
  ),
  ...['224', '256', '384', '512'].map((size) => [`SHA3-${size}`, `sha3-${size}`] as const),
]);

function actionOf(key: string): RuleAction {
  const [, mask, length] = BY_LENGTH.exec(key) ?? [];
  if (mask && Number(length) > MAX_MASK_LENGTH) throw invalid(`A mask has at most ${MAX_MASK_LENGTH} characters`);
  if (length) return { kind: mask ? 'mask' : 'truncate', length: Number(length) };
  const [, v2, name, salt] = BY_HASH.exec(key) ?? [];
  if (!name || !salt) {
    throw invalid(
      'Write column.truncate.to.N.chars, column.mask.with.N.chars or column.mask.hash.v2.ALGORITHM.with.salt.SALT',
    );
  }
  const algorithm = ALGORITHMS.get(name.toUpperCase());
  if (!algorithm) throw invalid('Use MD5, SHA-1, or an algorithm of SHA-2 or SHA-3, such as SHA-256');
  // Throws where OpenSSL is restricted.
  createHash(algorithm);
  return { kind: 'hash', algorithm, salt, version: v2 ? 2 : 1 };
}

/**
 * The part of a key after its prefix that may be shown. A misspelled key is hidden unless it holds only a length, since
 * the typo may be in the very word that marks a salt.
 */
export function redactRule(rest: string): string {
  if (/^(with|to)[._-]-?\w+[._-]chars?$|^[a-z]+[._-]\d+[._-]chars?$/i.test(rest)) return rest;
  return `${/^hash\.(?:v2\.)?[^.]+\.with\.salt\./.exec(rest)?.[0] ?? ''}[hidden]`;
}

const withoutSalt = (key: string): string =>
  key.replace(/^(column\.\w+\.)(.*)/s, (_, prefix: string, rest: string) => prefix + redactRule(rest));

const ruleKeys = (config: Config): string[] => Object.keys(config).filter((key) => FAMILY.test(key));

function readRule(config: Config, key: string): ColumnRule {
  return { ...actionOf(key), key: withoutSalt(key), columns: columnList.parse(config[key]?.trim() ?? '') };
}

export function columnRuleProblems(config: Config): ConfigProblem[] {
  return ruleKeys(config).flatMap((key) => {
    try {
      readRule(config, key);
      return [];
    } catch (error) {
      const shown = withoutSalt(key);
      return [{ key: shown, message: `Invalid configuration ${shown}: ${messageOf(error)}` }];
    }
  });
}

export function readColumnRules(config: Config): ColumnRule[] {
  return ruleKeys(config)
    .sort()
    .map((key) => readRule(config, key));
}
