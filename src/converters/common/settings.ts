import {
  type Config,
  type Declarations,
  Settings,
  type SettingsDefinition,
  setting,
  type ValuesOf,
} from '../../api/index.js';

const converterType = setting.choice(['key', 'value', 'header'], {
  importance: 'LOW',
  doc: 'What the converter is used for. The worker sets it.',
});

/**
 * Java's definitions list `converter.type` first. No converter here reads that key, so it is declared but not required.
 */
export class ConverterSettings<D extends Declarations> implements SettingsDefinition {
  readonly declarations: Declarations;
  private readonly own: Settings<D>;

  constructor(declarations: D) {
    this.declarations = { 'converter.type': converterType, ...declarations };
    this.own = new Settings(declarations);
  }

  check(config: Config, prefix?: string) {
    return this.own.check(config, prefix);
  }

  read(config: Config): ValuesOf<D> {
    return this.own.read(config);
  }
}
