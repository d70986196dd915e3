import { type Config, ConnectError } from '../../api/index.js';
import { parseProperties } from '../../java/index.js';
import type { Connector } from '../../tools/check/connector.js';
import { formatOf, hasKey, isWorkerProperties, parseConnectors, parseFile, parseWorker } from './config-files.js';

export interface WorkerFile {
  readonly source: string;
  readonly config: Config;
  readonly doubts: readonly string[];
  /** The keys that read otherwise as Latin-1. */
  readonly garbledOnJvm: readonly string[];
}

export type ConfigFile =
  | ({ readonly kind: 'worker' } & WorkerFile)
  | { readonly kind: 'connectors'; readonly connectors: readonly Connector[] };

function garbledKeys(bytes: Buffer, properties: Config): string[] {
  const isUtf16 = bytes.includes(0);
  // The first character keeps a byte order mark from being taken for one.
  const onJvm = isUtf16 ? {} : parseProperties(Buffer.from(`\n${bytes.toString('latin1')}`));
  return Object.keys(properties).filter((key) => onJvm[key] !== properties[key]);
}

function asWorker(source: string, bytes: Buffer): ConfigFile {
  const doubts: string[] = [];
  const config = parseWorker(bytes, (doubt) => doubts.push(doubt));
  if (config) {
    const garbledOnJvm = isWorkerProperties(bytes) ? garbledKeys(bytes, config) : [];
    return { kind: 'worker', source, config, doubts, garbledOnJvm };
  }
  throw new ConnectError(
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
    const doubts: string[] = [];
    const requests = await parseConnectors(source, bytes, (doubt) => doubts.push(doubt));
    const connectors = requests.map(({ name, config }) => ({ name, source, config, doubts, storedOffsets: null }));
    return { kind: 'connectors', connectors };
  });
}
