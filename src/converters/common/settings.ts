import { type Declarations, Settings, type SettingsDefinition, setting } from '../../api/index.js';

const converterType = setting.choice(['key', 'value', 'header'], {
  importance: 'LOW',
  doc: 'What the converter is used for. The worker sets it.',
});

/**
 * Java's definitions list `converter.type` first. No converter here reads that key, so it is declared but not required.
 */
export function converterSettings<D extends Declarations>(own: D): SettingsDefinition & Pick<Settings<D>, 'read'> {
  const settings = new Settings(own);
  return {
    declarations: { 'converter.type': converterType, ...own },
    check: (config, prefix) => settings.check(config, prefix),
    read: (config) => settings.read(config),
  };
}
