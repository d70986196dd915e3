// What changes when a sink moves between a JVM worker and Penstock, for `penstock check`.
import type { ChangedDefault, Config } from 'penstock/api';
import type { SinkVendor } from './config/options.js';

const change = (key: string | null, value: string | null, message: string): ChangedDefault => ({ key, value, message });
const keyModeKey = (vendor: SinkVendor): string => (vendor === 'debezium' ? 'primary.key.mode' : 'pk.mode');
const textOf = (config: Config, key: string): string | undefined => config[key]?.trim().toLowerCase();

const whereUnset = (config: Config, changes: readonly ChangedDefault[]): ChangedDefault[] =>
  changes.filter(({ key }) => key === null || config[key] === undefined);

/** False for a config that only appends, which change events do not turn into a copy. */
function mayKeepCopy(config: Config, vendor: SinkVendor): boolean {
  const keyMode = textOf(config, keyModeKey(vendor));
  return keyMode?.startsWith('record_') ?? !/^(insert|multi)$/.test(textOf(config, 'insert.mode') ?? '');
}

export function takeoverRisks(config: Config, vendor: SinkVendor): ChangedDefault[] {
  const ofCopy = [
    change('insert.mode', 'insert', 'Change events are upserted by their key, and not appended.'),
    change('delete.enabled', 'false', 'Deletes and tombstones delete their rows, wherever the key finds them.'),
    change('truncate.enabled', 'false', 'A truncate empties its table, wherever deletes are applied.'),
    change('triggers.enabled', 'true', "The destination's triggers and foreign keys do not act on change events."),
  ];
  const evolves = textOf(config, 'schema.evolution') === 'basic' || textOf(config, 'auto.evolve') === 'true';
  const evolution = 'Columns are also widened, and follow the renames, new types and drops of change events.';
  return whereUnset(config, [
    ...(mayKeepCopy(config, vendor) ? ofCopy : []),
    change('offsets.table.name', 'none', 'Offsets are stored in a table that the role must be able to create.'),
    change(null, null, 'A value that its column would cut, round or pad is refused.'),
    ...(evolves ? [change(null, null, evolution)] : []),
  ]);
}

/** A config that sets no key mode may be for change events or for plain rows, so no line is right for both. */
export function handBackRisks(config: Config, vendor: SinkVendor): ChangedDefault[] {
  const keyMode = keyModeKey(vendor);
  const ofCopy = [
    change('insert.mode', null, "The JVM's sink appends change events. To keep a copy, set this to upsert."),
    change(keyMode, null, "The JVM's sink uses no key. To keep a copy, set this to record_key."),
    change('delete.enabled', config[keyMode] === undefined ? null : 'true', "The JVM's sink applies no deletes."),
    change('truncate.enabled', null, "The JVM's sink skips truncates, or applies them in no order among partitions."),
    change(null, null, "The JVM's sink fires triggers, checks foreign keys, and cannot copy a table with no key."),
  ];
  return whereUnset(config, [
    ...(mayKeepCopy(config, vendor) ? ofCopy : []),
    change(null, null, "The JVM's sink writes some records twice after a crash."),
  ]);
}
