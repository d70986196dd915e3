import { setting } from 'penstock/api';
import { inGroup, patternList } from './parsers.js';

const types = inGroup('Types');

export const typeSettings = {
  'decimal.handling.mode': setting.choice(
    ['precise', 'double', 'string'],
    types('How numeric and money are sent.', { default: 'precise' }),
  ),
  'time.precision.mode': setting.choice(
    ['adaptive', 'adaptive_time_microseconds', 'connect', 'isostring', 'microseconds', 'nanoseconds', 'structured'],
    types('How date, time and timestamp are sent.', { default: 'adaptive' }),
  ),
  'interval.handling.mode': setting.choice(
    ['numeric', 'string'],
    types('Send intervals as microseconds or as ISO 8601 text.', { default: 'numeric' }),
  ),
  'binary.handling.mode': setting.choice(
    ['bytes', 'base64', 'base64-url-safe', 'hex'],
    types('How bytea and the content of logical messages are sent.', { default: 'bytes' }),
  ),
  'hstore.handling.mode': setting.choice(
    ['json', 'map'],
    types('Send hstore as JSON text or as a map.', { default: 'json' }),
  ),
  'money.fraction.digits': setting.short(
    types("The scale of money values. When unset it is 2, or more if the server's currency has more digits.", {
      default: null,
      min: 0,
    }),
  ),
  'include.unknown.datatypes': setting.boolean(
    types(
      "When unset, a type with no mapping is sent as a string, and every array is sent and may hold NULL. Either value gives Debezium's schemas: false omits such a column, and true sends the bytes of its text.",
      { default: null },
    ),
  ),
  'event.converting.failure.handling.mode': setting.choice(
    ['fail', 'warn'],
    types(
      "With fail, a value is sent exactly or fails the task. With warn, which is Debezium's default, it may be sent as Debezium sends it: null, rounded or shortened.",
      { default: 'fail' },
    ),
  ),
  'column.propagate.source.type': patternList(
    'Regexes of the schema.table.column names whose schemas name their Postgres type.',
    'Types',
  ),
  'datatype.propagate.source.type': patternList(
    "Regexes of the schema.table.type names whose columns' schemas name their Postgres type.",
    'Types',
  ),
};
