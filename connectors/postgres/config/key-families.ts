import type { Config, KeyFamily } from 'penstock/api';
import { ORDER_COLUMNS } from '../../shared/order-columns.js';
import { reselectFamilies } from './reselect-settings.js';
import { OVERRIDES } from './snapshot-settings.js';

/** A hash mask has its salt in the key, and a typo may be in the very word that marks it. So only a length is shown. */
const onlyLength = (rest: string): string => (/^[a-z]+[._-]\d+[._-]chars?$/i.test(rest) ? rest : '[hidden]');

export function keyFamilies(config: Config): KeyFamily[] {
  return [
    ...['column.mask.', 'column.truncate.'].map((prefix) => ({ prefix, redact: onlyLength })),
    ...[ORDER_COLUMNS, `debezium.${ORDER_COLUMNS}`, OVERRIDES, 'signal.consumer', 'post.processors'].map((key) => ({
      prefix: `${key}.`,
    })),
    ...reselectFamilies(config),
  ];
}
