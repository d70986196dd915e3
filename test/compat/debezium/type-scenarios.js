import {
  arrayTable,
  CORE,
  CORE_SETUP,
  columnOf,
  domainTable,
  FAR,
  inBothPhases,
  plainTable,
  requiredTable,
  without,
} from '../../postgres/fixtures/types.js';

/** Debezium gets these wrong, which type-differences.test.js shows. */
const SOUND = without(CORE, 'name');
const SOUND_IN_ARRAYS = without(CORE, 'bit', 'bit(9)', 'box', 'circle', 'line', 'lseg', 'path', 'polygon');
const REQUIRED_ELEMENTS = /mood|vec|isbn|pair|floatrange|multirange|lsn|query|jsonpath|regclass|xid|tid/;

export const allowsNullElements = (type) => !REQUIRED_ELEMENTS.test(type);

function withoutMidnight(samples) {
  return Object.fromEntries(
    Object.entries(samples).map(([type, texts]) => [
      type,
      texts.filter((text) => text !== '24:00' && text !== '23:59:59.999'),
    ]),
  );
}

/** Every type, plain, NOT NULL, in arrays and under domains, in the snapshot, in inserts and in a delete's `before`. */
export function everyType(config) {
  const mode = config['time.precision.mode'];
  const fit = mode === 'structured' ? withoutMidnight : (samples) => samples;
  const tables = [
    plainTable('plain', fit(SOUND)),
    requiredTable('required', SOUND),
    arrayTable('arrays', fit(SOUND_IN_ARRAYS), allowsNullElements),
    domainTable('domains', fit(SOUND)),
  ];
  // Debezium's task fails on a delete from a table with a NOT NULL timestamp in nanoseconds.
  if (mode === 'nanoseconds') return { config, ...inBothPhases(CORE_SETUP, tables) };
  return { config, ...inBothPhases(CORE_SETUP, [...tables, plainTable('far', FAR)], 'DELETE FROM required') };
}

/** The column of this type has one JSON value from Debezium and another from Penstock, in the rows that `id` matches. */
export function valueDiffers(why, type, id, debezium, penstock) {
  const literally = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const before = `"after":\\{"id":(?:${id}),(?:(?!"source":).)*?"${columnOf(type)}":`;
  return {
    why: `${type}: ${why}`,
    debezium: new RegExp(`(${before})${debezium.source ?? literally(debezium)}(?=[,}])`, 'g'),
    penstock: `$1${penstock}`,
  };
}
