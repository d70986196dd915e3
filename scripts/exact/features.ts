import { Random } from '../faults/random.js';

/** The percentage of seeds that have each feature. Those that provoke a refusal are rare. */
const SHARES = {
  'unmapped-types': 60,
  'large-values': 50,
  defaults: 60,
  'odd-keys': 45,
  keyless: 50,
  identities: 55,
  partitions: 50,
  inheritance: 25,
  generated: 35,
  'odd-names': 40,
  masks: 35,
  'table-list': 50,
  publication: 15,
  bystander: 80,
  owner: 30,
  truncates: 50,
  'column-ddl': 60,
  'table-ddl': 50,
  'partition-ddl': 70,
  'key-ddl': 30,
  'enum-ddl': 30,
  'list-changes': 50,
  unpublish: 10,
  compaction: 15,
  'exactly-once': 40,
  stops: 75,
  kills: 60,
  'row-security': 3,
  unlogged: 3,
  nan: 4,
  'hidden-keys': 5,
  'generated-identity': 4,
  // These act only on the way through the sink.
  dumped: 35,
  'foreign-keys': 40,
  'plain-role': 30,
  'several-tasks': 50,
  'small-batches': 40,
  backlog: 35,
  'sink-stops': 30,
  'sink-kills': 35,
  freezes: 20,
} as const;

export type Feature = keyof typeof SHARES;

export const FEATURES = Object.keys(SHARES) as Feature[];

export interface FeatureChoice {
  /** Replaces the seed's own choice. */
  readonly only?: readonly Feature[];
  readonly without?: readonly Feature[];
}

export function featuresOf(seed: number, { only, without = [] }: FeatureChoice): ReadonlySet<Feature> {
  const random = new Random(`${seed}/features`);
  const chosen = only ?? FEATURES.filter((feature) => random.percent(SHARES[feature]));
  return new Set(chosen.filter((feature) => !without.includes(feature)));
}
