import { createHash } from 'node:crypto';
import {
  type Config,
  ConfigError,
  type ConfigProblem,
  type ConfigProvider,
  messageOf,
  splitList,
  withPrefix,
} from '../../api/index.js';
import { invalidValue } from '../../api/settings.js';
import type { PluginCatalog } from './plugin-catalog.js';

/** `${provider:key}` or `${provider:path:key}`. One with no colon, such as `${topic}`, belongs to a plugin. */
const PLACEHOLDER = /\$\{([^{}:]*):(?:([^{}:]*):)?([^{}]*)\}/g;

/** A shorter value, such as a task count, is no secret, and hiding it would garble every message. */
const MIN_SECRET_LENGTH = 4;

export type ConfigProviders = ReadonlyMap<string, ConfigProvider>;

export function hasPlaceholder(text: string): boolean {
  return text.search(PLACEHOLDER) >= 0;
}

/** Tells whether a resolved config has changed, with no need to keep its secrets. It is never stored or shown. */
export function digestOf(resolved: Config): string {
  return createHash('sha256').update(JSON.stringify(resolved)).digest('base64');
}

export async function loadProviders(worker: Config, catalog: PluginCatalog): Promise<ConfigProviders> {
  const providers = new Map<string, ConfigProvider>();
  for (const name of splitList(worker['config.providers'] ?? '')) {
    const key = `config.providers.${name}.class`;
    const className = worker[key] ?? '';
    try {
      const plugin = await catalog.forConfig(worker).require('config_provider', className).load();
      providers.set(name, plugin.create(withPrefix(worker, `config.providers.${name}.param.`)));
    } catch (error) {
      throw new ConfigError([invalidValue(key, className, messageOf(error))]);
    }
  }
  return providers;
}

/** The keys in a config's placeholders, by `provider:path`. */
function wantedKeys(config: Config): Map<string, string[]> {
  const keysByPath = new Map<string, string[]>();
  for (const text of Object.values(config)) {
    for (const [, provider, path = '', key = ''] of text.matchAll(PLACEHOLDER)) {
      const keys = keysByPath.get(`${provider}:${path}`) ?? [];
      keysByPath.set(`${provider}:${path}`, keys);
      keys.push(key);
    }
  }
  return keysByPath;
}

/** Resolves placeholders, and remembers the values so that they can be kept out of all that is stored or shown. */
export class Secrets {
  private readonly placeholdersByValue = new Map<string, string>();

  constructor(
    private readonly providers: ConfigProviders,
    private readonly onSecret?: (value: string, placeholder: string) => void,
  ) {}

  /** A placeholder of an unknown provider or key stays as it is. A provider that fails gives a `ConfigError`. */
  async resolve(config: Config): Promise<Config> {
    const problems: ConfigProblem[] = [];
    const resolved: [string, string][] = [];
    const keysByPath = wantedKeys(config);
    for (const [key, text] of Object.entries(config)) {
      try {
        resolved.push([key, await this.resolveText(text, keysByPath)]);
      } catch (error) {
        problems.push({ key, message: `Cannot resolve the placeholder in ${key}: ${messageOf(error)}` });
      }
    }
    if (problems.length > 0) throw new ConfigError(problems);
    return Object.fromEntries(resolved);
  }

  remember(value: string, placeholder: string): void {
    this.placeholdersByValue.set(value, placeholder);
    this.onSecret?.(value, placeholder);
  }

  /** Puts the placeholders back wherever their values stand in a message. */
  redact(message: string): string {
    const longestFirst = [...this.placeholdersByValue]
      .filter(([value]) => message.includes(value))
      .sort(([a], [b]) => b.length - a.length);
    // A regex would not do: V8 refuses a long one, with an error that quotes it.
    const hide = (text: string, index: number): string => {
      const secret = longestFirst[index];
      if (!secret) return text;
      const [value, placeholder] = secret;
      return text
        .split(value)
        .map((part) => hide(part, index + 1))
        .join(placeholder);
    };
    return hide(message, 0);
  }

  /** Makes a config that a connector derived from `raw` fit to be stored, even where it copied a secret to another key. */
  unresolve(derived: Config, raw: Config): Config {
    const storable = ([key, value]: [string, string]): [string, string] => {
      const original = raw[key];
      if (original !== undefined && hasPlaceholder(original)) return [key, original];
      return [key, value === original ? value : this.redact(value)];
    };
    return Object.fromEntries(Object.entries(derived).map(storable));
  }

  private async resolveText(text: string, keysByPath: ReadonlyMap<string, readonly string[]>): Promise<string> {
    const values = new Map<string, string>();
    for (const [placeholder, provider = '', path = '', key = ''] of text.matchAll(PLACEHOLDER)) {
      const value = await this.providers.get(provider)?.(path, key, keysByPath.get(`${provider}:${path}`));
      if (value === undefined) continue;
      values.set(placeholder, value);
      if (value.trim().length >= MIN_SECRET_LENGTH) this.remember(value.trim(), placeholder);
    }
    return text.replace(PLACEHOLDER, (placeholder) => values.get(placeholder) ?? placeholder);
  }
}
