// What changes when a sink moves between a JVM worker and Penstock, for `penstock check`.
import type { ChangedDefault, Config } from 'penstock/api';
import type { SinkVendor } from './config/options.js';

/** A key, the value that keeps the JVM's behaviour, and what Penstock does while the key is unset. */
const DEFAULTS: readonly (readonly [key: string, value: string, message: string])[] = [
  ['insert.mode', 'insert', 'Change events are upserted by their key, and not appended.'],
  ['delete.enabled', 'false', 'Deletes and tombstones delete their rows, wherever the key finds them.'],
  ['truncate.enabled', 'false', 'A truncate empties its table, wherever deletes are applied.'],
  ['triggers.enabled', 'true', "The destination's triggers and foreign keys do not act on change events."],
  [
    'offsets.table.name',
    'none',
    'Offsets are stored in a table of the destination, which the role must be able to create.',
  ],
];

const evolves = (config: Config, vendor: SinkVendor): boolean =>
  (vendor === 'debezium' ? config['schema.evolution'] : config['auto.evolve'])?.trim().toLowerCase() ===
  (vendor === 'debezium' ? 'basic' : 'true');

export function takeoverRisks(config: Config, vendor: SinkVendor): ChangedDefault[] {
  const unset = DEFAULTS.filter(([key]) => config[key] === undefined).map(([key, value, message]) => ({
    key,
    value,
    message,
  }));
  const always = [
    'A value that its column would cut, round or pad is refused.',
    ...(evolves(config, vendor)
      ? ['Columns are also widened, and follow the renames, new types and drops of change events.']
      : []),
  ];
  return [...unset, ...always.map((message) => ({ key: null, value: null, message }))];
}

export function handBackRisks(config: Config, vendor: SinkVendor): ChangedDefault[] {
  const keyMode = vendor === 'debezium' ? 'primary.key.mode' : 'pk.mode';
  const changes: ChangedDefault[] = [
    { key: 'insert.mode', value: 'upsert', message: "The JVM's sink appends change events." },
    { key: keyMode, value: 'record_key', message: "The JVM's sink uses no key." },
    { key: 'delete.enabled', value: 'true', message: "The JVM's sink applies no deletes." },
    {
      key: 'truncate.enabled',
      value: null,
      message: "The JVM's sink skips truncates, or applies them in no order among partitions.",
    },
    {
      key: null,
      value: null,
      message:
        "The JVM's sink writes at least once, fires triggers, checks foreign keys, and cannot copy a table with no key.",
    },
  ];
  return changes.filter(({ key }) => key === null || config[key] === undefined);
}
