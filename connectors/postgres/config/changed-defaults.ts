// Where Debezium's defaults lose, invent or leak data, Penstock's differ. This says how, for `penstock check`.
import type { ChangedDefault, Config } from 'penstock/api';
import { modernize } from './settings.js';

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

export function changedDefaults(config: Config, direction: 'takeover' | 'handBack'): ChangedDefault[] {
  return [...DIFFERENCES, ...(hidesColumns(config) ? [HIDDEN_COLUMNS] : [])]
    .filter(({ key }) => key === null || !(key in config))
    .map(({ key, [direction]: [message, value = null] }) => ({ key, value, message }));
}
