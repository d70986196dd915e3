import {
  type Config,
  ConfigError,
  type ConfigProblem,
  ConnectError,
  type Declarations,
  type Logger,
  messageOf,
  Settings,
  type SettingsDefinition,
  setting,
  type Transformation,
  type TransformationPlugin,
  type ValuesOf,
} from '../../api/index.js';
import { invalidValue } from '../../api/settings.js';
import { commonError } from '../../support/error-codes.js';

export const replaceNullWithDefault = setting.boolean({
  default: false,
  importance: 'MEDIUM',
  doc: "Reads a null in an optional field as the field's default, as the JVM does by default.",
});

export function nonEmpty(text: string): string {
  if (text === '') throw commonError.INVALID_SETTING('String must be non-empty');
  return text;
}

/** A list of names, in which a repeated one counts once. */
export function names(items: readonly string[]): string[] {
  if (items.includes('')) throw commonError.INVALID_SETTING('The list has an empty name. Remove the stray comma');
  return [...new Set(items)];
}

export function nonEmptyNames(items: readonly string[]): string[] {
  return names(nonEmptyList(items));
}

export function nonEmptyList(items: readonly string[]): readonly string[] {
  if (items.length === 0) throw commonError.INVALID_SETTING('The list must not be empty');
  return items;
}

/** Control characters count as blank, as in Java's `trim`. */
export function isBlank(text: string): boolean {
  return /^[\0- ]*$/.test(text);
}

/** Says which setting is wrong, where that is not the one that `DependentSettings` was given. */
class SettingError extends ConnectError {
  constructor(
    readonly key: string,
    reason: string,
  ) {
    super(reason, commonError.codes.INVALID_SETTING);
  }
}

/** For use in `combine`: a failure of `parse` is a problem of this key. */
export function parseSetting<T>(key: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw new SettingError(key, messageOf(error));
  }
}

/** For use in `combine`, where Java's definition calls a setting optional although the plugin needs it. */
export function requireSetting<Values, Key extends keyof Values & string>(
  values: Values,
  key: Key,
): NonNullable<Values[Key]> {
  const value = values[key];
  if (value === null || value === undefined || value === '') throw new SettingError(key, 'A value is required');
  return value;
}

/** Settings that depend on each other. `combine` reads them together, and what it throws is a problem of `key`. */
export class DependentSettings<D extends Declarations, Combined> implements SettingsDefinition {
  private readonly single: Settings<D>;

  constructor(
    readonly declarations: D,
    private readonly key: keyof D & string,
    private readonly combine: (values: ValuesOf<D>) => Combined,
  ) {
    this.single = new Settings(declarations);
  }

  check(config: Config, prefix = ''): ConfigProblem[] {
    try {
      this.read(config, prefix);
      return [];
    } catch (error) {
      if (error instanceof ConfigError) return [...error.problems];
      throw error;
    }
  }

  read(config: Config, prefix = ''): Combined {
    const values = this.single.read(config, prefix);
    try {
      return this.combine(values);
    } catch (error) {
      const key = error instanceof SettingError ? error.key : this.key;
      throw new ConfigError([invalidValue(prefix + key, config[key] ?? 'null', messageOf(error))]);
    }
  }
}

/** A plugin whose transform is made from the values of its settings, not from the config's text. */
export function transformPlugin<Values>(
  settings: SettingsDefinition & { read(config: Config): Values },
  create: (values: Values, log: Logger) => Transformation,
): TransformationPlugin {
  return { settings, create: (config, context) => create(settings.read(config), context.log) };
}
