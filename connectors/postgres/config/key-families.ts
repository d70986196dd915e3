import type { Config, KeyFamily } from 'penstock/api';
import { ORDER_COLUMNS } from '#src/support/order-columns.js';
import { redactRule } from '../types/column-rules.js';
import { reselectFamilies } from './reselect-settings.js';
import { OVERRIDES } from './snapshot-settings.js';

export function keyFamilies(config: Config): KeyFamily[] {
  return [
    ...['column.mask.', 'column.truncate.'].map((prefix) => ({ prefix, redact: redactRule })),
    ...[ORDER_COLUMNS, `debezium.${ORDER_COLUMNS}`, OVERRIDES, 'signal.consumer', 'post.processors'].map((key) => ({
      prefix: `${key}.`,
    })),
    ...reselectFamilies(config),
  ];
}
