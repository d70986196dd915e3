import { type Config, type ConfigProblem, ConnectError, type SourceOffset } from '../../api/index.js';
import type { SubmittedConfig } from '../../cluster/connector-admin.js';
import type { Environment } from '../../config/environment.js';
import { Inspection } from '../../config/inspection.js';
import { misspellingProblems } from '../../config/misspelled-keys.js';
import { deliveryProblems } from '../../runtime/connector-calls.js';
import { pluginDefaults } from './changed-defaults.js';
import {
  defaultFinding,
  difference,
  type Finding,
  finding,
  type Purpose,
  problemFindings,
  withoutKeys,
} from './findings.js';
import { ownKeyDifferences, pluginDifferences, transformDifferences } from './jvm-differences.js';
import { anyWorker } from './worker.js';

export interface Connector {
  readonly name: string;
  readonly source: string;
  readonly config: SubmittedConfig;
  /** Where its file may not say what was meant. */
  readonly doubts?: readonly string[];
  /** Null if the config is a file's, and so has yet to be accepted by a worker. */
  readonly storedOffsets: (() => Promise<SourceOffset[]>) | null;
}

/** What a worker refuses in a request, but lets pass in a config that is already stored. */
function requestProblems({ name, config }: Connector): ConfigProblem[] {
  const problems = Object.keys(config)
    .filter((key) => config[key] === null)
    .map((key) => ({ key, message: `${key} is null. Remove it, or give it a value.` }));
  if ((config.name ?? name) !== name) {
    problems.push({ key: 'name', message: `The connector has two names, ${name} and ${config.name}. Keep one.` });
  }
  return problems;
}

async function connectorDifferences(
  { storedOffsets, config: given }: Connector,
  config: Config,
  { catalog }: Environment,
  purpose: Purpose,
): Promise<Finding[]> {
  const plugin = await catalog.find('source', config['connector.class'] ?? '')?.load();
  if (!plugin?.handBackRisks && !plugin?.takeoverRisks) return [];
  try {
    const offsets = purpose.direction === 'hand-back' && storedOffsets ? await storedOffsets() : [];
    const onTheWayIn = purpose.direction === 'hand-back' ? undefined : plugin.takeoverRisks?.(config);
    const risks = (purpose.direction === 'takeover' && onTheWayIn) || (plugin.handBackRisks?.(config, offsets) ?? []);
    // Files alone get notes on the way back, but the defaults that matter for them are those on the way in.
    const defaults = (onTheWayIn ?? risks).filter((risk) => typeof risk !== 'string');
    return [
      ...risks.filter((risk) => typeof risk === 'string').map((risk) => difference(purpose, risk)),
      // The plugin was not shown the keys that hold placeholders, though they are set.
      ...defaults.filter(({ key }) => key === null || typeof given[key] !== 'string').map(defaultFinding),
    ];
  } catch (error) {
    if (!(error instanceof ConnectError)) throw error;
    const level = purpose.direction === 'hand-back' ? 'unread' : 'note';
    return [finding(level, `It was not compared with the JVM's connector: ${error.message}`)];
  }
}

/** Judges a config as a worker would, short of resolving placeholders and of asking the database. */
export async function checkConnector(
  connector: Connector,
  worker: Environment | undefined,
  purpose: Purpose,
): Promise<Finding[]> {
  const environment = worker ?? anyWorker(purpose);
  const given = Object.entries(connector.config).filter((entry): entry is [string, string] => entry[1] !== null);
  const config = { ...Object.fromEntries(given), name: connector.name } as Config;
  const inspection = await Inspection.ofConnector(environment, config);
  const { problems } = inspection;
  const findings = problemFindings(problems, config);
  const canRun = findings.every(({ level }) => level !== 'problem');
  const known = withoutKeys(config, problems);
  const plugin = await environment.catalog.find('source', config['connector.class'] ?? '')?.load();
  const further = [
    ...(connector.storedOffsets ? [] : requestProblems(connector)),
    ...(plugin && canRun && plugin.settings.check(known).length === 0
      ? deliveryProblems(environment, plugin, known)
      : []),
  ];
  return [
    ...findings,
    ...problemFindings(further, config),
    ...misspellingProblems(inspection, config).map(({ key, message }) =>
      finding(connector.storedOffsets ? 'note' : 'problem', message, key),
    ),
    ...(connector.doubts ?? []).map((doubt) => finding('note', doubt)),
    ...ownKeyDifferences(config, purpose),
    ...(canRun ? await connectorDifferences(connector, known, environment, purpose) : []),
    ...(canRun ? await pluginDefaults(config, worker?.config ?? {}, purpose) : []),
    ...(await transformDifferences(config, purpose)),
    ...pluginDifferences(config, purpose),
  ];
}
