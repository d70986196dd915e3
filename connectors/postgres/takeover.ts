// What changes when a connector moves between Debezium and Penstock, for `penstock check`. Above all, Penstock's
// defaults differ where Debezium's lose, invent or leak data.
import type { ChangedDefault, Config, ConfigProblem, SourceOffset } from 'penstock/api';
import { ignoredOldKeys, modernize, oldSpellingRisks, RENAMED_KEYS, settings } from './config/settings.js';
import { isOrderKey } from './config/snapshot-settings.js';
import { BACKFILL_MEMBER, isPosition, readOffset } from './position/stored-offset.js';
import { signalRisks } from './signals/signal-state.js';

/** What the move changes, and the value of the key that prevents it, if one does. */
type Change = readonly [message: string, value?: string];

interface Difference {
  /** Null where no key chooses between the two behaviours. */
  readonly key: string | null;
  readonly takeover: Change;
  readonly handBack: Change;
}

const DIFFERENCES: readonly Difference[] = [
  {
    key: 'skipped.operations',
    takeover: [
      'Truncates are sent, and a table whose rows change without events (a dropped partition, a rewrite, a column ' +
        'added with a default) is sent again.',
      't',
    ],
    handBack: [
      'Debezium drops truncates. Even with this key it does not send a table again whose rows change without events.',
      'none',
    ],
  },
  {
    key: 'include.unknown.datatypes',
    takeover: ['Columns of types that Debezium leaves out, such as composites, are sent as text.', 'false'],
    handBack: [
      'Debezium leaves out columns of types that it does not know. With this key it sends them, but as bytes.',
      'true',
    ],
  },
  {
    key: 'event.converting.failure.handling.mode',
    takeover: [
      'A value that cannot be converted, such as NaN in a numeric, fails the task instead of being null.',
      'warn',
    ],
    handBack: ['Debezium sends null for a value that it cannot convert.', 'fail'],
  },
  {
    key: 'publication.autocreate.mode',
    takeover: ['A new publication has only the captured tables. One that exists stays.', 'all_tables'],
    handBack: [
      'Debezium adds no table to a publication that exists, and makes a new one for all tables. Set this to ' +
        'filtered, unless the publication is FOR ALL TABLES.',
    ],
  },
  {
    key: 'publish.via.partition.root',
    takeover: [
      "A new connector sends a partitioned table under its root's name. One that already runs keeps its topics.",
      'false',
    ],
    handBack: [
      'Debezium sends partitions under their own names. Leave this unset if the connector does so now. Otherwise also ' +
        'run ALTER PUBLICATION … SET (publish_via_partition_root = true), which Debezium does only for a new one.',
      'true',
    ],
  },
  {
    key: 'unavailable.value.placeholder',
    takeover: [
      'A large value that an update left alone is read from the table, instead of being sent as a placeholder.',
      '__debezium_unavailable_value',
    ],
    handBack: [
      'Debezium sends a placeholder for a large value that an update left alone, unless the table has REPLICA ' +
        'IDENTITY FULL or post.processors has a ReselectColumnsPostProcessor.',
    ],
  },
  {
    key: null,
    takeover: [
      'A table that is added to the filters gets a snapshot, unless snapshot.include.collection.list leaves it out.',
    ],
    handBack: ['Debezium takes no snapshot of a table that is added to the filters, unless it is sent a signal.'],
  },
];

const HIDDEN_COLUMNS: Difference = {
  key: null,
  takeover: ['Masked and excluded columns stay out of record keys. No key turns that off.'],
  handBack: ["Debezium sends a masked or excluded column in clear if it is part of the record's key."],
};

function hidesColumns(config: Config): boolean {
  return Object.entries(modernize(config).config).some(
    ([key, value]) => /^column\.(mask\.|(in|ex)clude\.list$)/.test(key) && value.trim() !== '',
  );
}

function changedDefaults(config: Config, direction: 'takeover' | 'handBack'): ChangedDefault[] {
  return [...DIFFERENCES, ...(hidesColumns(config) ? [HIDDEN_COLUMNS] : [])]
    .filter(({ key }) => key === null || !(key in config))
    .map(({ key, [direction]: [message, value = null] }) => ({ key, value, message }));
}

/** Only Debezium 1 runs without topic.prefix, and it honours the old keys. */
export function ignoredSpellings(config: Config): ConfigProblem[] {
  return ('topic.prefix' in config ? ignoredOldKeys(config) : []).map((key) => ({
    key,
    message: `Debezium ignores ${key}, and Penstock applies it. Rename it to ${RENAMED_KEYS.get(key)}, or remove it.`,
  }));
}

/** What would change if Penstock took over this config from the Debezium that runs it. */
export function takeoverRisks(config: Config): (string | ChangedDefault)[] {
  const ignored = [...ignoredSpellings(config).map(({ key }) => key), ...Object.keys(config).filter(isOrderKey)];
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
