import type { Config } from '../api/index.js';
import { orBadRequest, RequestError } from '../cluster/error-codes.js';
import type { SubmittedConfig } from '../cluster/herder/connector-admin.js';
import type { TargetState } from '../storage/config-records.js';
import { asOffsetMap } from '../storage/offset-codec.js';
import type { StoredOffset } from '../storage/offset-store.js';
import { exactNumber, isJsonObject, type JsonObject, JsonSyntaxError, parseJson } from '../support/json.js';
import { decodeText } from '../support/text-file.js';

/** A config has to fit in one Kafka record, whose default limit is 1 MiB. */
export const MAX_BODY_BYTES = 1_000_000;
/** The deepest body that any route takes has four levels. */
export const MAX_NESTING = 16;

const TARGET_STATES: Readonly<Record<string, TargetState>> = {
  RUNNING: 'STARTED',
  PAUSED: 'PAUSED',
  STOPPED: 'STOPPED',
};

const bad = (message: string): RequestError => new RequestError(400, message);

/** Common mistakes in JSON, each recognised by the text at the position where the parser failed. */
const COMMON_MISTAKES: readonly [rest: RegExp, advice: string][] = [
  [/^(\/\/|\/\*|#)/, 'JSON has no comments'],
  [/^```/, 'Remove the code fence'],
  [/^['‘’“”„]/, 'Use straight double quotes'],
  [/^\\/, 'Write \\\\ for a backslash'],
  [/^[\r\n\t]/, 'Close the quotes, or write \\n for a line break and \\t for a tab'],
  [/^[\p{Zs}\p{Cf}]/u, 'There is a no-break space or another invisible character. Retype it'],
  [/^"/, 'A comma or a colon is missing, or a quote within text lacks its backslash'],
];

/** Says where the JSON is wrong and why. It quotes nothing, since the text may be part of a password. */
function describeJsonFault(text: string, position: number): string {
  const [before, rest] = [text.slice(0, position), text.slice(position)];
  const lines = before.split(/\r\n?|\n/);
  const place = `The JSON is malformed at line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
  const hasLastComma = /^[}\]]/.test(rest) && before.trimEnd().endsWith(',');
  const advice = hasLastComma ? 'Remove the comma before it' : COMMON_MISTAKES.find(([start]) => start.test(rest))?.[1];
  return advice ? `${place}. ${advice}.` : place;
}

function refuseDeepNesting(text: string): void {
  let depth = 0;
  let inString = false;
  for (let i = 0; i < text.length; i++) {
    const char = text[i];
    if (char === '\\') i++;
    else if (char === '"') inString = !inString;
    else if (inString) continue;
    else if (char === '}' || char === ']') depth--;
    else if ((char === '{' || char === '[') && ++depth > MAX_NESTING) {
      throw bad(`The JSON is nested more than ${MAX_NESTING} levels deep`);
    }
  }
}

/** By default a number keeps its spelling, as text: `1.0` and 9007199254740993 must be stored as they were sent. */
export function readJson(body: Buffer, parseNumber: (spelling: string) => unknown = String): unknown {
  const text = orBadRequest(() => decodeText(body));
  if (text.trim() === '') throw bad('Expected JSON, but there is nothing');
  refuseDeepNesting(text);
  try {
    return parseJson(text, parseNumber);
  } catch (error) {
    if (!(error instanceof JsonSyntaxError)) throw error;
    throw bad(describeJsonFault(text, error.position));
  }
}

export function asObject(value: unknown, what: string, fields?: readonly string[]): JsonObject {
  if (!isJsonObject(value)) throw bad(`${what} must be a JSON object`);
  const unknown = fields && Object.keys(value).find((key) => !fields.includes(key));
  if (unknown !== undefined)
    throw bad(`Unrecognized field "${unknown}". ${what} has these fields: ${fields?.join(', ')}`);
  return value;
}

export function asConfig(value: unknown): SubmittedConfig {
  const entries = Object.entries(asObject(value, 'A config')).map(([key, member]) => {
    if (typeof member === 'object' && member !== null) {
      const hint =
        key === 'config'
          ? 'Send the config alone here, with no name and config around it'
          : 'Write a list as one comma-separated string';
      throw bad(`The value of ${key} must be a string, a number or a boolean. ${hint}.`);
    }
    return [key, member === null ? null : String(member)];
  });
  return Object.fromEntries(entries);
}

export interface CreateRequest {
  readonly name: string;
  readonly config: SubmittedConfig;
  readonly initialState: TargetState | null;
}

export function asCreateRequest(value: unknown): CreateRequest {
  const request = asObject(value, 'A request to create a connector', ['name', 'config', 'initial_state']);
  const { name = null, config, initial_state: state = null } = request;
  if (typeof name === 'object' && name !== null) throw bad('The name must be a string');
  const initialState =
    state === null ? null : Object.entries(TARGET_STATES).find(([key]) => key === String(state).toUpperCase())?.[1];
  if (initialState === undefined) throw bad('initial_state must be RUNNING, PAUSED or STOPPED');
  // Java's trim takes control characters off too.
  const trimmed = String(name ?? '').replace(/^[\0- ]+/, '');
  const end = [...trimmed].findLastIndex((char) => char > ' ') + 1;
  return {
    name: [...trimmed].slice(0, end).join(''),
    config: asConfig(asObject(config, 'The field "config"')),
    initialState,
  };
}

export function readTaskConfigs(body: Buffer): Config[] {
  const configs = readJson(body);
  if (!Array.isArray(configs)) throw bad('Task configs must be a JSON array');
  return configs.map((config) => asConfig(config) as Config);
}

export function readOffsets(body: Buffer): StoredOffset[] {
  const { offsets } = asObject(readJson(body, exactNumber), 'A request to alter offsets', ['offsets']);
  if (!Array.isArray(offsets) || offsets.length === 0) {
    throw bad('Partitions / offsets need to be provided for an alter offsets request');
  }
  const asMapOrNull = (value: unknown) => (value === null ? null : orBadRequest(() => asOffsetMap(value)));
  return offsets.map((entry) => {
    const { partition = null, offset = null } = asObject(entry, 'Each of the offsets', ['partition', 'offset']);
    return { partition: asMapOrNull(partition), offset: asMapOrNull(offset) };
  });
}
