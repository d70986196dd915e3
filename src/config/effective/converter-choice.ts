import { type Config, withPrefix } from '../../api/index.js';
import type { WorkerEnvironment } from './environment.js';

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

/** Settings are not merged: they all come from whichever config names the class. */
export function chosenConverter(worker: WorkerEnvironment, connector: Config, role: ConverterRole): ConverterChoice {
  const own = converterIn(connector, role);
  return own.className ? own : converterIn(worker.config, role, worker.settings[own.key]);
}
