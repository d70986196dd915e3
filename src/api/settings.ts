import { ConfigError, type ConfigProblem, messageOf } from './errors.js';
import type { Setting } from './setting.js';

/** A config as users write it. */
export type Config = Readonly<Record<string, string>>;

export type Declarations = Readonly<Record<string, Setting<unknown>>>;

export type ValuesOf<D extends Declarations> = { readonly [Key in keyof D]: ReturnType<D[Key]['parse']> };

/** Keys that cannot be declared one by one, because they carry a name or an argument after a prefix. */
export interface KeyFamily {
  /** Ends with a dot. */
  readonly prefix: string;
  /** The keys under the prefix, where they are known. */
  readonly settings?: SettingsDefinition;
  /** What a message may show of the rest of a key, where that can hold a secret. */
  redact?(rest: string): string;
}

export interface SettingsDefinition {
  readonly declarations: Declarations;
  /** `prefix` is put before the keys in the problems, for settings that are nested in another config. */
  check(config: Config, prefix?: string): ConfigProblem[];
  /** For a connector: lets the worker refuse near misses of these keys, as it does those of the declared ones. */
  keyFamilies?(config: Config): readonly KeyFamily[];
}

/** A plugin's settings. One declaration gives parsing, typed access, validation, REST definitions and docs. */
export class Settings<D extends Declarations> implements SettingsDefinition {
  constructor(readonly declarations: D) {}

  check(config: Config, prefix = ''): ConfigProblem[] {
    return this.parseAll(config, prefix).problems;
  }

  /** Throws a `ConfigError` with every problem. Keys that are not declared are ignored. */
  read(config: Config, prefix = ''): ValuesOf<D> {
    const { values, problems } = this.parseAll(config, prefix);
    if (problems.length > 0) throw new ConfigError(problems);
    return values as ValuesOf<D>;
  }

  private parseAll(config: Config, prefix: string): { values: Record<string, unknown>; problems: ConfigProblem[] } {
    const values: Record<string, unknown> = {};
    const problems: ConfigProblem[] = [];
    for (const [name, declared] of Object.entries(this.declarations)) {
      try {
        values[name] = parseOne(config, name, declared, prefix);
      } catch (error) {
        problems.push({ key: prefix + name, message: messageOf(error) });
      }
    }
    return { values, problems };
  }
}

export type ReadSettings<S> = S extends Settings<infer D> ? ValuesOf<D> : never;

function parseOne(config: Config, name: string, declared: Setting<unknown>, prefix: string): unknown {
  const { aliases = [], defaultText, type } = declared.traits;
  const [key = name, ...others] = [name, ...aliases].filter((spelling) => Object.hasOwn(config, spelling));
  const text = config[key]?.trim() ?? defaultText;
  const conflicting = others.find((other) => config[other]?.trim() !== text);
  if (conflicting)
    throw new Error(`${prefix}${key} and ${prefix}${conflicting} are one setting, but differ. Keep one of them.`);
  if (text === null) return null;
  if (text === undefined) {
    throw new Error(`Missing required configuration "${prefix}${name}" which has no default value.`);
  }
  try {
    return declared.parse(text);
  } catch (error) {
    // An unsupported key may hold anything, a secret too.
    const hidden = type === 'PASSWORD' || (declared.traits.unsupported && /password|secret|jaas|salt/i.test(key));
    throw new Error(
      invalidValue(prefix + key, hidden ? '[hidden]' : text, messageOf(error) + likelyCause(text)).message,
    );
  }
}

/** Users bring quotes and trailing comments from other formats, but Connect's formats have neither. */
function likelyCause(text: string): string {
  if (/^["'“‘].*["'”’]$/.test(text)) return '. The quotes are part of the value: remove them';
  return /\s#/.test(text) ? '. What follows the # is part of the value: put a comment on a line of its own' : '';
}

/** A problem in Kafka's own wording, which tools recognise. */
export function invalidValue(key: string, value: string, reason: string): ConfigProblem {
  return { key, message: `Invalid value ${value} for configuration ${key}: ${reason}` };
}

/** The keys under a prefix, without it. */
export function withPrefix(config: Config, prefix: string): Config {
  const nested = Object.entries(config).filter(([key]) => key.startsWith(prefix) && key.length > prefix.length);
  return Object.fromEntries(nested.map(([key, value]) => [key.slice(prefix.length), value]));
}
