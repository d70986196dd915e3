import { type Config, type PluginEntry, splitList, withPrefix } from '../../api/index.js';
import { CONVERTER_ROLES } from '../../config/effective/environment.js';
import { javaOriginOf } from '../../jvm/plugins/java-plugin.js';
import {
  adminSettings,
  clientSettings,
  consumerSettings,
  keysWithoutEffect,
  producerSettings,
} from '../../kafka/index.js';
import { loggerWritingTo } from '../../support/logger.js';
import { type CheckContext, difference, type Finding, finding, ifBuiltIn } from './findings.js';

/** Kafka ships its file connectors too, but leaves them off the class path. */
const ON_EVERY_JVM = /^org\.apache\.kafka\.(?!connect\.file\.)/;

const namesIn = (config: Config, list: string): string[] => splitList(config[list] ?? '').filter(Boolean);

export function ownKeyDifferences(config: Config, context: CheckContext): Finding[] {
  if (context.direction === 'files') return [];
  return Object.keys(config)
    .filter((key) => key.startsWith('penstock.') && !key.startsWith('penstock.java.'))
    .map((key) => difference(context, `The JVM ignores ${key}.`, key));
}

/** `infix` follows a client's name in the keys of this config. */
export function ineffectiveClientKeys(config: Config, infix: '.' | '.override.'): Finding[] {
  const clients = { producer: producerSettings, consumer: consumerSettings, admin: adminSettings };
  return Object.entries(clients).flatMap(([client, { declarations }]) =>
    keysWithoutEffect({ ...clientSettings.declarations, ...declarations }).flatMap(([name, reason]) => {
      const key = client + infix + name;
      return key in config ? finding('note', `${key} has no effect: ${reason}`, key) : [];
    }),
  );
}

function pluginKeys(config: Config): string[] {
  return [
    'connector.class',
    ...['transforms', 'predicates'].flatMap((list) => namesIn(config, list).map((name) => `${list}.${name}.type`)),
    ...CONVERTER_ROLES.map((role) => `${role}.converter`),
  ];
}

/** Why the JVM would not find the plugin under this name, though it has the class. */
function namingProblem(config: Config, key: string, className: string, { jvmPlugins }: CheckContext): string | null {
  const name = config[key] ?? '';
  // The JVM trims the names of transforms and predicates, and those in a worker's file.
  const keepsBlanks = 'connector.class' in config && !key.endsWith('.type');
  if (keepsBlanks && name !== name.trim()) return 'The JVM keeps the blanks around this name';
  if (name.trim() === className) return null;
  if (name.includes('$')) return 'The JVM finds a nested class only with its package';
  const simpleName = className.slice(className.lastIndexOf('.'));
  const namesakes = [...(jvmPlugins ?? [])].filter((other) => other.endsWith(simpleName));
  return namesakes.length > 1 ? `On the JVM worker this name fits ${namesakes.join(' and ')}` : null;
}

function missingClass(key: string, plugin: PluginEntry, { builtIn, jvmPlugins }: CheckContext): Finding[] {
  const { className } = plugin;
  if (ON_EVERY_JVM.test(className) || jvmPlugins?.has(className)) return [];
  if (!builtIn.findAny(className) && !javaOriginOf(plugin)) {
    return [finding('risk', `${className} is a JavaScript plugin, which the JVM cannot load.`, key)];
  }
  return jvmPlugins
    ? [finding('risk', `The JVM worker lacks ${className}. Add it to the plugin.path of each.`, key)]
    : [finding('note', `JVM workers need ${className} on their plugin.path. --jvm URL checks that.`, key)];
}

export function pluginDifferences(config: Config, context: CheckContext): Finding[] {
  if (context.direction === 'takeover') return [];
  return pluginKeys(config).flatMap((key) => {
    const plugin = context.catalog.findAny(config[key] ?? '');
    if (!plugin) return [];
    const problem = namingProblem(config, key, plugin.className, context);
    return [
      ...(problem ? [difference(context, `${problem}. Set ${key} to ${plugin.className}.`, key)] : []),
      ...(context.direction === 'hand-back' ? missingClass(key, plugin, context) : []),
    ];
  });
}

/** Creating a transform logs a warning for each old spelling that Penstock still reads and the JVM ignores. */
export async function transformDifferences(config: Config, context: CheckContext): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const name of namesIn(config, 'transforms')) {
    const own = withPrefix(config, `transforms.${name}.`);
    const plugin = await ifBuiltIn(
      context,
      context.catalog.forConfig(config).find('transformation', own.type ?? '', own['plugin.version']),
    )?.load();
    if (!plugin || plugin.settings.check(own).length > 0) continue;
    const log = loggerWritingTo((level, message) => {
      if (level === 'warn') findings.push(finding('risk', `transforms.${name}: ${message}`, `transforms.${name}`));
    });
    plugin.create(own, { log });
  }
  return findings;
}
