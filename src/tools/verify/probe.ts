import { ConnectError, DataError, type LiveTable, NotReady, type SampleRow } from '../../api/index.js';
import { type Cell, type Change, cellOf, fieldsOf } from './change.js';
import type { RoundTrip } from './round-trip.js';

/** How a table's rows look in its topic. */
export interface Shape {
  readonly topic: string;
  /** The fields that depend on the row alone. */
  readonly fields: readonly string[];
  /** Those that depend on the event too, such as its time. */
  readonly ignoredFields: readonly string[];
  /** What a field holds in an update that leaves its value out. */
  readonly placeholders: ReadonlyMap<string, Cell>;
  /** Whether a snapshot's records can be told from the others. */
  readonly marksSnapshot: boolean;
}

export interface Obstacle {
  readonly topic: string;
  readonly reason: string;
}

type Send = (record: SampleRow['read']) => Change | null;

const namesIn = (changes: readonly Change[]): string[] => [
  ...new Set(changes.flatMap(({ row }) => [...row.keys()].map(String))),
];

/** The sample's read, insert and update. Throws unless replaying them, and its delete, would follow the row. */
function versionsOf(
  { read, writes, removal }: SampleRow,
  send: Send,
  topic: string | undefined,
): [Change, ...Change[]] {
  const [first, ...others] = [read, ...writes].map(send);
  if (!first || others.includes(null)) throw new DataError('some rows or changes are dropped');
  const versions: [Change, ...Change[]] = [first, ...others.filter((change) => change !== null)];
  if (first.key === null) throw new DataError('the records have no key');
  if (versions.some((change) => change.topic !== (topic ?? first.topic))) {
    throw new DataError('the topic depends on the row or the event');
  }
  if (versions.some(({ key }) => key !== first.key)) throw new DataError('the key depends on the event');
  if (versions.some(({ kind }) => kind === 'delete')) throw new DataError('some rows or changes have no value');
  const last = removal.map(send).findLast((change) => change?.topic === first.topic && change.key === first.key);
  if (last?.kind !== 'delete') throw new DataError("a delete does not reach the row's key");
  return versions;
}

function placeholdersOf({ partialUpdate }: SampleRow, read: Change, send: Send): [string, Cell][] {
  try {
    const partial = send(partialUpdate);
    if (!partial) return [];
    const cells = namesIn([partial]).map((name): [string, Cell] => [name, cellOf(partial.row, name)]);
    return cells.filter(([name, cell]) => cell !== null && cell !== cellOf(read.row, name));
  } catch (error) {
    if (error instanceof NotReady) throw error;
    // Then no such update can have reached the topic either.
    return [];
  }
}

function shapeOf({ samples }: LiveTable, send: Send): Shape {
  const first = versionsOf(samples[0], send, undefined);
  const [read] = first;
  const rows = [first, ...samples.slice(1).map((sample) => versionsOf(sample, send, read.topic))];
  const names = namesIn(rows.flat());
  const isSteady = (name: string, versions: readonly Change[]): boolean =>
    versions.every(({ row }) => row.has(name)) && new Set(versions.map(({ row }) => cellOf(row, name))).size === 1;
  const fields = names.filter((name) => rows.every((versions) => isSteady(name, versions)));
  const ignoredFields = names.filter((name) => !fields.includes(name));
  const mayHoldRow = (name: string): boolean => first.every(({ row }) => fieldsOf(row.get(name) ?? null) !== null);
  if ((fields.length === 0 && names.length > 0) || ignoredFields.some(mayHoldRow)) {
    throw new DataError("the row cannot be told apart from the event's details");
  }
  const placeholders = new Map(placeholdersOf(samples[0], read, send));
  return { topic: read.topic, fields, ignoredFields, placeholders, marksSnapshot: read.kind === 'snapshot' };
}

async function tryStages(pipeline: RoundTrip, table: LiveTable, stageCount: number): Promise<Shape | ConnectError> {
  const shapes: Shape[] = [];
  try {
    await pipeline.forEach([table], () => shapes.push(shapeOf(table, (record) => pipeline.send(record, stageCount))));
    return shapes[0] as Shape;
  } catch (error) {
    if (error instanceof ConnectError) return error;
    throw error;
  }
}

function likelyTopic(pipeline: RoundTrip, { samples: [{ read }] }: LiveTable): string {
  try {
    return (pipeline.transform(read) ?? read).topic;
  } catch {
    return read.topic;
  }
}

/** Sends sample events through the transforms and converters, so that it needs to know none of them by name. */
export async function probe(pipeline: RoundTrip, table: LiveTable): Promise<Shape | Obstacle> {
  const { stages } = pipeline;
  const outcome = await tryStages(pipeline, table, stages.length);
  if (!(outcome instanceof ConnectError)) return outcome;
  const topic = likelyTopic(pipeline, table);
  if (table.samples[0].read.key === null) return { topic, reason: `${table.name} has no key to compare it by.` };
  let passed = stages.length - 1;
  while (passed >= 0 && (await tryStages(pipeline, table, passed)) instanceof ConnectError) passed--;
  const culprit = stages[passed]?.title ?? 'key or value converter';
  return { topic, reason: `The ${culprit} makes comparison impossible: ${outcome.message.replace(/\.$/, '')}.` };
}
