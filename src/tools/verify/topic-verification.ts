import { ConnectError, type LiveRow, type LiveTable } from '../../api/index.js';
import { type FetchedRecord, type KafkaClient, listOffsets, partitionName } from '../../kafka/index.js';
import { toolError } from '../error-codes.js';
import { TopicScan } from '../topic-scan.js';
import { alteredFields, traceStages } from './alterations.js';
import { type ComparedCell, cellOf, readValue } from './change.js';
import { addDifference, countDifferences, hasDifferences, newTally, type Tally } from './findings.js';
import { groupOf, type KeyEntry, KeyFold, partsOf } from './key-fold.js';
import { OrderCheck } from './order-check.js';
import { type DifferingKey, MAX_WATCHES, PolledRows } from './polled-rows.js';
import { ComparedTopic, type ComparisonObstacle, probe, type RowShape } from './probe.js';
import { sourceKeyFrom } from './record-key.js';
import { Repairs } from './repairs.js';
import type { TopicFindings, VerifyFindings } from './report.js';
import { isIgnored, sourceKeyOf, type VerificationContext } from './source-link.js';
import { FOLD_LIMIT_BYTES, Spill, SpillError } from './spill.js';

/** The rows' sizes are not kept, so fewer are sent at a time than small ones would allow. */
const ASSUMED_ROW_BYTES = 40_000;

const isUnsettled = (found: TopicFindings): boolean => hasDifferences(found) || found.undecided.count > 0;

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
  const probes: [LiveTable, RowShape | ComparisonObstacle][] = [];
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

/** Reads the topics, then the tables at one moment, and then the topics again as far as that moment or beyond. */
class TopicVerification {
  /** What the last summary found to differ, if a repair is wanted. */
  repairs = new Repairs();
  private readonly entries = new Spill<KeyEntry>(FOLD_LIMIT_BYTES);
  private readonly scan: TopicScan;
  private readonly polled: PolledRows;
  private readonly byTopic: ReadonlyMap<string, ComparedTopic>;
  private readonly scopes = new Map<string, number>();
  /** For each topic, who changes which field, and in how many rows. */
  private readonly alterations: readonly Map<string, number>[];

  constructor(
    private readonly context: VerificationContext,
    private readonly client: KafkaClient,
    private readonly comparedTopics: readonly ComparedTopic[],
  ) {
    this.scan = new TopicScan(client, context.signal);
    this.polled = new PolledRows(context, (compared, row) => this.cellsOf(compared, row, false));
    this.byTopic = new Map(comparedTopics.map((compared) => [compared.topic, compared]));
    this.alterations = comparedTopics.map(() => new Map());
  }

  async run(): Promise<VerifyFindings> {
    const { source, meter } = this.context;
    await this.readTopics(false);
    await this.readTables();
    await this.readTopics(true);
    const first = await this.summarize();
    if (!first.some(isUnsettled)) return { topics: first, isBehind: false };
    for (let watches = 0; ; watches++) {
      meter.begin('Waiting for the connector to catch up with what was read');
      const isDelivered = await source.catchUp(performance.now() + source.waitMs);
      await this.readTopics(true);
      const topics = await this.summarize();
      if (!isDelivered || !this.polled.hasUndecided || watches === MAX_WATCHES) {
        return { topics, isBehind: !isDelivered && topics.some(isUnsettled) };
      }
      await this.polled.watch(this.comparedTopics, (topic, key, cells, table, sourceKey) =>
        this.entries.add(groupOf(topic, key), ['version', cells, table, sourceKey]),
      );
    }
  }

  close(): void {
    this.entries.close();
    this.polled.close();
    this.repairs.close();
  }

  private get comparable(): ComparedTopic[] {
    return this.comparedTopics.filter(({ obstacle }) => obstacle === null);
  }

