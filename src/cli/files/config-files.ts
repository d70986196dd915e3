import { readFile } from 'node:fs/promises';
import { basename, extname } from 'node:path';
import { type Config, messageOf } from '../../api/index.js';
import { foldKey } from '../../config/validation/key-index.js';
import { COMMENT_LINE, parseProperties, quoteWarnings, syntaxWarnings } from '../../java/properties.js';
import { asConfig, asCreateRequest, asObject, type CreateRequest, readJson } from '../../rest/bodies.js';
import { commonError } from '../../support/error-codes.js';
import { isJsonObject, type JsonObject } from '../../support/json.js';
import { decodeText } from '../../support/text-file.js';
import { printable } from '../terminal/output.js';
import { configFromVariablesFile } from './container-variables.js';

/** Receives warnings about text that is valid, but may not mean what its author intended. */
export type Warn = (message: string) => void;

const WORKER_KEYS = ['bootstrap.servers', 'group.id', 'config.storage.topic', 'offset.storage.file.filename'];

export function warnOnTerminal(path: string): Warn {
  return (message) => process.stderr.write(`${printable(`penstock warns of ${path}: ${message}`)}\n`);
}

const FILE_FAILURES = new Map([
  ['ENOENT', 'there is no such file'],
  ['EISDIR', 'it is a folder, and a file is needed here'],
  ['EACCES', 'this user may not read it'],
]);

export function unreadableFile(path: string, error: unknown): Error {
  const reason = FILE_FAILURES.get((error as NodeJS.ErrnoException).code ?? '') ?? messageOf(error);
  return commonError.UNREADABLE_FILE(`Cannot read ${path}: ${reason}`);
}

export async function parseFile<T>(path: string, parse: (bytes: Buffer) => T | Promise<T>): Promise<T> {
  try {
    return await parse(await readFile(path));
  } catch (error) {
    throw unreadableFile(path, error);
  }
}

const textOf = (bytes: Buffer): string => decodeText(bytes, COMMENT_LINE);

export function formatOf(path: string, bytes: Buffer): 'JSON' | 'YAML' | 'properties' {
  if (/\.ya?ml$/i.test(path)) return 'YAML';
  return /\.json$/i.test(path) || /^\s*[{[]/.test(textOf(bytes)) ? 'JSON' : 'properties';
}

export function hasKey(config: Config, ...wanted: string[]): boolean {
  return Object.keys(config).some((key) => wanted.includes(foldKey(key)));
}

function propertiesOf(bytes: Buffer, warn: Warn): Config {
  const properties = parseProperties(bytes);
  for (const warning of syntaxWarnings(textOf(bytes))) warn(warning);
  return properties;
}

export const isWorkerProperties = (bytes: Buffer): boolean => hasKey(parseProperties(bytes), ...WORKER_KEYS);

/** A worker's properties, or the variables of its container. Null if it is neither. */
export function parseWorker(bytes: Buffer, warn: Warn): Config | null {
  if (isWorkerProperties(bytes)) return propertiesOf(bytes, warn);
  const config = configFromVariablesFile(textOf(bytes));
  return Object.keys(config).length > 0 ? config : null;
}

export function readWorkerFile(path: string, warn = warnOnTerminal(path)): Promise<Config> {
  return parseFile(path, (bytes) => {
    if (formatOf(path, bytes) === 'JSON') {
      throw commonError.UNREADABLE_FILE("it is JSON, but a worker's settings are a properties file.");
    }
    return parseWorker(bytes, warn) ?? propertiesOf(bytes, warn);
  });
}

/** Takes the body of `POST /connectors`, the reply of `GET /connectors/NAME`, or a flat map of settings. */
function asConnector(path: string, content: JsonObject): CreateRequest {
  const { tasks: _tasks, type: _type, ...body } = content;
  const wrapped = Object.keys(content).some((key) => foldKey(key) === 'config' && isJsonObject(content[key]));
  const request = asCreateRequest(wrapped ? body : { config: asConfig(content) });
  const name = request.name || request.config.name?.trim() || basename(path, extname(path));
  const sameName = [name, ''].some((same) => request.config.name?.trim() === same);
  return { ...request, name, config: sameName ? { ...request.config, name } : request.config };
}

/** Only a YAML file can hold more than one connector. */
export async function parseConnectors(
  path: string,
  bytes: Buffer,
  warn: Warn,
  mayHaveNone = false,
): Promise<CreateRequest[]> {
  const format = formatOf(path, bytes);
  if (format === 'JSON') return [asConnector(path, asObject(readJson(bytes), 'A connector'))];
  if (format === 'YAML') {
    const { connectorsInYaml } = await import('./connector-yaml.js');
    return connectorsInYaml(decodeText(bytes), warn, mayHaveNone).map((content) => asConnector(path, content));
  }
  const properties = propertiesOf(bytes, warn);
  for (const warning of quoteWarnings(properties)) warn(warning);
  return [asConnector(path, properties)];
}

export function readConnectorFile(path: string, warn = warnOnTerminal(path)): Promise<CreateRequest[]> {
  return parseFile(path, (bytes) => parseConnectors(path, bytes, warn));
}

export interface FiledConnector extends CreateRequest {
  readonly path: string;
}

export function requireOwnNames(connectors: readonly FiledConnector[]): void {
  const paths = new Map<string, string>();
  for (const { name, path } of connectors) {
    if (paths.has(name)) {
      const files = [...new Set([paths.get(name), path])].join(' and ');
      throw commonError.INVALID_SETTING(`Two connectors are named ${name}, in ${files}. Give each a name of its own.`);
    }
    paths.set(name, path);
  }
}

export async function readConnectors(paths: readonly string[]): Promise<CreateRequest[]> {
  const read = async (path: string) => (await readConnectorFile(path)).map((connector) => ({ ...connector, path }));
  const connectors = (await Promise.all(paths.map(read))).flat();
  requireOwnNames(connectors);
  return connectors.map(({ path: _path, ...connector }) => connector);
}
