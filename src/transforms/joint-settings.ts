import {
  type Config,
  ConfigError,
  type ConfigProblem,
  ConnectError,
  type Declarations,
  invalidValue,
  messageOf,
  Settings,
  type SettingsDefinition,
  type ValuesOf,
} from '../api/index.js';

/** Blames a setting other than the usual one. */
class SettingError extends ConnectError {
  constructor(
    readonly key: string,
    reason: string,
  ) {
    super(reason);
  }
}

/** For use in `combine`: a failure of `parse` is a problem of this key. */
export function blaming<T>(key: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw new SettingError(key, messageOf(error));
  }
}

/** For use in `combine`, where Java's definition calls a setting optional and the plugin then demands it. */
export function demand<Values, Key extends keyof Values & string>(values: Values, key: Key): NonNullable<Values[Key]> {
  const value = values[key];
  if (value === null || value === undefined || value === '') throw new SettingError(key, 'A value is required');
  return value;
}

/** Settings of which one, `key`, can only be parsed together with the others. `combine` throws with the reason. */
export class JointSettings<D extends Declarations, Combined> implements SettingsDefinition {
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
