import { Random } from '../faults/random.js';
import { randomDdl } from './ddl.js';
import { type Feature, type FeatureChoice, featuresOf } from './features.js';
import type { Config } from './lists.js';
import { Schema } from './schema.js';
import { BYSTANDER_WRITE, hasBystander, randomSetup } from './setup.js';
import { randomWrite, type Statement } from './writes.js';

/** `stop` stops the connector through the REST API, SIGSTOP freezes the worker, and the others end it. */
export type Interruption = 'stop' | 'SIGTERM' | 'SIGKILL' | 'SIGSTOP';

/**
 * `start` brings the sink back from any interruption, in another worker if its own is frozen. After
 * `check columns`, a column that only the copy has counts as a difference.
 */
export type SinkAction = Interruption | 'start' | 'thaw' | 'check columns';

export type Step =
  | { readonly kind: 'sql'; readonly statement: Statement }
  /** With `holdAfterRows`, the next step comes once the snapshot is held up after that many rows. */
  | { readonly kind: 'start'; readonly holdAfterRows?: number }
  | { readonly kind: 'interrupt'; readonly how: Interruption }
  | { readonly kind: 'sink'; readonly action: SinkAction }
  | { readonly kind: 'list'; readonly entry: string }
  | { readonly kind: 'wait'; readonly ms: number }
  | { readonly kind: 'compare' };

/** All that a seed does, which depends on nothing but the seed, the features and the version of Postgres. */
export interface Scenario {
  readonly seed: number;
  readonly version: number;
  readonly features: ReadonlySet<Feature>;
  readonly setup: readonly string[];
  readonly config: Readonly<Config>;
  readonly steps: readonly Step[];
}

function workload(schema: Schema, count: number, ddlPercent: number): Step[] {
  const { random } = schema;
  const statements = Array.from({ length: count }).flatMap(() =>
    random.percent(ddlPercent) ? randomDdl(schema) : [randomWrite(schema)],
  );
  if (hasBystander(schema)) statements.push({ sql: BYSTANDER_WRITE });
  return statements.flatMap((statement): Step[] => {
    const pause: Step[] = random.percent(15) ? [{ kind: 'wait', ms: random.pick([20, 50, 100, 400]) }] : [];
    return [{ kind: 'sql', statement }, ...pause];
  });
}

/** `knowsRepeats` means that the reader of the topics can tell a repeated change from a new one, even with no key. */
export function scenarioOf(seed: number, version: number, choice: FeatureChoice = {}, knowsRepeats = false): Scenario {
  const features = featuresOf(seed, choice);
  const random = new Random(`${seed}`);
  const schema = new Schema(random, features, version, knowsRepeats);
  const { statements: setup, config, snapshotRows, unlisted } = randomSetup(schema);
  const interruptions: Interruption[] = [
    ...(features.has('stops') ? (['stop', 'stop', 'SIGTERM'] as const) : []),
    ...(features.has('kills') ? (['SIGKILL', 'SIGKILL', 'SIGKILL'] as const) : []),
  ];
  const interrupt = (): Step[] => [{ kind: 'interrupt', how: random.pick(interruptions) }, ...workload(schema, 5, 20)];
  const interrupts = (percent: number): boolean => interruptions.length > 0 && random.percent(percent);

  const steps: Step[] = [{ kind: 'start', holdAfterRows: 2 + random.below(snapshotRows) }];
  // DDL waits for the snapshot's locks, which lets the snapshot end, so little of it comes before an interruption.
  steps.push(...workload(schema, 5, interruptions.length > 0 ? 3 : 30));
  if (interrupts(100)) {
    steps.push(...interrupt());
    if (interrupts(25)) {
      steps.push({ kind: 'start', holdAfterRows: 2 + random.below(8) }, ...workload(schema, 3, 0), ...interrupt());
    }
    steps.push({ kind: 'start' });
  }
  // A later truncate or a table that is sent again would hide what the snapshot got wrong.
  steps.push(...workload(schema, 5, 15), { kind: 'compare' }, ...workload(schema, 10, 30));
  if (unlisted) steps.push({ kind: 'list', entry: unlisted }, ...workload(schema, 4, 10));
  if (interrupts(50)) steps.push(...interrupt(), { kind: 'start' });
  steps.push(...workload(schema, 8, 20), { kind: 'compare' });
  // What follows the last change of the schema must arrive through the stream.
  steps.push(...workload(schema, 8, 0), { kind: 'compare' });
  return { seed, version, features, setup, config, steps };
}
