import {
  type Config,
  ConfigError,
  type ConfigProblem,
  type Declarations,
  invalidValue,
  messageOf,
  Settings,
  type SettingsDefinition,
  type ValuesOf,
} from '../api/index.js';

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
      throw new ConfigError([invalidValue(prefix + this.key, config[this.key] ?? '', messageOf(error))]);
    }
  }
}
