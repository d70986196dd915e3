import type { LiveTable } from '../../api/index.js';
import type { KafkaClient } from '../../kafka/index.js';
import { toolError } from '../error-codes.js';
import { cellsMatch } from './change.js';
import { ComparedTopic, type NotComparable, type RowShape } from './compared-topic.js';
import { isIgnored, type VerificationContext } from './context.js';
import { addDifference, countDifferences, hasDifferences, newTally, type Tally } from './findings.js';
import type { KeyHistory } from './key-history.js';
import { OrderCheck } from './order-check.js';
import { type DifferingKey, MAX_WATCHES, PolledRows } from './polled-rows.js';
import { probe } from './probe.js';
import { sourceKeyFrom } from './record-key.js';
import { Repairs } from './repairs.js';
import type { TopicFindings, VerifyFindings } from './report.js';
import { TopicReading } from './topic-reading.js';

/** The rows' sizes are not kept, so fewer are sent at a time than small ones would allow. */
const ASSUMED_ROW_BYTES = 40_000;

const differsOrIsUndecided = (found: TopicFindings): boolean => hasDifferences(found) || found.undecided.count > 0;

export function requireKnownTopics(wanted: readonly string[], all: readonly string[]): void {
  if (all.length === 0)
    throw toolError.NOTHING_TO_VERIFY('The connector reads no table, so there is nothing to compare.');
  const unknown = wanted.find((topic) => !all.includes(topic));
  if (unknown !== undefined)
    throw toolError.NOTHING_TO_VERIFY(`No table goes to ${unknown}. They go to ${all.join(', ')}.`);
}

async function probeTopics(
  { source, trip, request }: VerificationContext,
  topics: readonly string[],
): Promise<ComparedTopic[]> {
  const probes: [LiveTable, RowShape | NotComparable][] = [];
  for (const table of source.live.tables) probes.push([table, await probe(trip, table)]);
  const all = [...new Set(probes.map(([, { topic }]) => topic))];
  requireKnownTopics(topics, all);
  const probesOf = (topic: string): typeof probes => probes.filter(([, found]) => found.topic === topic);
  return all
    .filter((topic) => topics.length === 0 || topics.includes(topic))
    .map(
      (topic, index) =>
        new ComparedTopic(index, topic, probesOf(topic), (table, field) => isIgnored(request, table, field)),
    );
}

/** Reads the tables at one moment, and the topics as far as that moment or beyond. */
class TopicVerification {
  /** What the last summary found to differ, if a repair is wanted. */
  repairs = new Repairs();
  private readonly reading: TopicReading;
  private readonly polled: PolledRows;

  constructor(
    private readonly context: VerificationContext,
    client: KafkaClient,
    private readonly comparedTopics: readonly ComparedTopic[],
  ) {
    this.reading = new TopicReading(context, client, comparedTopics);
    this.polled = new PolledRows(context, this.reading.log);
  }

  async run(): Promise<VerifyFindings> {
    const { source, meter } = this.context;
    await this.reading.readTablesAndEarlyRecords();
    await this.reading.readLateRecords();
    const first = await this.summarize();
    if (!first.some(differsOrIsUndecided)) return { topics: first, isBehind: false };
    for (let watches = 0; ; watches++) {
      meter.begin('Waiting for the connector to catch up with what was read');
      const isDelivered = await source.catchUp(performance.now() + source.waitMs);
      await this.reading.readLateRecords();
      const topics = await this.summarize();
      if (!isDelivered || !this.polled.hasUndecided || watches === MAX_WATCHES) {
        return { topics, isBehind: !isDelivered && topics.some(differsOrIsUndecided) };
      }
      await this.polled.watch(this.comparedTopics);
    }
  }

  close(): void {
    this.reading.close();
    this.polled.forgetUndecided();
    this.repairs.close();
  }

