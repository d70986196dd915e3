import { javaRegex } from '#src/java/index.js';
import { postgresError } from '../errors/error-codes.js';

/** A signal as it arrived. Its data is an object, or the JSON text of one. */
export interface Signal {
  readonly id: string;
  readonly type: string;
  readonly data: unknown;
}

export type NameMatcher = (name: string) => boolean;

export interface SnapshotSignal {
  readonly isBlocking: boolean;
  /** Matchers of `schema.table` names, in the order in which to read the tables. */
  readonly tables: readonly NameMatcher[];
  readonly conditions: readonly { readonly table: NameMatcher; readonly filter: string }[];
  readonly surrogateKey: string | null;
}

type JsonObject = Readonly<Record<string, unknown>>;

/** `fault` continues "The signal is ignored:". */
export const invalidSignal = (fault: string): Error => postgresError.INVALID_SIGNAL(fault);

function objectOf(value: unknown, what: string): JsonObject {
  let parsed = value;
  try {
    if (typeof value === 'string') parsed = JSON.parse(value);
  } catch {
    // The error does not quote the text, which may come from a file that was never meant for signals.
    throw invalidSignal(`${what} is not JSON`);
  }
  if (typeof parsed === 'object' && parsed !== null && !Array.isArray(parsed)) return parsed as JsonObject;
  throw invalidSignal(`${what} is not a JSON object`);
}

function textOf(value: unknown, what: string): string {
  if (typeof value !== 'string') throw invalidSignal(`${what} is not a string`);
  return value.trim();
}

function listOf(value: unknown, what: string): readonly unknown[] {
  if (!Array.isArray(value ?? [])) throw invalidSignal(`${what} is not a list`);
  return (value ?? []) as unknown[];
}

/** A regex, or a name whose parts are in double quotes. */
function matcherOf(value: unknown, what: string): NameMatcher {
  const text = textOf(value, what);
  if (text.includes('"')) return (name) => name === text.replaceAll('"', '');
  const pattern = javaRegex(text, { ignoreCase: true });
  return (name) => name === text || pattern.test(name);
}

/** Parses a line of the signal file, or a record of the signal topic. */
export function parseSignal(text: string): Signal {
  const { id, type, data } = objectOf(text, 'it');
  const hasId = typeof id === 'string' || typeof id === 'number';
  return { id: hasId ? String(id) : '', type: textOf(type, 'its type'), data };
}

export function dataOf({ data }: Signal): JsonObject {
  return objectOf(data || {}, 'its data');
}

export function snapshotSignalOf(signal: Signal): SnapshotSignal {
  const data = dataOf(signal);
  const type = textOf(data.type ?? 'incremental', 'data.type').toLowerCase();
  if (type !== 'incremental' && type !== 'blocking') throw invalidSignal('data.type is not incremental or blocking');
  if (data['additional-condition']) {
    throw invalidSignal('additional-condition is an old spelling. Write additional-conditions');
  }
  const conditions = listOf(data['additional-conditions'], 'additional-conditions').map((entry) => {
    const condition = objectOf(entry, 'a condition');
    return {
      table: matcherOf(condition['data-collection'], "a condition's data-collection"),
      filter: textOf(condition.filter, "a condition's filter"),
    };
  });
  return {
    isBlocking: type === 'blocking',
    tables: listOf(data['data-collections'], 'data-collections').map((name) => matcherOf(name, 'a data collection')),
    conditions,
    surrogateKey: textOf(data['surrogate-key'] ?? '', 'surrogate-key') || null,
  };
}
