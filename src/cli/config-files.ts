import { readFile } from 'node:fs/promises';
import { basename, extname } from 'node:path';
import { type Config, ConnectError, messageOf, parseProperties } from '../api/index.js';
import { asConfig, asCreateRequest, asObject, type CreateRequest, readJson } from '../rest/bodies.js';

export async function parseFile<T>(path: string, parse: (bytes: Buffer) => T): Promise<T> {
  try {
    return parse(await readFile(path));
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    throw new ConnectError(`Cannot read ${path}: ${missing ? 'there is no such file' : messageOf(error)}`);
  }
}

export function looksLikeJson(path: string, bytes: Buffer): boolean {
  if (extname(path).toLowerCase() === '.json') return true;
  // Skips a byte order mark, blanks, and the zero bytes of UTF-16.
  return /^[\0\s\xef\xbb\xbf\xfe\xff]*[{[]/.test(bytes.toString('latin1', 0, 4096));
}

export function readWorkerFile(path: string): Promise<Config> {
  return parseFile(path, (bytes) => {
    if (looksLikeJson(path, bytes))
      throw new ConnectError("it is JSON, but a worker's settings are a properties file.");
    return parseProperties(bytes);
  });
}

/** A connector as users keep it: the JSON of a POST or of a GET, a flat JSON map, or a properties file. */
export function parseConnector(path: string, bytes: Buffer): CreateRequest {
  const content = looksLikeJson(path, bytes) ? asObject(readJson(bytes), 'A connector') : parseProperties(bytes);
  const { tasks: _tasks, type: _type, ...body } = content;
  const wrapped = typeof content.config === 'object' && content.config !== null;
  const request = asCreateRequest(wrapped ? body : { config: asConfig(content) });
  const name = request.name || request.config.name?.trim() || basename(path, extname(path));
  const sameName = request.config.name?.trim() === name;
  return { ...request, name, config: sameName ? { ...request.config, name } : request.config };
}

export function readConnectorFile(path: string): Promise<CreateRequest> {
  return parseFile(path, (bytes) => parseConnector(path, bytes));
}