  private async summarize(): Promise<TopicFindings[]> {
    const { comparedTopics, context } = this;
    const { tables } = context.source.live;
    const tallies = comparedTopics.map(newTally);
    const repeats = tables.map(() => 0);
    const orderCheck = new OrderCheck();
    const differing: DifferingKey[] = [];
    let keys = 0;
    const take = (history: KeyHistory, keyText: () => string): void => {
      const { topic, live, liveRows, snapshotPosition: position, agrees } = history;
      const compared = comparedTopics[topic] as ComparedTopic;
      keys++;
      if (liveRows > 1)
        compared.notCompared ??= `Several rows have the key ${keyText()}, so a replay cannot give them all.`;
      (tallies[topic] as Tally).rows += liveRows;
      if (!agrees) differing.push({ compared, key: keyText(), history });
      if (!live || !tables[live.table]?.isSorted) return;
      if (history.snapshotRecords > 1) repeats[live.table] = (repeats[live.table] ?? 0) + 1;
      if (agrees && position) orderCheck.add(live.table, position.partition, position.offset, live.rank);
    };
    const pause = async (): Promise<void> => {
      context.signal.throwIfAborted();
      context.meter.add(keys);
      keys = 0;
      await this.tallyDifferences(differing.splice(0), tallies);
    };
    this.repairs.close();
    this.repairs = new Repairs();
    this.polled.forgetUndecided();
    context.meter.begin('Comparing the topics with the tables');
    try {
      await this.reading.log.read({ take, pause });
      const orders = await orderCheck.tallies(context.signal);
      return comparedTopics.map((compared) => {
        const { topic, notCompared } = compared;
        const named = { topic, tables: compared.tables.map(({ name }) => name), notCompared };
        if (notCompared) return { ...named, ...newTally(), order: [], notes: [] };
        const tally = tallies[compared.index] as Tally;
        const order = compared.tables
          .filter((table) => table.isSorted && compared.marksSnapshot)
          .map((table) => {
            const at = tables.indexOf(table);
            const found = orders.get(at) ?? { checked: 0, outOfOrder: 0, firstOutOfOrder: null };
            return { table: table.name, ...found, repeated: repeats[at] ?? 0 };
          });
        return { ...named, ...tally, order, notes: this.notesOn(compared, tally) };
      });
    } finally {
      orderCheck.close();
    }
  }

  private async tallyDifferences(differing: readonly DifferingKey[], tallies: readonly Tally[]): Promise<void> {
    const undecided = await this.polled.findUndecided(differing);
    for (const each of differing) {
      const tally = tallies[each.compared.index] as Tally;
      if (undecided.has(each)) addDifference(tally, 'undecided', each.key);
      else this.count(each, tally);
    }
  }

  private count({ compared, key, history: { live, replayed } }: DifferingKey, tally: Tally): void {
    const { request, source } = this.context;
    const fields =
      live && replayed ? compared.fields.filter((_, at) => !cellsMatch(live.cells[at], replayed[at])) : undefined;
    addDifference(tally, fields ? 'different' : live ? 'missing' : 'extra', key, fields);
    if (!request.repair) return;
    if (live?.sourceKey?.length) {
      this.repairs.addRow(source.live.tables[live.table] as LiveTable, {
        key: live.sourceKey,
        bytes: ASSUMED_ROW_BYTES,
      });
    }
    // A key of a shared topic could be any of its tables'.
    const [table, ...others] = compared.tables as [LiveTable, ...LiveTable[]];
    const extra = !live && others.length === 0 && table.layout?.resendsDeletes ? sourceKeyFrom(key, table) : null;
    if (extra) this.repairs.addDeletion(table, extra);
  }

  private notesOn(compared: ComparedTopic, tally: Tally): string[] {
    const { topic, ignoredFields, marksSnapshot, tables, caveats } = compared;
    const { scan, alterations } = this.reading;
    const notes: string[] = [];
    if (tally.missing.count > 0) {
      if (scan.shortened.has(topic)) notes.push("Kafka has deleted the topic's first records.");
      if (scan.partitionCounts.get(topic) === null) notes.push('The topic does not exist.');
    }
    for (const [change, rows] of alterations[compared.index] ?? []) {
      notes.push(`${change} in ${rows.toLocaleString('en-US')} ${rows === 1 ? 'row' : 'rows'}.`);
    }
    if (hasDifferences(tally) || tally.undecided.count > 0) notes.push(...caveats);
    if (ignoredFields.length > 0) {
      notes.push(`These fields vary between the events of a row, and were left out: ${ignoredFields.join(', ')}.`);
    }
    if (!marksSnapshot && tables.some((table) => table.isSorted)) {
      notes.push("The order was not checked: after the transforms, nothing marks the snapshot's records.");
    }
    return notes;
  }
}

export async function verifyTopics(context: VerificationContext, client: KafkaClient): Promise<VerifyFindings> {
  const { request } = context;
  const comparedTopics = await probeTopics(context, request.topics);
  const verification = new TopicVerification(context, client, comparedTopics);
  try {
    const found = await verification.run();
    const differing = found.topics.filter(hasDifferences).map(({ topic }) => topic);
    if (!request.repair || found.isBehind || differing.length === 0) return found;
    const sent = new Map<string, number>();
    for (const { topic, tables } of comparedTopics.filter(({ topic }) => differing.includes(topic))) {
      sent.set(topic, await verification.repairs.send(tables, context));
    }
    verification.close();
    const after = await verifyTopics({ ...context, request: { ...request, repair: false, topics: differing } }, client);
    const topics = found.topics.map((before) => {
      const now = after.topics.find(({ topic }) => topic === before.topic);
      if (!now) return before;
      const remaining = countDifferences(now.notCompared === null ? now : before);
      return { ...before, undecided: now.undecided, repair: { sent: sent.get(before.topic) ?? 0, remaining } };
    });
    return { topics, isBehind: after.isBehind };
  } finally {
    verification.close();
  }
}
