import { type Config, ConnectError, parseProperties } from '../../api/index.js';
import { looksLikeJson, parseConnector, parseFile } from '../config-files.js';
import { configFromEnvironment } from '../environment-config.js';
import type { Connector } from './connector.js';

export interface WorkerFile {
  readonly source: string;
  readonly config: Config;
  /** The keys that read otherwise as Latin-1. */
  readonly garbledOnJvm: readonly string[];
}

export type ConfigFile = ({ readonly kind: 'worker' } & WorkerFile) | ({ readonly kind: 'connector' } & Connector);

const WORKER_KEYS = ['bootstrap.servers', 'group.id', 'config.storage.topic', 'offset.storage.file.filename'];

/** Docker's `--env-file`, with the quotes that Compose allows. Node 20's `parseEnv` loses the line after one of blanks. */
function parseVariables(bytes: Buffer): Config {
  const lines = new TextDecoder().decode(bytes).matchAll(/^[ \t]*(?:export )?(\w+)[ \t]*=(.*)$/gm);
  const unquoted = (text: string): string => text.trim().replace(/^(["'])(.*)\1$/, '$2');
  return Object.fromEntries([...lines].map(([, name = '', value = '']) => [name, unquoted(value)]));
}

function asWorker(source: string, bytes: Buffer, properties: Config): ConfigFile {
  if (WORKER_KEYS.some((key) => key in properties)) {
    // The first character keeps a byte order mark from being taken for one.
    const onJvm = parseProperties(Buffer.from(`\n${bytes.toString('latin1')}`));
    const garbledOnJvm = Object.keys(properties).filter((key) => onJvm[key] !== properties[key]);
    return { kind: 'worker', source, config: properties, garbledOnJvm };
  }
  const config = configFromEnvironment(parseVariables(bytes));
  if (Object.keys(config).length > 0) return { kind: 'worker', source, config, garbledOnJvm: [] };
  throw new ConnectError(
    "it is neither a connector's config (connector.class), a worker's (bootstrap.servers), nor the NAME=value lines " +
      "of a worker's container (CONNECT_BOOTSTRAP_SERVERS).",
  );
}

/** Tells the kind of a file by its content. */
export function readConfigFile(source: string): Promise<ConfigFile> {
  return parseFile(source, (bytes) => {
    const properties = looksLikeJson(source, bytes) ? null : parseProperties(bytes);
    if (properties && !('connector.class' in properties)) return asWorker(source, bytes, properties);
    const { name, config } = parseConnector(source, bytes);
    return { kind: 'connector', name, source, config, storedOffsets: null };
  });
}
