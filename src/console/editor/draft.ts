// What has been typed into a form. It outlasts a visit to another page, and without its secrets also a reload.
import { useState } from 'preact/hooks';
import { messageOf } from '../../api/errors.js';
import type { Config } from '../../api/settings.js';
import { hideSalt, hideValue } from '../../support/secret-keys.js';

export interface Draft {
  /** While `json` cannot be read, this is the last config that could. */
  readonly config: Config;
  /** The text of the JSON editor. Null while the form is shown. */
  readonly json: string | null;
}

const drafts = new Map<string, Draft>();

/** The same for two configs with the same entries, in whatever order. */
export const configText = (config: Config): string => JSON.stringify(config, Object.keys(config).sort());

/** An empty value removes its key. */
export function withValue(config: Config, key: string, value: string): Config {
  const { [key]: _old, ...others } = config;
  return value === '' ? others : { ...config, [key]: value };
}

/** A number keeps the digits that were typed, as it does in a request to the worker. */
function keepSource(_key: string, value: unknown, context?: { readonly source?: string }): unknown {
  return typeof value === 'number' || typeof value === 'boolean' ? (context?.source ?? String(value)) : value;
}

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Reads a flat config, or the `name` and `config` of a request. The result is text if it cannot. */
export function parseConfig(json: string): Config | string {
  try {
    const parsed: unknown = JSON.parse(json, keepSource);
    if (!isObject(parsed)) return 'A config is a JSON object.';
    const flat = isObject(parsed.config) ? { ...parsed.config, ...(parsed.name ? { name: parsed.name } : {}) } : parsed;
    const nested = Object.keys(flat).find((key) => typeof flat[key] !== 'string');
    return nested === undefined ? (flat as Config) : `The value of ${nested} must be text, a number or a boolean.`;
  } catch (error) {
    return `This is not JSON: ${messageOf(error)}`;
  }
}

/** A mask in a secret's place makes the worker ask for it, where a missing key would be taken as no secret. */
function withoutSecrets({ config, json }: Draft, passwordKeys: ReadonlySet<string>): Draft {
  const kept: Config = Object.fromEntries(
    Object.entries(config).map(([key, value]) => [hideSalt(key), hideValue(key, value, passwordKeys.has(key))]),
  );
  return { config: kept, json: json === null ? null : JSON.stringify(kept, null, 2) };
}

export interface DraftState extends Draft {
  /** `passwordKeys` are those that the plugins declare as passwords. */
  update(draft: Draft, passwordKeys: ReadonlySet<string>): void;
  discard(): void;
}

export function useDraft(id: string, initial: Config): DraftState {
  const storageKey = `penstock.draft.${id}`;
  const fresh: Draft = { config: initial, json: null };
  const [draft, setDraft] = useState<Draft>(
    () => drafts.get(id) ?? JSON.parse(sessionStorage.getItem(storageKey) ?? 'null') ?? fresh,
  );
  return {
    ...draft,
    update(next, passwordKeys) {
      drafts.set(id, next);
      sessionStorage.setItem(storageKey, JSON.stringify(withoutSecrets(next, passwordKeys)));
      setDraft(next);
    },
    discard() {
      drafts.delete(id);
      sessionStorage.removeItem(storageKey);
      setDraft(fresh);
    },
  };
}
