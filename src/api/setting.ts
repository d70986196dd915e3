import { withCode } from './error-codes.js';
import { ConnectError } from './errors.js';

export type SettingType = 'BOOLEAN' | 'STRING' | 'INT' | 'SHORT' | 'LONG' | 'DOUBLE' | 'LIST' | 'CLASS' | 'PASSWORD';

export interface SettingOptions {
  readonly doc: string;
  readonly importance?: 'HIGH' | 'MEDIUM' | 'LOW';
  readonly group?: string;
  readonly displayName?: string;
  /** Other keys with the same meaning. */
  readonly aliases?: readonly string[];
}

/** What the REST definitions and the reference page say of a setting. */
export interface SettingTraits extends SettingOptions {
  readonly type: SettingType;
  /** Undefined makes the setting required; null lets it be unset. */
  readonly defaultText: string | null | undefined;
  readonly choices?: readonly string[];
  /** True if the key is known only so that it can be refused. */
  readonly unsupported?: boolean;
}

export class Setting<T> {
  constructor(
    readonly traits: SettingTraits,
    /** Takes trimmed text, and throws with the reason if it is not valid. */
    readonly parse: (text: string) => T,
  ) {}

  /** Checks or converts the value further, unless it is unset. `convert` throws with the reason. */
  map<U>(convert: (value: NonNullable<T>) => U): Setting<U | Extract<T, null>> {
    return new Setting(this.traits, (text) => convert(this.parse(text) as NonNullable<T>));
  }
}

/** With no default a setting is required. A null default lets it be unset. */
type Options<Default> = SettingOptions & { readonly default?: Default };
type Range = { readonly min?: number; readonly max?: number };
type OrUnset<T, Default> = NoInfer<Setting<T | Extract<Default, null>>>;

function declare<T>(
  type: SettingType,
  options: Options<unknown> & Partial<SettingTraits>,
  parse: (text: string) => T,
): Setting<T> {
  const { default: fallback, ...traits } = options;
  const defaultText = fallback === undefined || fallback === null ? fallback : String(fallback);
  return new Setting({ ...traits, type, defaultText }, parse);
}

const invalid = (reason: string): ConnectError => new ConnectError(reason, withCode('INVALID_SETTING'));

function inRange(value: number, { min, max }: Range): number {
  if (min !== undefined && value < min) throw invalid(`Value must be at least ${min}`);
  if (max !== undefined && value > max) throw invalid(`Value must be no more than ${max}`);
  return value;
}

function integerSetting(type: SettingType, bits: number) {
  return <D extends number | null = never>(options: Options<D> & Range): OrUnset<number, D> =>
    declare(type, options, (text) => {
      const exact = /^[+-]?\d+$/.test(text) ? BigInt(text) : null;
      if (exact === null || BigInt.asIntN(bits, exact) !== exact) {
        throw invalid(`Not a number of type ${type}`);
      }
      return inRange(Number(exact), options);
    });
}

function textSetting(type: SettingType) {
  return <D extends string | null = never>(options: Options<D>): OrUnset<string, D> =>
    declare(type, options, (text) => text);
}

function parseBoolean(text: string): boolean {
  const lower = text.toLowerCase();
  if (lower !== 'true' && lower !== 'false') throw invalid('Expected value to be either true or false');
  return lower === 'true';
}

export function splitList(text: string): string[] {
  return text.trim() === '' ? [] : text.split(',').map((item) => item.trim());
}

/** Declarations of settings, parsed as Kafka parses them. */
export const setting = {
  string: textSetting('STRING'),
  /** Its value never appears in a message or a validation reply. */
  password: textSetting('PASSWORD'),
  className: textSetting('CLASS'),
  short: integerSetting('SHORT', 16),
  int: integerSetting('INT', 32),
  /** For durations and sizes: values above 2^53 are rounded. */
  long: integerSetting('LONG', 64),

  boolean: <D extends boolean | null = never>(options: Options<D>): OrUnset<boolean, D> =>
    declare('BOOLEAN', options, parseBoolean),

  list: <D extends string | null = never>(options: Options<D>): OrUnset<string[], D> =>
    declare('LIST', options, splitList),

  /** One of `choices`, in any letter case. */
  choice: <const C extends string, D extends C | null = never>(
    choices: readonly C[],
    options: Options<D>,
  ): OrUnset<C, D> =>
    declare('STRING', { ...options, choices }, (text) => {
      const found = choices.find((choice) => choice.toLowerCase() === text.toLowerCase());
      if (found === undefined) throw invalid(`String must be one of: ${choices.join(', ')}`);
      return found;
    }),

  /**
   * A key that would change the data and is not implemented. It is refused unless it is empty or has one of the
   * `harmless` values, which are those that ask for what Penstock does anyway.
   */
  unsupported: (options: SettingOptions & { readonly harmless?: readonly string[] }): Setting<null> =>
    declare('STRING', { ...options, default: null, unsupported: true }, (text) => {
      const { harmless = [] } = options;
      if (text === '' || harmless.some((value) => value.toLowerCase() === text.toLowerCase())) return null;
      const remedy = harmless.length > 0 ? `Remove it, or set it to ${harmless.join(' or ')}` : 'Remove it';
      throw invalid(`Penstock does not implement this setting, and will not ignore it. ${remedy}`);
    }),
};
