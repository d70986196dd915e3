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

function warnOnTerminal(path: string): Warn {
  return (message) => process.stderr.write(`${printable(`penstock warns of ${path}: ${message}`)}\n`);
}

export async function parseFile<T>(path: string, parse: (bytes: Buffer) => T | Promise<T>): Promise<T> {
  try {
    return await parse(await readFile(path));
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    throw commonError.UNREADABLE_FILE(`Cannot read ${path}: ${missing ? 'there is no such file' : messageOf(error)}`);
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
export async function parseConnectors(path: string, bytes: Buffer, warn: Warn): Promise<CreateRequest[]> {
  const format = formatOf(path, bytes);
  if (format === 'JSON') return [asConnector(path, asObject(readJson(bytes), 'A connector'))];
  if (format === 'YAML') {
    const { connectorsInYaml } = await import('./connector-yaml.js');
    return connectorsInYaml(decodeText(bytes), warn).map((content) => asConnector(path, content));
  }
  const properties = propertiesOf(bytes, warn);
  for (const warning of quoteWarnings(properties)) warn(warning);
  return [asConnector(path, properties)];
}

export function readConnectorFile(path: string, warn = warnOnTerminal(path)): Promise<CreateRequest[]> {
  return parseFile(path, (bytes) => parseConnectors(path, bytes, warn));
}

export async function readConnectors(paths: readonly string[]): Promise<CreateRequest[]> {
  const connectors = (await Promise.all(paths.map((path) => readConnectorFile(path)))).flat();
  const twice = connectors.find(({ name }, index) => connectors.findIndex((other) => other.name === name) < index);
  if (twice) throw commonError.INVALID_SETTING(`Two connectors are named ${twice.name}. Give each a name of its own.`);
  return connectors;
}
