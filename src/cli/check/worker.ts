import { type Config, type ConfigProblem, messageOf, splitList } from '../../api/index.js';
import { invalidValue } from '../../api/settings.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import { workerSettings } from '../../config/settings/worker-settings.js';
import { ConfigInspection } from '../../config/validation/inspection.js';
import { workerProblems, workerWarnings } from '../../worker/worker-config.js';
import { workerDefaults } from './changed-defaults.js';
import type { WorkerFile } from './files.js';
import { difference, type Finding, finding, type Purpose } from './findings.js';
import { ownKeyDifferences, pluginDifferences } from './jvm-differences.js';
import { problemFindings, withoutKeys } from './problems.js';

/** Fills the gaps that a worker's own problems leave, so that its connectors can still be checked. Never connected to. */
const REQUIRED: Config = {
  'bootstrap.servers': 'localhost:9092',
  'key.converter': 'JsonConverter',
  'value.converter': 'JsonConverter',
};

function environmentOf(given: Config, { catalog }: Purpose): WorkerEnvironment {
  const config = { ...REQUIRED, ...given };
  return { catalog, config, settings: workerSettings.read(config) };
}

/** Stands in where no worker file is given, and allows all that some worker would. */
export function anyWorker(purpose: Purpose): WorkerEnvironment {
  return environmentOf({ 'exactly.once.source.support': 'enabled' }, purpose);
}

function providerProblems(config: Config, { catalog }: Purpose): ConfigProblem[] {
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

export async function checkWorker(
  { config, doubts, garbledOnJvm }: WorkerFile,
  purpose: Purpose,
): Promise<{ findings: Finding[]; environment: WorkerEnvironment }> {
  const mode = 'offset.storage.file.filename' in config && !('group.id' in config) ? 'standalone' : 'distributed';
  const own = [...workerProblems(config, mode), ...providerProblems(config, purpose)];
  const inherited = (await ConfigInspection.ofWorker(environmentOf(withoutKeys(config, own), purpose))).problems;
  const problems = [...own, ...inherited];
  const garbled = 'The JVM reads this file as Latin-1, and so misreads';
  return {
    environment: environmentOf(withoutKeys(config, problems), purpose),
    findings: [
      ...problemFindings(problems, config),
      ...ownKeyDifferences(config, purpose),
      ...garbledOnJvm.map((key) => difference(purpose, `${garbled} ${key}. Save it as ASCII, with \\u escapes.`, key)),
      ...pluginDifferences(config, purpose),
      ...[...doubts, ...workerWarnings(config, mode)].map((warning) => finding('note', warning)),
      ...(await workerDefaults(config, purpose)),
    ],
  };
}
