import type { Config, ConfigProblem } from 'penstock/api';
import { type ReselectRule, readReselectRules, reselectProblems } from './reselect-settings.js';

export const streamSettings = {};

/** What is read from families of keys that cannot be declared one by one. */
export interface StreamFamilies {
  readonly reselectRules: readonly ReselectRule[];
}

export function streamProblems(config: Config): ConfigProblem[] {
  return reselectProblems(config);
}

export function readStreamFamilies(config: Config): StreamFamilies {
  return { reselectRules: readReselectRules(config) };
}
