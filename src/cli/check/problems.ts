import type { Config, ConfigProblem } from '../../api/index.js';
import { hasPlaceholder } from '../../config/plugins/placeholders.js';
import { type Finding, finding, problemFinding } from './findings.js';

/** Too long to repeat for each connector. */
const INSTALLED_PLUGINS = / It has: [\w.$, ]+$/;

/** A check reads no secret, so it cannot judge a value that a config provider gives. */
export function problemFindings(problems: readonly ConfigProblem[], config: Config): Finding[] {
  return problems.map(({ key, message }) => {
    const value = config[key]?.trim() ?? '';
    const isUnknown = hasPlaceholder(value) && message.includes(value);
    return isUnknown
      ? finding('note', `${key} holds a placeholder, so its value was not checked.`, key)
      : problemFinding({ key, message: message.replace(INSTALLED_PLUGINS, '') }, config);
  });
}

export function withoutKeys(config: Config, problems: readonly ConfigProblem[]): Config {
  return Object.fromEntries(Object.entries(config).filter(([name]) => !problems.some(({ key }) => key === name)));
}
