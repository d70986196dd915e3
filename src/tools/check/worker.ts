import { type Config, type ConfigProblem, messageOf, splitList } from '../../api/index.js';
import { invalidValue } from '../../api/settings.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import { workerSettings } from '../../config/settings/worker-settings.js';
import { ConfigInspection } from '../../config/validation/inspection.js';
import { workerDefaults } from './changed-defaults.js';
import { type CheckContext, difference, type Finding, finding, problemFindings, withoutKeys } from './findings.js';
import { ineffectiveClientKeys, ownKeyDifferences, pluginDifferences } from './jvm-differences.js';
import { workerSafeDefaults } from './safe-defaults.js';

export interface WorkerFile {
  readonly source: string;
  readonly config: Config;
  /** What a worker would refuse to start with. */
  readonly problems: readonly ConfigProblem[];
  readonly warnings: readonly string[];
  /** The keys that the JVM misreads, because it takes the file for Latin-1. */
  readonly garbledOnJvm: readonly string[];
}

/** Replaces required settings that are missing or wrong, so that connectors can still be checked. Nothing connects to it. */
const REQUIRED: Config = {
  'bootstrap.servers': 'localhost:9092',
  'key.converter': 'JsonConverter',
  'value.converter': 'JsonConverter',
};

function environmentOf(given: Config, { catalog }: CheckContext): WorkerEnvironment {
  const config = { ...REQUIRED, ...given };
  return { catalog: catalog.forConfig(config), config, settings: workerSettings.read(config) };
}

/** Used when no worker file is given. It accepts whatever any worker could accept. */
export function anyWorker(context: CheckContext): WorkerEnvironment {
  return environmentOf({ 'exactly.once.source.support': 'enabled' }, context);
}

function providerProblems(config: Config, { catalog }: CheckContext): ConfigProblem[] {
  return splitList(config['config.providers'] ?? '').flatMap((name) => {
    const key = `config.providers.${name}.class`;
    try {
      catalog.require('config_provider', config[key] ?? '');
      return [];
    } catch (error) {
      return [invalidValue(key, config[key] ?? '', messageOf(error))];
    }
  });
}

export async function checkWorkerFile(
  { config, problems: startupProblems, warnings, garbledOnJvm }: WorkerFile,
  context: CheckContext,
): Promise<{ findings: Finding[]; environment: WorkerEnvironment }> {
  const own = [...startupProblems, ...providerProblems(config, context)];
  const inherited = (await ConfigInspection.ofWorker(environmentOf(withoutKeys(config, own), context))).problems;
  const problems = [...own, ...inherited];
  const garbled = 'The JVM reads this file as Latin-1, and so misreads';
  const environment = environmentOf(withoutKeys(config, problems), context);
  return {
    environment,
    findings: [
      ...problemFindings(problems, config),
      ...ownKeyDifferences(config, context),
      ...ineffectiveClientKeys(withoutKeys(config, problems), '.'),
      ...garbledOnJvm.map((key) => difference(context, `${garbled} ${key}. Save it as ASCII, with \\u escapes.`, key)),
      ...pluginDifferences(config, context),
      ...warnings.map((warning) => finding('note', warning)),
      ...(await workerDefaults(config, context)),
      ...workerSafeDefaults(environment, context),
    ],
  };
}
