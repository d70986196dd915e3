import { setting } from 'penstock/api';
import { inGroup, parseIdentityRules, parseStreamParameters } from './parsers.js';
import { signalSettings } from './signal-settings.js';

const events = inGroup('Events');
const replication = inGroup('Replication');

export const streamSettings = {
  'provide.transaction.metadata': setting.boolean(
    events('Send a record at the start and the end of each transaction, and number its events.', { default: false }),
  ),
  'topic.transaction': setting.string(
    events('Follows topic.prefix in the name of the topic for those records.', { default: 'transaction' }),
  ),
  'xmin.fetch.interval.ms': setting.long(
    events("Time between readings of the slot's catalog_xmin for source.xmin; 0 leaves it null.", {
      default: 0,
      min: 0,
    }),
  ),
  'post.processors': setting.list(
    events('Names of reselect post-processors, each set up under post.processors.<name>.', { default: '' }),
  ),
  'replica.identity.autoset.values': setting
    .string(
      replication('Replica identities to set at each start, as tableRegex:FULL, :DEFAULT, :NOTHING or :INDEX name.', {
        default: '',
      }),
    )
    .map(parseIdentityRules),
  'slot.stream.params': setting
    .string(replication('Options for pgoutput: origin=none or origin=any, from Postgres 16.', { default: '' }))
    .map(parseStreamParameters),
  ...signalSettings,
};
