import {
  type Logger,
  type Schema,
  Struct,
  type StructSchema,
  setting,
  type TransformationPlugin,
  type Value,
} from '../../api/index.js';
import { envelopeOf, findField, type ResolvedField, requireField } from '../shared/fields.js';
import { memoize } from '../shared/memoize.js';
import { DependentSettings, names, nonEmptyList, requireSetting, transformPlugin } from '../shared/settings.js';
import { javaHash, murmurHash } from './hashes.js';

const FIELDS = 'partition.payload.fields';
const MAX_INT = 0x7fffffff;
const group = 'partitions';

const settings = new DependentSettings(
  {
    [FIELDS]: setting
      .list({
        group,
        default: null,
        importance: 'HIGH',
        doc: 'Dotted paths in the envelope whose values are hashed. `change` is `before` for a delete, and otherwise `after`. Required.',
      })
      .map((paths) => {
        names(nonEmptyList(paths));
        return paths;
      }),
    'partition.topic.num': setting.int({
      group,
      default: null,
      min: 1,
      importance: 'HIGH',
      doc: 'How many partitions to spread the records over. Required.',
    }),
    'partition.hash.function': setting.choice(['java', 'murmur'], {
      group,
      default: 'java',
      importance: 'LOW',
      doc: "Java's `hashCode`, or Debezium's MurmurHash3, which spreads similar values better.",
    }),
  },
  FIELDS,
  (values) => ({
    paths: requireSetting(values, FIELDS),
    count: requireSetting(values, 'partition.topic.num'),
    hash: values['partition.hash.function'] === 'murmur' ? murmurHash : javaHash,
  }),
);

interface HashedField {
  readonly parents: readonly ResolvedField[];
  readonly leaf: ResolvedField;
}

/** One transform may serve tables with different columns, so a path that leads nowhere is skipped. */
function findHashedFields(envelope: StructSchema, paths: readonly string[], change: 'before' | 'after'): HashedField[] {
  return paths.flatMap((path) => {
    const steps = path.split('.').map((step) => step.trim());
    const parents: ResolvedField[] = [];
    let schema: Schema = envelope;
    for (const step of steps.slice(0, -1)) {
      const parent = findField(schema, step === 'change' ? change : step);
      if (!parent) return [];
      parents.push(parent);
      schema = parent.schema;
    }
    const leaf = findField(schema, steps.at(-1) ?? '');
    return leaf ? [{ parents, leaf }] : [];
  });
}

function layoutOf(envelope: StructSchema, paths: readonly string[], log: Logger) {
  const fields = findHashedFields(envelope, paths, 'after');
  if (fields.length === 0) log.warn(`${envelope.name} has none of ${FIELDS}, so its records keep their partition.`);
  return {
    op: requireField(envelope, 'op', 'PartitionRouting'),
    fields,
    deleteFields: findHashedFields(envelope, paths, 'before'),
  };
}

function follow({ parents, leaf }: HashedField, envelope: Struct): Value {
  let struct = envelope;
  for (const parent of parents) {
    const inner = parent.raw(struct);
    if (!(inner instanceof Struct)) return null;
    struct = inner;
  }
  // A null is hashed as its default, so that a row has the partition that Debezium gives it.
  return leaf.read(struct, true);
}

export const partitionRouting: TransformationPlugin = transformPlugin(settings, ({ paths, count, hash }, log) => {
  const layoutFor = memoize((envelope: StructSchema) => layoutOf(envelope, paths, log));
  return (record) => {
    const envelope = envelopeOf(record);
    if (envelope === null) return record;
    const layout = layoutFor(envelope.schema);
    const op = layout.op.raw(envelope);
    if (op === 't' || op === 'm') return record;
    let sum: number | null = null;
    for (const field of op === 'd' ? layout.deleteFields : layout.fields) {
      const value = follow(field, envelope);
      if (value !== null) sum = ((sum ?? 0) + hash(field.leaf.schema, value)) | 0;
    }
    return sum === null ? record : { ...record, partition: ((sum & MAX_INT) % MAX_INT) % count };
  };
});
