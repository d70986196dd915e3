import { type Config, type ConfigProblem, ConnectError, type SourceOffset } from '../../api/index.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import { ConfigInspection } from '../../config/validation/inspection.js';
import { misspellingProblems } from '../../config/validation/misspelled-keys.js';
import { deliveryProblems } from '../../runtime/calls/connector-calls.js';
import { pluginDefaults } from './changed-defaults.js';
import {
  type CheckContext,
  defaultFinding,
  difference,
  type Finding,
  finding,
  problemFindings,
  withoutKeys,
} from './findings.js';
import {
  ineffectiveClientKeys,
  ownKeyDifferences,
  pluginDifferences,
  transformDifferences,
} from './jvm-differences.js';
import { fileFindings } from './safe-defaults.js';
import { anyWorker } from './worker.js';

export interface CheckedConnector {
  readonly name: string;
  readonly source: string;
  readonly config: Readonly<Record<string, string | null>>;
  /** About the syntax of its file. */
  readonly warnings?: readonly string[];
  /** Null if the config is a file's, and so has yet to be accepted by a worker. */
  readonly storedOffsets: (() => Promise<SourceOffset[]>) | null;
}

/** The config as a worker would run it: with the connector's name, and without nulls. */
export function namedConfig({ name, config }: CheckedConnector): Config {
  const given = Object.entries(config).filter((entry): entry is [string, string] => entry[1] !== null);
  return { ...Object.fromEntries(given), name };
}

/** What a worker refuses in a request, but lets pass in a config that is already stored. */
function requestProblems({ name, config }: CheckedConnector): ConfigProblem[] {
  const problems = Object.keys(config)
    .filter((key) => config[key] === null)
    .map((key) => ({ key, message: `${key} is null. Remove it, or give it a value.` }));
  if ((config.name ?? name) !== name) {
    problems.push({ key: 'name', message: `The connector has two names, ${name} and ${config.name}. Keep one.` });
  }
  return problems;
}

async function connectorDifferences(
  { storedOffsets, config: given }: CheckedConnector,
  config: Config,
  { catalog }: WorkerEnvironment,
  context: CheckContext,
): Promise<Finding[]> {
  const className = config['connector.class'] ?? '';
  const plugin = await catalog.connectorFor(config)?.load();
  if (!plugin?.handBackRisks && !plugin?.takeoverRisks) return [];
  try {
    const hasSourceOffsets = storedOffsets && catalog.find('source', className);
    const offsets = context.direction === 'hand-back' && hasSourceOffsets ? await storedOffsets() : [];
    const takeoverRisks = context.direction === 'hand-back' ? undefined : plugin.takeoverRisks?.(config);
    const risks =
      (context.direction === 'takeover' && takeoverRisks) || (plugin.handBackRisks?.(config, offsets) ?? []);
    // A check of files notes the risks of a hand-back, but lists the defaults that change on a takeover.
    const defaults = (takeoverRisks ?? risks).filter((risk) => typeof risk !== 'string');
    const spellings = context.direction === 'files' ? (plugin.ignoredSpellings?.(config) ?? []) : [];
    const isToldAlready = (risk: string): boolean => spellings.some(({ key }) => risk.includes(key));
    return [
      ...spellings.map(({ key, message }) => finding('risk', message, key)),
      ...risks
        .flatMap((risk) => (typeof risk === 'string' && !isToldAlready(risk) ? risk : []))
        .map((risk) => difference(context, risk)),
      // The plugin was not shown the keys that hold placeholders, though they are set.
      ...defaults.filter(({ key }) => key === null || typeof given[key] !== 'string').map(defaultFinding),
    ];
  } catch (error) {
    if (!(error instanceof ConnectError)) throw error;
    const level = context.direction === 'hand-back' ? 'unread' : 'note';
    return [finding(level, `It was not compared with the JVM's connector: ${error.message}`)];
  }
}

/** Judges a config as a worker would, short of resolving placeholders and of asking the database. */
export async function checkConnector(
  connector: CheckedConnector,
  worker: WorkerEnvironment | undefined,
  given: CheckContext,
): Promise<Finding[]> {
  const environment = worker ?? anyWorker(given);
  const context = { ...given, catalog: environment.catalog };
  const config = namedConfig(connector);
  const inspection = await ConfigInspection.ofConnector(environment, config);
  const { problems } = inspection;
  const findings = problemFindings(problems, config);
  const canRun = findings.every(({ level }) => level !== 'problem');
  const known = withoutKeys(config, problems);
  const entry = environment.catalog.connectorFor(config);
  const plugin = entry?.kind === 'source' ? await entry.load() : undefined;
  const further = [
    ...(connector.storedOffsets ? [] : requestProblems(connector)),
    ...(plugin && canRun && plugin.settings.check(known).length === 0
      ? await deliveryProblems(environment, plugin, known)
      : []),
  ];
  return [
    ...findings,
    ...problemFindings(further, config),
    ...misspellingProblems(inspection, config).map(({ key, message }) =>
      finding(connector.storedOffsets ? 'note' : 'problem', message, key),
    ),
    ...(connector.warnings ?? []).map((warning) => finding('note', warning)),
    ...ownKeyDifferences(config, context),
    ...ineffectiveClientKeys(known, '.override.'),
    ...(canRun ? await connectorDifferences(connector, known, environment, context) : []),
    ...(canRun ? await pluginDefaults(config, worker?.config ?? {}, context) : []),
    ...(canRun ? fileFindings(config, worker, context) : []),
    ...(await transformDifferences(config, context)),
    ...pluginDifferences(config, context),
  ];
}
