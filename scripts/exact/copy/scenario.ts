// Adds the sink's part to a scenario of the source.
import { Random } from '../../faults/random.js';
import { LATE_STEM } from '../ddl.js';
import type { Config } from '../lists.js';
import type { Interruption, Scenario, SinkAction, Step } from '../scenario.js';
import { ORDER_COLUMN } from '../schema.js';
import type { Engine } from './destination.js';

export interface CopyScenario extends Scenario {
  readonly engine: Engine;
  /** Whether the destination begins as `pg_dump -s` of the source. */
  readonly isDumped: boolean;
  /** Beside the connection and the topics. */
  readonly sinkConfig: Readonly<Config>;
}

/** The child's name sorts first, so that its rows may well arrive before their parents. */
const [CHILD, PARENT] = [`${LATE_STEM}_a_lines`, `${LATE_STEM}_z_orders`];

const RELATED_TABLES = [
  `CREATE TABLE ${PARENT} (id int PRIMARY KEY, ${ORDER_COLUMN} timestamp, rank int UNIQUE)`,
  `CREATE TABLE ${CHILD} (id serial PRIMARY KEY, ${ORDER_COLUMN} timestamp,
    parent int NOT NULL REFERENCES ${PARENT} ON DELETE CASCADE ON UPDATE CASCADE)`,
  `INSERT INTO ${PARENT} SELECT n, '2023-01-01', n FROM generate_series(1, 8) AS n`,
  `INSERT INTO ${CHILD} (parent) SELECT id FROM ${PARENT}, generate_series(1, 2)`,
];

const UPDATE_EVERY_ROW = `DO $$ DECLARE t regclass; BEGIN FOR t IN SELECT attrelid FROM pg_attribute JOIN pg_class c \
ON c.oid = attrelid WHERE attname = 'note' AND relkind = 'r' LOOP EXECUTE format('UPDATE ONLY %s SET note = note || id', t); END LOOP; END $$`;

/** The sink learns of a dropped column from the table's next record. This comes last, since it would hide a wrong row. */
const COLUMN_CHECK: readonly Step[] = [
  { kind: 'sql', statement: { sql: UPDATE_EVERY_ROW } },
  { kind: 'sink', action: 'check columns' },
  { kind: 'compare' },
];

function relatedWrite(random: Random): string {
  const [least, greatest] = ['min', 'max'].map((which) => `(SELECT ${which}(id) FROM ${PARENT})`);
  return random.pick([
    `WITH added AS (INSERT INTO ${PARENT} SELECT coalesce(max(id), 0) + 1, NULL, NULL FROM ${PARENT} RETURNING id)
      INSERT INTO ${CHILD} (parent) SELECT id FROM added`,
    `DELETE FROM ${PARENT} WHERE id = ${least}`,
    `UPDATE ${PARENT} SET id = ${greatest} + 1 WHERE id = ${least}`,
    // A unique value passes to another row, which may be in another partition.
    `BEGIN; UPDATE ${PARENT} SET rank = NULL WHERE rank = 1; UPDATE ${PARENT} SET rank = 1 WHERE id = ${random.pick([least, greatest])}; COMMIT`,
  ]);
}

/** Starting workers is most of a seed's cost. One kill of the source is enough to give the sink repeated records. */
function withOneKill(steps: readonly Step[], random: Random): Step[] {
  const kill = random.pick(steps.filter((step) => step.kind === 'interrupt' && step.how === 'SIGKILL'));
  return steps.map((step) => (step.kind === 'interrupt' && step !== kill ? { ...step, how: 'stop' } : step));
}

function withSinkSteps({ steps, features }: Scenario, random: Random, hasRelatedTables: boolean): Step[] {
  const sink = (action: SinkAction): Step => ({ kind: 'sink', action });
  const interruptions: Interruption[] = random.shuffled([
    ...(features.has('sink-stops') ? [random.pick(['stop', 'stop', 'SIGTERM'] as const)] : []),
    ...(features.has('sink-kills') ? (['SIGKILL'] as const) : []),
    ...(features.has('freezes') ? (['SIGSTOP'] as const) : []),
  ]);
  const result: Step[] = [];
  let rest = withOneKill(steps, random);
  // Each round ends in a comparison, for which the sink must run.
  for (let round = 0; rest.length > 0; round++) {
    const end = rest.findIndex(({ kind }) => kind === 'compare');
    const own = rest.slice(0, end).flatMap((step): Step[] => {
      if (step.kind !== 'sql' || !hasRelatedTables || !random.percent(25)) return [step];
      return [step, { kind: 'sql', statement: { sql: relatedWrite(random) } }];
    });
    rest = rest.slice(end + 1);
    const how = round === 0 ? undefined : interruptions.shift();
    const pause: Step = { kind: 'wait', ms: random.pick([0, 20, 60, 200]) };
    if (how) own.splice(1 + random.below(own.length >> 1), 0, pause, sink(how));
    if (round === 0 && !features.has('backlog')) own.unshift(sink('start'));
    // A third interruption comes while the sink works off its first records.
    const early = round === 0 && interruptions.length > 2 ? interruptions.pop() : undefined;
    if (early) own.push(sink('start'), { kind: 'wait', ms: 200 + random.below(600) }, sink(early));
    result.push(...own, sink('start'), { kind: 'compare' });
    if ((how ?? early) === 'SIGSTOP') result.push(sink('thaw'), { kind: 'compare' });
  }
  return result;
}

export function copyScenarioOf(scenario: Scenario, engines: readonly Engine[]): CopyScenario {
  const { seed, features } = scenario;
  const random = new Random(`${seed}/copy`);
  const engine = engines[random.below(6) % engines.length] as Engine;
  const isDumped = engine === 'postgres' && features.has('dumped');
  const hasRelatedTables = features.has('foreign-keys') && !features.has('publication');
  // A dump may have columns that were dropped before the first record.
  const checksColumns = features.has('column-ddl') && !isDumped;
  return {
    ...scenario,
    engine,
    isDumped,
    setup: [...scenario.setup, ...(hasRelatedTables ? RELATED_TABLES : [])],
    steps: [...withSinkSteps(scenario, random, hasRelatedTables), ...(checksColumns ? COLUMN_CHECK : [])],
    sinkConfig: {
      'schema.evolution': 'basic',
      ...(features.has('several-tasks') && { 'tasks.max': random.pick(['2', '3']) }),
      ...(features.has('small-batches') && { 'consumer.override.max.poll.records': random.pick(['3', '17']) }),
      ...(isDumped && { 'collection.name.format': '${source.schema}.${source.table}', 'quote.identifiers': 'true' }),
    },
  };
}
