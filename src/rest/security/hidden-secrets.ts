import { RequestError } from '../../cluster/error-codes.js';
import type { SubmittedConfig } from '../../cluster/herder/connector-admin.js';
import { requireConnector } from '../../cluster/herder/leadership.js';
import { PLUGIN_KEY } from '../../cluster/herder/mixed-group.js';
import {
  hasSecretName,
  hideSalt,
  hideValue,
  isOnlyPlaceholder,
  MASK,
  replaceInline,
} from '../../support/secret-keys.js';
import type { Call, RestContext } from '../route.js';

/** `connection.url` is declared a password. Whoever edits it must see its address, and these forms' secrets are known. */
const KNOWN_JDBC_URL = /^\s*jdbc:(postgresql|mysql|mariadb):\/\//;

/** Finds the secrets of configs by a key's name, by the type that a plugin gives the key, and in URLs. */
export class HiddenSecrets {
  private constructor(
    private readonly declared: readonly string[],
    private readonly isReadOnly: boolean,
  ) {}

  static async of(configs: readonly SubmittedConfig[], { catalog, host }: RestContext, { signal, isReadOnly }: Call) {
    const entries = configs.flatMap((config) => Object.entries(config));
    const plugins = new Set(entries.flatMap(([key, name]) => (name && PLUGIN_KEY.test(key) ? name.trim() : [])));
    const installed = [...plugins].filter((name) => catalog.findAny(name));
    const declared = await Promise.all(installed.map((name) => host.passwordKeys(name, signal)));
    return new HiddenSecrets([...new Set(declared.flat())], isReadOnly);
  }

  /** Whether the whole value is a secret. A placeholder is none. */
  isSecret(key: string, value: string): boolean {
    return (hasSecretName(key) || this.isDeclared(key)) && !isOnlyPlaceholder(value);
  }

  /** Whether an entry of a hidden config lacks anything. */
  isHidden(key: string, value: string): boolean {
    return key.includes(MASK) || value.includes(MASK);
  }

  hideKey(key: string): string {
    return hideSalt(key);
  }

  hideValue(key: string, value: string): string {
    const showsAddress = !this.isReadOnly && KNOWN_JDBC_URL.test(value);
    return hideValue(key, value, this.isDeclared(key) && !showsAddress);
  }

  private isDeclared(key: string): boolean {
    return this.declared.some((name) => key === name || key.endsWith(`.${name}`));
  }

  /** The keys by their hidden names. Keys that differ only in their salts are numbered. */
  hiddenKeys(fields: object): Map<string, string> {
    const keys = new Map<string, string>();
    const counts = new Map<string, number>();
    for (const key of Object.keys(fields)) {
      const hidden = this.hideKey(key);
      const count = (counts.get(hidden) ?? 0) + 1;
      counts.set(hidden, count);
      keys.set(count > 1 ? hidden + count : hidden, key);
    }
    return keys;
  }

  hide(config: SubmittedConfig): SubmittedConfig {
    const entries = [...this.hiddenKeys(config)].map(([hidden, key]) => {
      const value = config[key] ?? null;
      return [hidden, value === null ? null : this.hideValue(key, value)];
    });
    return Object.fromEntries(entries);
  }

  /** Puts the stored secrets back wherever the config has a mask in their place. */
  reveal(config: SubmittedConfig, stored: SubmittedConfig): SubmittedConfig {
    const storedKeys = this.hiddenKeys(stored);
    const unknown = (key: string): never => {
      throw new RequestError(
        400,
        `${key} has ${MASK} in place of a secret, and none is stored for it. Enter the secret.`,
      );
    };
    const entries = Object.entries(config).map(([hidden, value]) => {
      const key = hidden.includes(MASK) ? (storedKeys.get(hidden) ?? unknown(hidden)) : hidden;
      if (!value?.includes(MASK)) return [key, value];
      const old = Object.hasOwn(stored, key) ? stored[key] : null;
      if (typeof old === 'string' && this.hideValue(key, old) === value) return [key, old];
      // Such as the replacement of a MaskField.
      if (value === MASK && !this.isSecret(key, value)) return [key, value];
      if (value === MASK) return [key, old ?? unknown(hidden)];
      const inline = new Map<string, string>();
      replaceInline(old ?? '', (secret, label) => inline.set(label.startsWith(':') ? ':' : label, secret) && secret);
      const kept = (secret: string, label: string): string =>
        secret === MASK ? (inline.get(label.startsWith(':') ? ':' : label) ?? unknown(hidden)) : secret;
      return [key, replaceInline(value, kept)];
    });
    return Object.fromEntries(entries);
  }
}

/**
 * Fills the masks in a submitted config from a stored one: that of the connector which `secretsFrom` names, or else of
 * the connector that the config is for.
 */
export async function withStoredSecrets(
  call: Call,
  context: RestContext,
  config: SubmittedConfig,
  name = config.name ?? '',
): Promise<SubmittedConfig> {
  const { configs } = context;
  if (!Object.entries(config).some(([key, value]) => key.includes(MASK) || value?.includes(MASK))) return config;
  const from = call.query.get('secretsFrom');
  const stored = (from === null ? configs.connectors.get(name) : requireConnector(configs, from))?.config ?? {};
  return (await HiddenSecrets.of([stored, config], context, call)).reveal(config, stored);
}
