import { type Config, splitList, withPrefix } from '../../api/index.js';
import { CONVERTER_ROLES } from '../../config/converter-choice.js';
import { loggerOver } from '../../support/logger-over.js';
import { catalog as builtIn } from '../../worker/catalog.js';
import { difference, type Finding, finding, type Purpose } from './findings.js';

/** Kafka ships its file connectors too, but leaves them off the class path. */
const ON_EVERY_JVM = /^org\.apache\.kafka\.(?!connect\.file\.)/;

const namesIn = (config: Config, list: string): string[] => splitList(config[list] ?? '').filter(Boolean);

export function ownKeyDifferences(config: Config, purpose: Purpose): Finding[] {
  if (purpose.direction === 'files') return [];
  return Object.keys(config)
    .filter((key) => key.startsWith('penstock.'))
    .map((key) => difference(purpose, `The JVM ignores ${key}.`, key));
}

function pluginKeys(config: Config): string[] {
  return [
    'connector.class',
    ...['transforms', 'predicates'].flatMap((list) => namesIn(config, list).map((name) => `${list}.${name}.type`)),
    ...CONVERTER_ROLES.map((role) => `${role}.converter`),
  ];
}

/** Why the JVM would not find the plugin under this name, though it has the class. */
function namingFault(config: Config, key: string, className: string, { jvmPlugins }: Purpose): string | null {
  const name = config[key] ?? '';
  // It trims the names of transforms and predicates, and those in a worker's file.
  const keepsBlanks = 'connector.class' in config && !key.endsWith('.type');
  if (keepsBlanks && name !== name.trim()) return 'The JVM keeps the blanks around this name';
  if (name.trim() === className) return null;
  if (name.includes('$')) return 'The JVM finds a nested class only with its package';
  const simpleName = className.slice(className.lastIndexOf('.'));
  const twins = [...(jvmPlugins ?? [])].filter((other) => other.endsWith(simpleName));
  return twins.length > 1 ? `On the JVM worker this name fits ${twins.join(' and ')}` : null;
}

function missingClass(key: string, className: string, { jvmPlugins }: Purpose): Finding[] {
  if (ON_EVERY_JVM.test(className) || jvmPlugins?.has(className)) return [];
  if (!builtIn.findAny(className)) {
    return [finding('risk', `${className} is a JavaScript plugin, which the JVM cannot load.`, key)];
  }
  return jvmPlugins
    ? [finding('risk', `The JVM worker lacks ${className}. Add it to the plugin.path of each.`, key)]
    : [finding('note', `JVM workers need ${className} on their plugin.path. --jvm URL checks that.`, key)];
}

export function pluginDifferences(config: Config, purpose: Purpose): Finding[] {
  if (purpose.direction === 'takeover') return [];
  return pluginKeys(config).flatMap((key) => {
    const plugin = purpose.catalog.findAny(config[key] ?? '');
    if (!plugin) return [];
    const fault = namingFault(config, key, plugin.className, purpose);
    return [
      ...(fault ? [difference(purpose, `${fault}. Set ${key} to ${plugin.className}.`, key)] : []),
      ...(purpose.direction === 'hand-back' ? missingClass(key, plugin.className, purpose) : []),
    ];
  });
}

/** A transform warns, as it is made, of each old spelling that it honours and the JVM's has dropped. */
export async function transformDifferences(config: Config, purpose: Purpose): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const name of namesIn(config, 'transforms')) {
    const own = withPrefix(config, `transforms.${name}.`);
    const plugin = await builtIn.find('transformation', own.type ?? '')?.load();
    if (!plugin || plugin.settings.check(own).length > 0) continue;
    const log = loggerOver((level, message) => {
      if (level === 'warn') findings.push(difference(purpose, `transforms.${name}: ${message}`, `transforms.${name}`));
    });
    plugin.create(own, { log });
  }
  return findings;
}
