// Finds out how a table's rows look in its topic, and whether replaying the topic can give them back.
import { ConnectError, type LiveTable, NotReady, type SampleRow } from '../../api/index.js';
import { fieldsOf } from '../../support/value-text.js';
import { toolError } from '../error-codes.js';
import { applyDeleteMark, type ComparedCell, cellOf, hasDeleteMark, NULL_CELL, type TopicChange } from './change.js';
import { keyFieldsOf, type NotComparable, type RowShape, withRowKey } from './compared-topic.js';
import type { RoundTrip } from './round-trip.js';

type Send = (record: SampleRow['read']) => TopicChange | null;

const notComparable = (reason: string): Error => toolError.NOT_COMPARABLE(reason);

const namesIn = (changes: readonly TopicChange[]): string[] => [
  ...new Set(changes.flatMap(({ row }) => [...row.keys()].map(String))),
];

/** The sample's read, insert and update. Throws unless replaying them, and its delete, would follow the row. */
function versionsOf(
  { read, writes, removal }: SampleRow,
  send: Send,
  topic: string | undefined,
): [TopicChange, ...TopicChange[]] {
  const [first, ...others] = [read, ...writes].map(send);
  if (!first || others.includes(null)) throw notComparable('some rows or changes are dropped');
  const versions: [TopicChange, ...TopicChange[]] = [first, ...others.filter((change) => change !== null)];
  if (first.key === null) throw notComparable('the records have no key');
  if (versions.some((change) => change.topic !== (topic ?? first.topic))) {
    throw notComparable('the topic depends on the row or the event');
  }
  if (versions.some(({ key }) => key !== first.key)) throw notComparable('the key depends on the event');
  if (versions.some(({ kind }) => kind === 'delete')) throw notComparable('some rows or changes have no value');
  const last = removal.map(send).findLast((change) => change?.topic === first.topic && change.key === first.key);
  if (removal.length > 0 && last?.kind !== 'delete') throw notComparable("a delete does not reach the row's key");
  return versions;
}

function placeholdersOf({ partialUpdate }: SampleRow, read: TopicChange, send: Send): [string, ComparedCell][] {
  try {
    const partial = send(partialUpdate);
    if (!partial) return [];
    const cells = namesIn([partial]).map((name): [string, ComparedCell] => [name, cellOf(partial.row, name)]);
    return cells.filter(([name, cell]) => cell !== NULL_CELL && cell !== cellOf(read.row, name));
  } catch (error) {
    if (error instanceof NotReady) throw error;
    // An update that fails here cannot have reached the topic either.
    return [];
  }
}

function shapeOf({ samples }: LiveTable, sendUnmarked: Send): RowShape {
  const marksDeletes = samples[0].removal.map(sendUnmarked).some((change) => change && hasDeleteMark(change));
  const send: Send = (record) => {
    const change = sendUnmarked(record);
    return change && marksDeletes ? applyDeleteMark(change) : change;
  };
  const first = versionsOf(samples[0], send, undefined);
  const [read] = first;
  const rows = [first, ...samples.slice(1).map((sample) => versionsOf(sample, send, read.topic))];
  const names = namesIn(rows.flat());
  const isStable = (name: string, versions: readonly TopicChange[]): boolean =>
    versions.every(({ row }) => row.has(name)) && new Set(versions.map(({ row }) => cellOf(row, name))).size === 1;
  const fields = names.filter((name) => rows.every((versions) => isStable(name, versions)));
  const ignoredFields = names.filter((name) => !fields.includes(name));
  const mayHoldRow = (name: string): boolean => first.every(({ row }) => fieldsOf(row.get(name) ?? null) !== null);
  if ((fields.length === 0 && names.length > 0) || ignoredFields.some(mayHoldRow)) {
    throw notComparable("the row cannot be told apart from the event's details");
  }
  const placeholders = new Map(placeholdersOf(samples[0], read, send));
  // A table's own `__op` column says the same in every event.
  const marksSnapshot = read.kind === 'snapshot' && first.slice(1).every(({ kind }) => kind === 'write');
  return { topic: read.topic, fields, ignoredFields, placeholders, marksSnapshot, marksDeletes };
}

async function tryStages(trip: RoundTrip, table: LiveTable, stageCount: number): Promise<RowShape | ConnectError> {
  const stages = trip.stages.slice(0, stageCount);
  const shapes: RowShape[] = [];
  try {
    const send: Send = (record) => {
      const change = trip.send(record, stages);
      return change && withRowKey(change, keyFieldsOf(table));
    };
    await trip.forEach([table], () => shapes.push(shapeOf(table, send)));
    return shapes[0] as RowShape;
  } catch (error) {
    if (error instanceof ConnectError) return error;
    throw error;
  }
}

export async function likelyTopic(trip: RoundTrip, { samples: [{ read }] }: LiveTable): Promise<string> {
  let { topic } = read;
  const route = (): void => {
    topic = (trip.pipeline.transform(read, trip.stages) ?? read).topic;
  };
  // A sample that a transform refuses stays with its own topic.
  await trip.forEach([read], route).catch(() => {});
  return topic;
}

/** Sends sample events through the transforms and converters, so that verify need not know any of them by name. */
export async function probe(trip: RoundTrip, table: LiveTable): Promise<RowShape | NotComparable> {
  const { stages } = trip;
  const outcome = await tryStages(trip, table, stages.length);
  if (!(outcome instanceof ConnectError)) return outcome;
  const topic = await likelyTopic(trip, table);
  if (table.samples[0].read.key === null && keyFieldsOf(table).length === 0)
    return { topic, reason: `${table.name} has no key to compare it by.` };
  let passed = stages.length - 1;
  while (passed >= 0 && (await tryStages(trip, table, passed)) instanceof ConnectError) passed--;
  const stage = stages[passed];
  const cause = stage ? `transform ${stage.alias} (${stage.className})` : 'key or value converter';
  return { topic, reason: `The ${cause} makes comparison impossible: ${outcome.message.replace(/\.$/, '')}.` };
}
