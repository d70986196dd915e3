import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { commonError } from '../../support/error-codes.js';
import {
  type FiledConnector,
  formatOf,
  isWorkerProperties,
  parseConnectors,
  parseFile,
  requireOwnNames,
  unreadableFile,
  warnOnTerminal,
} from './config-files.js';

const CONFIG_FILE = /\.(json|ya?ml|properties)$/i;

export interface ConnectorFiles {
  readonly connectors: FiledConnector[];
  /** The files in folders that were not read as connectors. */
  readonly passedOver: string[];
}

/** A file that cannot be read is an error even in a folder, since its connector would otherwise be pruned. */
function readFileIn(path: string, isNamed: boolean): Promise<FiledConnector[]> {
  return parseFile(path, async (bytes) => {
    if (!isNamed && formatOf(path, bytes) === 'properties' && isWorkerProperties(bytes)) return [];
    const connectors = await parseConnectors(path, bytes, warnOnTerminal(path), !isNamed);
    return connectors.map((connector) => ({ ...connector, path }));
  });
}

/** Reads files, and folders with their subfolders. Hidden entries are left out, and what links lead to is read once. */
export async function readConnectorFiles(paths: readonly string[]): Promise<ConnectorFiles> {
  const found: ConnectorFiles = { connectors: [], passedOver: [] };
  const seen = new Set<string>();
  const visit = async (path: string, isNamed: boolean): Promise<void> => {
    const refuse = (error: unknown): never => {
      throw unreadableFile(path, error);
    };
    const status = await stat(path).catch(refuse);
    // A pipe, as from the shell's <(…), has no real path.
    const identity = await realpath(path).catch(() => path);
    if (!isNamed && !status.isDirectory() && !(status.isFile() && CONFIG_FILE.test(path))) {
      found.passedOver.push(path);
      return;
    }
    if (seen.has(identity)) return;
    seen.add(identity);
    if (!status.isDirectory()) {
      const connectors = await readFileIn(path, isNamed);
      if (connectors.length === 0) found.passedOver.push(path);
      found.connectors.push(...connectors);
      return;
    }
    const names = (await readdir(path).catch(refuse)).filter(
      (name) => !name.startsWith('.') && name !== 'node_modules',
    );
    for (const name of names.sort()) await visit(join(path, name), false);
  };
  for (const path of paths) await visit(path, true);
  if (found.connectors.length === 0) {
    throw commonError.UNREADABLE_FILE(
      `There is no connector in ${paths.join(', ')}. A connector's file ends in .json, .yaml, .yml or .properties.`,
    );
  }
  requireOwnNames(found.connectors);
  return found;
}
