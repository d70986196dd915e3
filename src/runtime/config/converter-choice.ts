import { type Config, withPrefix } from '../../api/index.js';

export const CONVERTER_ROLES = ['key', 'value', 'header'] as const;

export type ConverterRole = (typeof CONVERTER_ROLES)[number];

export interface ConverterChoice {
  readonly key: `${ConverterRole}.converter`;
  readonly kind: 'converter' | 'header_converter';
  readonly className: string;
  readonly config: Config;
}

/** The converter that a worker's or a connector's config names, with its settings from that same config. */
export function converterIn(config: Config, role: ConverterRole, fallbackClass = ''): ConverterChoice {
  const key = `${role}.converter` as const;
  return {
    key,
    kind: role === 'header' ? 'header_converter' : 'converter',
    className: config[key]?.trim() || fallbackClass,
    config: { ...withPrefix(config, `${key}.`), 'converter.type': role },
  };
}
