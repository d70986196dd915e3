import { type Config, splitList, withPrefix } from '../../api/index.js';
import { CONVERTER_ROLES } from '../../runtime/config/converter-choice.js';
import { loggerOver } from '../../runtime/logger-over.js';
import { catalog as builtIn } from '../catalog.js';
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

export function pluginDifferences(config: Config, { direction, catalog, jvmPlugins }: Purpose): Finding[] {
  if (direction !== 'hand-back') return [];
  const keys = [
    'connector.class',
    ...['transforms', 'predicates'].flatMap((list) => namesIn(config, list).map((name) => `${list}.${name}.type`)),
    ...CONVERTER_ROLES.map((role) => `${role}.converter`),
  ];
  return keys.flatMap((key) => {
    const className = catalog.findAny(config[key] ?? '')?.className;
    if (!className || ON_EVERY_JVM.test(className) || jvmPlugins?.has(className)) return [];
    if (!builtIn.findAny(className))
      return finding('risk', `${className} is a JavaScript plugin, which the JVM cannot load.`, key);
    return jvmPlugins
      ? finding('risk', `The JVM worker lacks ${className}. Add it to the plugin.path of each.`, key)
      : finding('note', `JVM workers need ${className} on their plugin.path. --jvm URL checks that.`, key);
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
