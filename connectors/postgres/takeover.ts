import type { ChangedDefault, Config, SourceOffset } from 'penstock/api';
import { changedDefaults } from './config/changed-defaults.js';
import { ignoredOldKeys, oldSpellingRisks, settings } from './config/settings.js';
import { isOrderKey } from './config/snapshot-settings.js';
import { BACKFILL_MEMBER, isPosition, readOffset } from './position/stored-offset.js';
import { signalRisks } from './signals/signal-state.js';

/** What would change if Penstock took over this config from the Debezium that runs it. */
export function takeoverRisks(config: Config): (string | ChangedDefault)[] {
  // Only Debezium 1 runs without topic.prefix, and it honours the old keys.
  const ignored = [
    ...('topic.prefix' in config ? ignoredOldKeys(config) : []),
    ...Object.keys(config).filter(isOrderKey),
  ];
  const risks = ignored.map((key) => `Debezium ignores ${key}, which would begin to take effect.`);
  if (!('plugin.name' in config)) {
    risks.push(
      "With no plugin.name the slot is decoderbufs', which Penstock cannot read. Set plugin.name=pgoutput, with a new slot.name.",
    );
  }
  return [...risks, ...changedDefaults(config, 'takeover')];
}

/** What would change if Debezium took over this config and these offsets. */
export function handBackRisks(config: Config, offsets: readonly SourceOffset[]): (string | ChangedDefault)[] {
  const { 'topic.prefix': prefix, 'publication.name': publication } = settings.read(config);
  const offset = offsets.find((each) => isPosition(each, prefix))?.offset;
  const stored = offset ? readOffset(offset, publication) : null;
  const risks = oldSpellingRisks(config);
  const ignored = Object.keys(config).filter(isOrderKey);
  if (ignored.length > 0)
    risks.push(`Debezium ignores ${ignored.join(', ')}, so a snapshot that it takes is unsorted.`);
  if (stored?.snapshot === 'unfinished') {
    risks.push(
      'The snapshot is unfinished. Debezium would start it again from the first table, and send no delete for rows ' +
        'that were sent and have since been deleted. Let it finish first.',
    );
  } else if (offset && BACKFILL_MEMBER.name in offset) {
    risks.push(
      'The snapshot of a new or changed table is unfinished, and Debezium would not go on with it. Let it finish first.',
    );
  } else if (stored && stored.rereadUntil !== null) {
    risks.push(
      'The stream is still catching up with a resumed snapshot, and Debezium would send placeholders for large values ' +
        'that consumers never got. Let it catch up first.',
    );
  }
  return [...risks, ...signalRisks(offset ?? null), ...changedDefaults(config, 'handBack')];
}
