// Where Penstock means to answer otherwise than Java. docs/transforms.md explains each.

const ROUTER_EXTRAS = ['key.field.name', 'schema.name.adjustment.mode'];

/** Settings that Debezium reads, or once read, without listing them. */
export const EXTRA_SETTINGS = {
  ExtractNewRecordState: ['replace.null.with.default', 'delete.handling.mode', 'drop.tombstones'],
  EventRouter: ['field.name.adjustment.mode'],
  ByLogicalTableRouter: ROUTER_EXTRAS,
  ToLogicalTopicRouter: ROUTER_EXTRAS,
};

/** Penstock refuses with this message, where Java answers. */
const REFUSALS = [/cannot match as Java does|may capture other text/, /the time is out of range/];

/** Java fails in this plugin with this message, where Penstock answers. */
const RESCUES = [
  // Its JsonConverter cannot write a struct's default.
  [/Flatten|ValueToKey/, /Mismatching schema|Struct schemas do not match/],
  // It checks the schema of a null.
  [/BooleanConverter/, /Invalid schema type/],
  // The header `null`, and dropping fields from a delete that became a tombstone.
  [/SimpleHeaderConverter|ExtractNewRecordState/, /NullPointerException/],
];

export function isDeliberate(question, actual, expected) {
  if (expected?.error)
    return RESCUES.some(([plugin, error]) => plugin.test(question.plugin) && error.test(expected.error));
  if (!actual?.error) return false;
  // Java checks a replacement only when a topic matches, and Penstock when the transform is configured.
  if (/has no group/.test(actual.error) && expected?.[0] === question.topic) return true;
  return REFUSALS.some((refusal) => refusal.test(actual.error));
}
