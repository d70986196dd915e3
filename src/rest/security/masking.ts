import { PLUGIN_KEY } from '../../cluster/herder/mixed-group.js';
import type { RestContext } from '../route.js';

const MASK = '********';
const SECRET_KEY =
  /passw|passphrase|pwd|secret|credential|token|jaas|user\.info|authorization|(api|access|private|keystore|ssl)[._-]?key$/i;
const ONLY_PLACEHOLDER = /^\$\{[^{}]*:[^{}]*\}$/;
const URL_PASSWORD = /(:\/\/[^/:@\s]*:)(\S*)(?=@)/g;
const PARAMETER_PASSWORD = /(\b\w{0,32}(?:password|pwd|secret|token)\d?=)("[^"]*"|'[^']*'|[^&\s]+)/gi;
/**
 * Fields of free text, which may quote a secret. In other fields a match would be chance, and masking it would reveal
 * the secret.
 */
const PROSE_FIELDS = ['trace', 'report_error'];
const MIN_SECRET_LENGTH = 4;

/** Hides secrets in the replies to read-only callers. */
export class Masking {
  private readonly passwordKeys = new Map<string, readonly string[]>();

  /**
   * A replacer for `JSON.stringify`. It finds secrets by a key's name, by the type that a plugin gives the key, and in
   * URLs.
   */
  async replacer(context: RestContext, signal: AbortSignal): Promise<(key: string, value: unknown) => unknown> {
    const entries = [...context.configs.connectors.values()].flatMap(({ config }) => Object.entries(config));
    for (const [key, plugin] of entries)
      if (PLUGIN_KEY.test(key)) await this.loadPasswordKeys(plugin.trim(), context, signal);
    const declared = [...new Set([...this.passwordKeys.values()].flat())];
    const isSecret = (key: string, text: string): boolean =>
      (SECRET_KEY.test(key) || declared.some((name) => key === name || key.endsWith(`.${name}`))) &&
      !ONLY_PLACEHOLDER.test(text);
    const secrets = entries
      .filter(([key, text]) => text.length >= MIN_SECRET_LENGTH && isSecret(key, text))
      .map(([, text]) => text)
      .sort((a, b) => b.length - a.length);
    return (key, value) => {
      if (typeof value === 'object' && value !== null && !Array.isArray(value)) return withoutSalts(value);
      if (typeof value !== 'string') return value;
      if (isSecret(key, value)) return MASK;
      const text = PROSE_FIELDS.includes(key)
        ? secrets.reduce((rest, secret) => rest.replaceAll(secret, MASK), value)
        : value;
      return text.replace(URL_PASSWORD, `$1${MASK}`).replace(PARAMETER_PASSWORD, `$1${MASK}`);
    };
  }

  private async loadPasswordKeys(plugin: string, { catalog, host }: RestContext, signal: AbortSignal): Promise<void> {
    if (this.passwordKeys.has(plugin) || !catalog.findAny(plugin)) return;
    const keys = await host.describePlugin(plugin, signal);
    const names = keys.filter(({ type }) => type === 'PASSWORD').map(({ name }) => name);
    this.passwordKeys.set(plugin, names);
  }
}

/** Debezium's column masks have their salt in the key. */
function withoutSalts(fields: object): object {
  const entries = Object.entries(fields);
  if (!entries.some(([key]) => key.includes('.with.salt.'))) return fields;
  return Object.fromEntries(entries.map(([key, value]) => [key.replace(/(\.with\.salt\.).*/s, `$1${MASK}`), value]));
}
