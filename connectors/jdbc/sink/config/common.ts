import { setting } from 'penstock/api';
import { commonError } from '#src/support/error-codes.js';
import { TimeZone } from '../../common/time-zone.js';
import { inGroup } from '../../db/endpoint.js';

export const database = inGroup('Database');
export const writes = inGroup('Writes');
export const tables = inGroup('Tables');
export const values = inGroup('Values');
export const inert = inGroup('No effect');

export const zoneSetting = (aliases: readonly string[]) =>
  setting
    .string(values('The zone of timestamp columns that have none.', { default: 'UTC', aliases }))
    .map((name) => new TimeZone(name));

export const retriesSetting = setting.int(
  database('Retries in a row during an outage before the task fails. Unset is for ever.', { default: null, min: 0 }),
);

export const placeholderSetting = setting
  .string(
    values("The source's stand-in for an unchanged large value. Such a column is left as it is.", {
      default: '__debezium_unavailable_value',
    }),
  )
  .map((text) => {
    if (/^hex:([\da-fA-F]{2})+$/.test(text)) return Buffer.from(text.slice(4), 'hex');
    if (text === '' || text.startsWith('hex:'))
      throw commonError('INVALID_SETTING', 'Give text, or hex: and pairs of hex digits');
    return Buffer.from(text);
  });
