import { readFile } from 'node:fs/promises';
import { basename, extname } from 'node:path';
import { type Config, ConnectError, messageOf, parseProperties } from '../api/index.js';
import { asConfig, asCreateRequest, asObject, type CreateRequest, readJson } from '../rest/bodies.js';

async function parseFile<T>(path: string, parse: (bytes: Buffer) => T): Promise<T> {
  try {
    return parse(await readFile(path));
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    throw new ConnectError(`Cannot read ${path}: ${missing ? 'there is no such file' : messageOf(error)}`);
  }
}

export function readPropertiesFile(path: string): Promise<Config> {
  return parseFile(path, parseProperties);
}

function looksLikeJson(bytes: Buffer): boolean {
  // Skips a byte order mark, blanks, and the zero bytes of UTF-16.
  return /^[\0\s\xef\xbb\xbf\xfe\xff]*[{[]/.test(bytes.toString('latin1', 0, 4096));
}

/** A connector as users keep it: the JSON of a POST, a flat JSON map, or a properties file. */
export function readConnectorFile(path: string): Promise<CreateRequest> {
  return parseFile(path, (bytes) => {
    const content = looksLikeJson(bytes) ? asObject(readJson(bytes), 'A connector') : parseProperties(bytes);
    const wrapped = typeof content.config === 'object' && content.config !== null;
    const request = asCreateRequest(wrapped ? content : { config: asConfig(content) });
    const name = request.name || request.config.name?.trim() || basename(path, extname(path));
    const sameName = request.config.name?.trim() === name;
    return { ...request, name, config: sameName ? { ...request.config, name } : request.config };
  });
}
