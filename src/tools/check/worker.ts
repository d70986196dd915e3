import { type Config, type ConfigProblem, invalidValue, messageOf, splitList } from '../../api/index.js';
import type { WorkerFile } from '../../cli/files/checked-files.js';
import type { Environment } from '../../config/environment.js';
import { Inspection } from '../../config/inspection.js';
import { workerSettings } from '../../config/worker-settings.js';
import { workerProblems, workerWarnings } from '../../worker/worker-config.js';
import { workerDefaults } from './changed-defaults.js';
import { difference, type Finding, finding, type Purpose, problemFindings, withoutKeys } from './findings.js';
import { ownKeyDifferences, pluginDifferences } from './jvm-differences.js';

/** Fills the gaps that a worker's own problems leave, so that its connectors can still be checked. Never connected to. */
const REQUIRED: Config = {
  'bootstrap.servers': 'localhost:9092',
  'key.converter': 'JsonConverter',
  'value.converter': 'JsonConverter',
};

function environmentOf(given: Config, { catalog }: Purpose): Environment {
  const config = { ...REQUIRED, ...given };
  return { catalog, config, settings: workerSettings.read(config) };
}

/** Stands in where no worker file is given, and allows all that some worker would. */
export function anyWorker(purpose: Purpose): Environment {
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
): Promise<{ findings: Finding[]; environment: Environment }> {
  const mode = 'offset.storage.file.filename' in config && !('group.id' in config) ? 'standalone' : 'distributed';
  const own = [...workerProblems(config, mode), ...providerProblems(config, purpose)];
  const inherited = (await Inspection.ofWorker(environmentOf(withoutKeys(config, own), purpose))).problems;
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
