// The defaults in which Penstock's converters, transforms and JDBC sink differ from the JVM's.
import { type ChangedDefault, type Config, type PluginKind, splitList } from '../../api/index.js';
import { CONVERTER_ROLES, converterIn } from '../../config/effective/environment.js';
import { type CheckContext, defaultFinding, type Finding, ifBuiltIn } from './findings.js';

/** Each key that decides whether a column's default replaces NULL, with its value on either side. */
const NULL_KEYS = [
  { key: 'replace.null.with.default', jvm: 'true', penstock: 'false' },
  { key: 'ignore.default.for.nullables', jvm: 'false', penstock: 'true' },
] as const;

const TIME_UNIT_KEY = 'unix.precision';
const TRUNCATE_KEY = 'truncate.handling.mode';
const AIVEN_SINK = 'io.aiven.connect.jdbc.JdbcSinkConnector';

/** A plugin that a config names, with the prefix of its keys there. */
interface PluginUse {
  readonly kind: PluginKind;
  readonly className: string;
  readonly prefix: string;
}

function convertersIn(config: Config): PluginUse[] {
  return CONVERTER_ROLES.map((role) => converterIn(config, role))
    .filter(({ className }) => className !== '')
    .map(({ key, kind, className }) => ({ kind, className, prefix: `${key}.` }));
}

function transformsIn(config: Config): PluginUse[] {
  return [...new Set(splitList(config.transforms ?? ''))].map((name) => {
    const prefix = `transforms.${name}.`;
    return { kind: 'transformation', className: config[`${prefix}type`] ?? '', prefix };
  });
}

/** Going back, the right unit depends on the field's type, which a config does not tell. */
function timeUnitChange(key: string, goesBack: boolean): ChangedDefault {
  const times = "Debezium's times in microseconds or nanoseconds";
  return goesBack
    ? { key, value: null, message: `The JVM reads ${times} as milliseconds. Set the field's unit to prevent that.` }
    : { key, value: 'milliseconds', message: `${times} are read in their own unit, instead of as milliseconds.` };
}

async function changesOf(uses: readonly PluginUse[], config: Config, context: CheckContext): Promise<ChangedDefault[]> {
  const goesBack = context.direction === 'hand-back';
  const message = goesBack
    ? "The JVM replaces NULL with the column's default."
    : "NULL stays NULL, instead of becoming the column's default.";
  const changes: ChangedDefault[] = [];
  for (const { kind, className, prefix } of uses) {
    const catalog = context.catalog.forConfig(config);
    const version = config[`${prefix}plugin.version`];
    const chosen = kind === 'sink' ? catalog.connectorFor(config) : catalog.find(kind, className, version);
    const plugin = chosen?.kind === kind ? ifBuiltIn(context, chosen) : undefined;
    const declared = (await plugin?.load())?.settings.declarations ?? {};
    const jvmLacksKey = goesBack && plugin?.className === AIVEN_SINK;
    for (const { key, jvm, penstock } of NULL_KEYS) {
      if (!(key in declared) || prefix + key in config) continue;
      changes.push(
        jvmLacksKey
          ? { key: null, value: null, message: `${message} Aiven's sink has no key to prevent that.` }
          : { key: prefix + key, value: goesBack ? penstock : jvm, message },
      );
    }
    if (TRUNCATE_KEY in declared && !(prefix + TRUNCATE_KEY in config) && !goesBack) {
      const fails = 'A truncate fails the task, instead of being dropped and leaving the old rows with the readers.';
      changes.push({ key: prefix + TRUNCATE_KEY, value: 'drop', message: fails });
    }
    const unitKey = prefix + TIME_UNIT_KEY;
    if (TIME_UNIT_KEY in declared && !(unitKey in config)) changes.push(timeUnitChange(unitKey, goesBack));
  }
  return changes;
}

export async function workerDefaults(config: Config, context: CheckContext): Promise<Finding[]> {
  return (await changesOf(convertersIn(config), config, context)).map(defaultFinding);
}

function isolationChange(config: Config, worker: Config, { direction, catalog }: CheckContext): ChangedDefault[] {
  const key = 'consumer.override.isolation.level';
  const isSet = key in config || 'consumer.isolation.level' in worker;
  if (isSet || !catalog.find('sink', config['connector.class'] ?? '')) return [];
  return direction === 'hand-back'
    ? [{ key, value: 'read_committed', message: 'The JVM also gives a sink the records of aborted transactions.' }]
    : [{ key, value: 'read_uncommitted', message: 'The sink gets the records of committed transactions only.' }];
}

function contextHeadersChange(config: Config, { direction }: CheckContext): ChangedDefault[] {
  const key = 'errors.deadletterqueue.context.headers.enable';
  if (key in config || !config['errors.deadletterqueue.topic.name']?.trim()) return [];
  return direction === 'hand-back'
    ? [{ key, value: 'true', message: "The JVM's dead letters do not say where and why their records failed." }]
    : [{ key, value: 'false', message: 'Dead letters get headers that say where and why their records failed.' }];
}

/** `worker` is empty if no worker's file was named. */
export async function pluginDefaults(config: Config, worker: Config, context: CheckContext): Promise<Finding[]> {
  const converters = convertersIn(config);
  const sink: PluginUse = { kind: 'sink', className: config['connector.class'] ?? '', prefix: '' };
  const own = await changesOf([sink, ...transformsIn(config), ...converters], config, context);
  const inherited = convertersIn(worker).filter(({ prefix }) => !converters.some((use) => use.prefix === prefix));
  // A connector's keys for a converter count only if it also names the class, so it is given no line to set.
  const workers = (await changesOf(inherited, worker, context)).map(({ key, value, message }) => ({
    key,
    value: null,
    message: `${message} This is the worker's converter, so it takes ${value} in the worker's file to prevent that.`,
  }));
  return [
    ...own,
    ...isolationChange(config, worker, context),
    ...contextHeadersChange(config, context),
    ...workers,
  ].map(defaultFinding);
}

/** What can still be said of inherited converters when no worker's file was named. */
export function unknownConverterDefaults({ direction }: CheckContext): string {
  const [json, avro] = NULL_KEYS.map(
    ({ key, jvm, penstock }) => `${key}=${direction === 'hand-back' ? penstock : jvm}`,
  );
  return (
    "On the JVM, a worker's JSON and Avro converters replace NULL with the column's default, and on Penstock they do " +
    `not. To keep NULLs as they are now, set ${json} (JSON) or ${avro} (Avro) under key.converter. and value.converter. in its file.`
  );
}