  private async summarize(): Promise<TopicFindings[]> {
    const { comparedTopics, context } = this;
    const { tables } = context.source.live;
    const tallies = comparedTopics.map(newTally);
    const repeats = tables.map(() => 0);
    const placeholders = comparedTopics.map((compared) => compared.placeholders);
    const orderCheck = new OrderCheck(FOLD_LIMIT_BYTES);
    this.repairs.close();
    this.repairs = new Repairs();
    this.polled.forgetUndecided();
    context.meter.begin('Comparing the topics with the tables');
    try {
      for await (const { histories } of this.entries.folds(() => new KeyFold(placeholders))) {
        context.signal.throwIfAborted();
        const differing: DifferingKey[] = [];
        for (const [group, history] of histories) {
          const { topic, key } = partsOf(group);
          const compared = comparedTopics[topic] as ComparedTopic;
          const { live, liveRows, snapshotPosition: position, agrees } = history;
          if (liveRows > 1) compared.obstacle ??= `Several rows have the key ${key}, so a replay cannot give them all.`;
          (tallies[topic] as Tally).rows += liveRows;
          if (!agrees) differing.push({ compared, key, history });
          if (!live || !tables[live.table]?.isSorted) continue;
          if (history.snapshotRecords > 1) repeats[live.table] = (repeats[live.table] ?? 0) + 1;
          if (agrees && position) orderCheck.add(live.table, position.partition, position.offset, live.rank);
        }
        const undecided = await this.polled.findUndecided(differing);
        for (const each of differing) {
          const tally = tallies[each.compared.index] as Tally;
          if (undecided.has(each)) addDifference(tally, 'undecided', each.key);
          else this.count(each, tally);
        }
        context.meter.add(histories.size);
      }
      const orders = await orderCheck.tallies();
      return comparedTopics.map((compared) => {
        const { topic, obstacle } = compared;
        const named = { topic, tables: compared.tables.map(({ name }) => name), notCompared: obstacle };
        if (obstacle) return { ...named, ...newTally(), order: [], notes: [] };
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

  private count({ compared, key, history: { live, replayed } }: DifferingKey, tally: Tally): void {
    const { request, source } = this.context;
    const fields = live && replayed ? compared.fields.filter((_, at) => live.cells[at] !== replayed[at]) : undefined;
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
    const notes: string[] = [];
    if (tally.missing.count > 0) {
      if (this.scan.shortened.has(topic)) notes.push("Kafka has deleted the topic's first records.");
      if (this.scan.partitionCounts.get(topic) === null) notes.push('The topic does not exist.');
    }
    for (const [change, rows] of this.alterations[compared.index] ?? []) {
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

  private async readTopics(late: boolean): Promise<void> {
    const { meter, signal } = this.context;
    const start = await this.scan.positions(this.comparable.map(({ topic }) => topic));
    const ends = await listOffsets(this.client, start, 'latest', signal);
    const total = start.reduce((sum, each) => sum + Number((ends.get(partitionName(each)) ?? 0n) - each.offset), 0);
    meter.begin(late ? "Reading the topics' new records" : 'Reading the topics', total);
    const take = async (records: readonly FetchedRecord[]): Promise<void> => {
      const compared = this.byTopic.get(records[0]?.topic ?? '');
      if (!compared) return;
      const failure = (record: FetchedRecord): string =>
        `The converter cannot read offset ${record.offset} of ${partitionName(record)}`;
      await this.takeAll(compared, records, (record) => this.takeRecord(compared, record, late), failure);
    };
    await this.scan.read(start, take, { ends });
  }

  private takeRecord(compared: ComparedTopic, record: FetchedRecord, late: boolean): void {
    const { topic, partition, offset, timestamp } = record;
    const change = this.context.trip.receive(topic, record.key, record.value);
    const { kind, row, table } = change;
    const scope = this.scopeOf(`${compared.index} ${partition} ${table}`);
    if (kind === 'truncate') {
      this.entries.add(null, ['truncate', late, scope]);
      return;
    }
    const cells = kind === 'delete' ? null : compared.cellsOf(row);
    const origin = kind === 'snapshot' ? kind : 'write';
    const group = groupOf(compared.index, compared.keyOf(change));
    this.entries.add(group, [origin, late, cells, partition, Number(offset), timestamp, scope]);
  }

  private scopeOf(name: string): number {
    const scope = this.scopes.get(name) ?? this.scopes.size;
    this.scopes.set(name, scope);
    return scope;
  }

  private async readTables(): Promise<void> {
    const { source, request, meter } = this.context;
    const { live } = source;
    const comparedTopics = new Map(
      this.comparable.flatMap((compared) => compared.tables.map((table) => [table, compared])),
    );
    const tables = [...comparedTopics.keys()];
    meter.begin(
      'Reading the tables',
      tables.reduce((sum, { layout }) => sum + (layout?.estimatedRows ?? 0), 0) || null,
    );
    for await (const { table, rows } of live.read(tables)) {
      const [compared, tableIndex] = [comparedTopics.get(table) as ComparedTopic, live.tables.indexOf(table)];
      const layout = request.repair || live.skipsVersions ? table.layout : undefined;
      const takeRow = (row: LiveRow): void => {
        const { key, cells } = this.cellsOf(compared, row, true);
        this.entries.add(groupOf(compared.index, key), [
          'live',
          cells,
          tableIndex,
          row.rank,
          layout ? sourceKeyOf(layout, row) : null,
        ]);
      };
      const failure = (): string => `A transform or converter makes comparison impossible for a row of ${table.name}`;
      await this.takeAll(compared, rows, takeRow, failure);
    }
  }

  /** A transform is meant to change values, and is only noted. Where a converter does, the true value is expected. */
  private cellsOf(
    compared: ComparedTopic,
    { record }: LiveRow,
    isCounted: boolean,
  ): { key: string | null; cells: ComparedCell[] } {
    const { trip } = this.context;
    const altered: [field: string, culprit: string][] = [];
    const transformed = traceStages(record, trip.stages, (field, culprit) => altered.push([field, culprit]));
    if (transformed?.topic !== compared.topic)
      throw toolError.NOT_COMPARABLE('it is dropped, or goes to another topic.');
    const change = trip.convert(transformed);
    const cells = compared.cellsOf(change.row);
    const { row } = readValue(transformed.value);
    for (const field of alteredFields(row, change.row)) {
      const at = compared.fields.indexOf(field);
      if (at >= 0) cells[at] = cellOf(row, field);
      altered.push([field, `The value converter (${trip.pipeline.choices.value.className})`]);
    }
    const counts = this.alterations[compared.index] as Map<string, number>;
    for (const [field, culprit] of isCounted ? altered : []) {
      const change = `${culprit} changes ${field}`;
      if (compared.fields.includes(field)) counts.set(change, (counts.get(change) ?? 0) + 1);
    }
    return { key: compared.keyOf(change), cells };
  }

  /** An item that cannot be understood ends the comparison of its topic, and of no other. */
  private async takeAll<Item>(
    compared: ComparedTopic,
    items: readonly Item[],
    take: (item: Item) => void,
    failure: (item: Item) => string,
  ): Promise<void> {
    this.context.meter.add(items.length);
    if (compared.obstacle !== null) return;
    let current = items[0] as Item;
    try {
      await this.context.trip.forEach(items, (item) => {
        current = item;
        take(item);
      });
    } catch (error) {
      if (!(error instanceof ConnectError) || error instanceof SpillError || this.context.signal.aborted) throw error;
      compared.obstacle = `${failure(current)}: ${error.message}`;
    }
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
