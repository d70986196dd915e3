// Where Penstock means to answer otherwise than Java. docs/reference/transforms.md explains each.
import { isDeepStrictEqual } from 'node:util';
import { Struct } from 'penstock/api';

const ROUTER_EXTRAS = ['key.field.name', 'schema.name.adjustment.mode'];

/** Penstock's defaults, where Java's would replace a value or misread its unit. */
export const OTHER_DEFAULTS = { 'replace.null.with.default': 'false', 'unix.precision': null };

/** Settings that Debezium reads, or once read, without listing them, and those that ask for what Java always does. */
export const EXTRA_SETTINGS = {
  ExtractNewRecordState: [
    'replace.null.with.default',
    'delete.handling.mode',
    'drop.tombstones',
    'truncate.handling.mode',
  ],
  EventRouter: ['field.name.adjustment.mode', 'replace.null.with.default'],
  Flatten: ['replace.null.with.default'],
  SimpleHeaderConverter: ['replace.null.with.default'],
  ByLogicalTableRouter: ROUTER_EXTRAS,
  ToLogicalTopicRouter: ROUTER_EXTRAS,
};

/** Penstock refuses with this message, where Java answers. */
const REFUSALS = [
  /cannot match as Java does|may capture other text/,
  /the time is out of range|not a valid time in the format/,
  /outside the range of that type|neither true nor false/,
  /the field within it is required/,
  /which would be sent as it is/,
];

/** Java fails in this plugin with this message, where Penstock answers. */
const RESCUES = [
  // Its JsonConverter cannot write a struct's default.
  [/Flatten|ValueToKey/, /Mismatching schema|Struct schemas do not match/],
  // A required field inside a null struct is written as its default.
  [/ExtractField|ValueToKey/, /null value for field that is required|null used for required field/],
  // It checks the schema of a null.
  [/BooleanConverter/, /Invalid schema type/],
  // The header `null`, and dropping fields from a delete that became a tombstone.
  [/SimpleHeaderConverter|ExtractNewRecordState/, /NullPointerException/],
];

/** Whether the test holds for the question's key or value, or for anything within them. */
function holds(question, test) {
  const visit = (schema, value) => {
    if (test(schema, value)) return true;
    if (value instanceof Struct) return value.schema.fields.some((field, at) => visit(field.schema, value.at(at)));
    if (Array.isArray(value)) return value.some((item) => visit(schema?.items, item));
    return (
      value instanceof Map && [...value].some(([key, item]) => visit(schema?.keys, key) || visit(schema?.values, item))
    );
  };
  return visit(question.schema, question.value) || visit(question.keySchema, question.key);
}

const isEarlyDate = (schema, value) =>
  /\.(Date|Timestamp)$/.test(schema?.name) && [value, schema.defaultValue].some((each) => each < 0);
const isNullStructWithDefault = (schema, value) => value === null && schema?.defaultValue instanceof Struct;

/** Java cuts a count to milliseconds first, and rounds one before 1970 up. */
function isCutByJava({ config }, schema, value) {
  const isCount = !schema?.name && /micro|nano/.test(config['unix.precision']);
  const counts = [value, schema?.defaultValue].filter((each) => /bigint|number/.test(typeof each));
  const isEarly = counts.some((count) => count < 0);
  return isCount
    ? isEarly || (counts.length > 0 && config['target.type'] === 'unix')
    : isEarly && config['unix.precision'] === 'seconds';
}

/** Java takes the digits after a decimal point for a count of milliseconds, and skips the minutes of an offset. */
function isMisreadByJava(pattern, text) {
  return (/\.S/.test(pattern) && !/\.\d{3}(?!\d)/.test(text)) || (/[^X]X$/.test(pattern) && /[+-]\d\d:?30/.test(text));
}

/** Questions that both answer, and Java with another value than the true one. */
function isWrongInJava(question, actual) {
  const { ask, plugin = '', config = {}, pattern, value } = question;
  if (ask === 'formatDate') return /S{4}/.test(pattern);
  // Java rolls over a field that is out of range, and skips digits after the pattern.
  if (ask === 'parseDate') return actual === null || isMisreadByJava(pattern, value);
  if (/TimestampConverter/.test(plugin)) {
    // Java writes 20 ms as `.20`.
    if (config['target.type'] === 'string' && /\.S(?!S)/.test(config.format)) return true;
    return holds(question, (schema, part) =>
      typeof part === 'string' ? isMisreadByJava(config.format, part) : isCutByJava(question, schema, part),
    );
  }
  if (/Cast|SimpleHeaderConverter/.test(plugin)) return holds(question, isEarlyDate);
  const followsPath = /v2/i.test(config['field.syntax.version']) && config['replace.null.with.default'] === 'false';
  return followsPath && holds(question, isNullStructWithDefault);
}

export function isDeliberate(question, actual, expected) {
  if (expected?.error)
    return RESCUES.some(([plugin, error]) => plugin.test(question.plugin) && error.test(expected.error));
  if (!actual?.error) return !isDeepStrictEqual(actual, expected) && isWrongInJava(question, actual);
  // Java checks a replacement only when a topic matches, and Penstock when the transform is configured.
  if (/has no group/.test(actual.error) && expected?.[0] === question.topic) return true;
  return REFUSALS.some((refusal) => refusal.test(actual.error));
}
