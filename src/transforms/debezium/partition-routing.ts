import {
  type Logger,
  type Schema,
  Struct,
  type StructSchema,
  setting,
  type TransformationPlugin,
  type Value,
} from '../../api/index.js';
import { names, nonEmptyList } from '../checks.js';
import { type FieldAt, findField, requireField } from '../fields.js';
import { demand, JointSettings } from '../joint-settings.js';
import { memoize } from '../memoize.js';
import { envelopeOf } from './envelope.js';
import { javaHash, murmurHash } from './hashes.js';

const FIELDS = 'partition.payload.fields';
const LARGEST_INT = 0x7fffffff;
const group = 'partitions';

const settings = new JointSettings(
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
    paths: demand(values, FIELDS),
    count: demand(values, 'partition.topic.num'),
    hash: values['partition.hash.function'] === 'murmur' ? murmurHash : javaHash,
  }),
);

interface Route {
  readonly parents: readonly FieldAt[];
  readonly leaf: FieldAt;
}

/** One transform may serve tables with different columns, so a path that leads nowhere is skipped. */
function findRoutes(envelope: StructSchema, paths: readonly string[], change: 'before' | 'after'): Route[] {
  return paths.flatMap((path) => {
    const steps = path.split('.').map((step) => step.trim());
    const parents: FieldAt[] = [];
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
  const routes = findRoutes(envelope, paths, 'after');
  if (routes.length === 0) log.warn(`${envelope.name} has none of ${FIELDS}, so its records keep their partition.`);
  return {
    op: requireField(envelope, 'op', 'PartitionRouting'),
    routes,
    deleteRoutes: findRoutes(envelope, paths, 'before'),
  };
}

function follow({ parents, leaf }: Route, envelope: Struct): Value {
  let struct = envelope;
  for (const parent of parents) {
    const inner = parent.raw(struct);
    if (!(inner instanceof Struct)) return null;
    struct = inner;
  }
  // A null is hashed as its default, so that a row has the partition that Debezium gives it.
  return leaf.read(struct, true);
}

export const partitionRouting: TransformationPlugin = {
  settings,
  create(config, { log }) {
    const { paths, count, hash } = settings.read(config);
    const layoutFor = memoize((envelope: StructSchema) => layoutOf(envelope, paths, log));
    return (record) => {
      const envelope = envelopeOf(record);
      if (envelope === null) return record;
      const layout = layoutFor(envelope.schema);
      const op = layout.op.raw(envelope);
      if (op === 't' || op === 'm') return record;
      let sum: number | null = null;
      for (const route of op === 'd' ? layout.deleteRoutes : layout.routes) {
        const value = follow(route, envelope);
        if (value !== null) sum = ((sum ?? 0) + hash(route.leaf.schema, value)) | 0;
      }
      return sum === null ? record : { ...record, partition: ((sum & LARGEST_INT) % LARGEST_INT) % count };
    };
  },
};
