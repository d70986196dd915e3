import type { Config } from '../../api/index.js';
import { parseProperties, parsePropertiesText } from '../../java/properties.js';
import { commonError } from '../../support/error-codes.js';
import type { CheckedConnector } from '../../tools/check/connector.js';
import type { WorkerFile } from '../../tools/check/worker.js';
import { workerProblems, workerWarnings } from '../../worker/worker-config.js';
import { formatOf, hasKey, isWorkerProperties, parseConnectors, parseFile, parseWorker } from './config-files.js';

export type ConfigFile =
  | ({ readonly kind: 'worker' } & WorkerFile)
  | { readonly kind: 'connectors'; readonly connectors: readonly CheckedConnector[] };

function garbledKeys(bytes: Buffer, properties: Config): string[] {
  const isUtf16 = bytes.includes(0);
  const onJvm = isUtf16 ? {} : parsePropertiesText(bytes.toString('latin1'));
  return Object.keys(properties).filter((key) => onJvm[key] !== properties[key]);
}

function asWorker(source: string, bytes: Buffer): ConfigFile {
  const warnings: string[] = [];
  const config = parseWorker(bytes, (warning) => warnings.push(warning));
  if (config) {
    const mode = 'offset.storage.file.filename' in config && !('group.id' in config) ? 'standalone' : 'distributed';
    warnings.push(...workerWarnings(config, mode));
    const garbledOnJvm = isWorkerProperties(bytes) ? garbledKeys(bytes, config) : [];
    return { kind: 'worker', source, config, problems: workerProblems(config, mode), warnings, garbledOnJvm };
  }
  throw commonError.UNREADABLE_FILE(
    "it is neither a connector's config (connector.class), a worker's (bootstrap.servers), nor the NAME=value lines " +
      "of a worker's container (CONNECT_BOOTSTRAP_SERVERS).",
  );
}

/** Tells the kind of a file by its content. */
export function readConfigFile(source: string): Promise<ConfigFile> {
  return parseFile(source, async (bytes) => {
    if (formatOf(source, bytes) === 'properties' && !hasKey(parseProperties(bytes), 'connector.class')) {
      return asWorker(source, bytes);
    }
    const warnings: string[] = [];
    const requests = await parseConnectors(source, bytes, (warning) => warnings.push(warning));
    const connectors = requests.map(({ name, config }) => ({ name, source, config, warnings, storedOffsets: null }));
    return { kind: 'connectors', connectors };
  });
}
