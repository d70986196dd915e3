import { type Config, type ConnectorContext, type LiveTable, sleep } from '../../api/index.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import { sinkSettings } from '../../config/settings/connector-settings.js';
import { Admin, consumerSettings, GroupOffsets, listOffsets, type Position, partitionName } from '../../kafka/index.js';
import { connectorOf } from '../../runtime/calls/connector-calls.js';
import { RecordPipeline } from '../../runtime/pipeline/record-pipeline.js';
import { ConnectorKafkaClients } from '../../runtime/task/kafka-clients.js';
import { toolError } from '../error-codes.js';
import { TopicScan } from '../topic-scan.js';
import type { VerificationContext } from '../verify/context.js';
import { countDifferences, hasDifferences, newTally } from '../verify/findings.js';
import { likelyTopic } from '../verify/probe.js';
import type { TopicFindings, VerifyFindings } from '../verify/report.js';
import { requireKnownTopics } from '../verify/topic-verification.js';
import type { Comparison, CopyContext } from './comparison.js';
import { KeyedComparison } from './keyed-comparison.js';
import { KeylessComparison } from './keyless-comparison.js';
import { type CopiedTable, isIncomplete, planCopy } from './plan.js';
import { SinkPath } from './sink-path.js';

const CHECK_INTERVAL_MS = 100;
const FLUSH_INTERVAL_MS = 300;
const MAX_REPAIR_ROUNDS = 10;
const BLOCKED =
  'Some rows were not sent, since other rows of the copy hold their unique values. Delete one of those there, and repair again.';

type Sources = [CopiedTable, ...CopiedTable[]];

interface Sink {
  readonly name: string;
  readonly kafka: ConnectorKafkaClients;
  readonly group: GroupOffsets;
}

const shapeOf = ({ pairs, keyCount }: CopiedTable): string =>
  JSON.stringify([keyCount, pairs.map(({ source, copy, isByText }) => [source.type, copy?.name, isByText])]);

function notCompared(topic: string, tables: readonly LiveTable[], reason: string): TopicFindings {
  return { topic, tables: tables.map(({ name }) => name), notCompared: reason, ...newTally(), order: [], notes: [] };
}

function findingsOf(comparison: Comparison): TopicFindings {
  const { sources, tally, obstacle } = comparison;
  const [{ topic, copy, pairs }] = sources;
  const tables = sources.map(({ table }) => table);
  if (obstacle) return { ...notCompared(topic, tables, obstacle), copyTable: copy.name };
  const notes = sources.flatMap((each) => each.notes);
  if (copy.isShared && sources.length === 1)
    notes.push('The table also has rows from elsewhere, so none counts as extra.');
  if (hasDifferences(tally)) {
    const lacking = pairs.filter((pair) => !pair.copy).map(({ source }) => source.name);
    if (!copy.exists) notes.push('The table does not exist.');
    else if (lacking.length > 0) notes.push(`The table has no column for ${lacking.join(', ')}.`);
    notes.push(...comparison.notes, ...tables.flatMap(({ caveats }) => caveats));
  }
  const named = { topic, tables: tables.map(({ name }) => name), copyTable: copy.name, notCompared: null };
  return { ...named, ...tally, order: [], notes: [...new Set(notes)] };
}

/** Reads each table and its copy, checks what differs again as the connectors catch up, and then repairs it if asked to. */
class CopyVerification {
  private readonly opened: Comparison[] = [];
  private isBehind = false;
  private lastEnds: ReadonlyMap<string, bigint> = new Map();

  constructor(
    private readonly context: CopyContext,
    private readonly sink: Sink,
    /** The topic of each table that the sink reads. */
    private readonly topics: ReadonlyMap<LiveTable, string>,
  ) {}

  async run(): Promise<VerifyFindings> {
    const { comparisons, refused } = await this.compare([...this.topics.keys()]);
    const found = new Map(comparisons.map((comparison) => [comparison, findingsOf(comparison)]));
    const differing = comparisons.filter(({ tally, obstacle }) => hasDifferences(tally) && !obstacle);
    const repairs = new Map(differing.map((each) => [each, { sent: 0, remaining: countDifferences(each.tally) }]));
    if (this.context.request.repair && !this.isBehind) {
      await this.repair(repairs);
      for (const [comparison, repair] of repairs) {
        const before = found.get(comparison) as TopicFindings;
        const notes = new Set([...before.notes, ...comparison.notes, ...(comparison.blocked > 0 ? [BLOCKED] : [])]);
        found.set(comparison, { ...before, repair, undecided: comparison.tally.undecided, notes: [...notes] });
      }
    }
    return { topics: [...found.values(), ...refused], isBehind: this.isBehind };
  }

  close(): void {
    for (const comparison of this.opened) comparison.close();
  }

  private async compare(
    tables: readonly LiveTable[],
  ): Promise<{ comparisons: Comparison[]; refused: TopicFindings[] }> {
    let plan = await this.plan(tables);
    const waiting = plan.groups.flat().filter((copied) => isIncomplete(copied) && !copied.layout.isEmpty);
    // The sink may be about to create what is missing.
    const isBehind = waiting.length > 0 && !(await this.catchUp(waiting));
    if (waiting.length > 0) plan = await this.plan(tables);
    const comparisons = plan.groups.map((sources) => {
      const comparison = new (sources[0].keyCount > 0 ? KeyedComparison : KeylessComparison)(this.context, sources);
      if (new Set(sources.map(shapeOf)).size > 1) {
        comparison.obstacle = `The tables that go to ${sources[0].copy.name} differ in their columns or keys.`;
      }
      return comparison;
    });
    this.opened.push(...comparisons);
    for (const comparison of comparisons) if (!comparison.obstacle) await comparison.findSuspects();
    await this.settle(comparisons, isBehind);
    return { comparisons, refused: plan.refused };
  }

  /** Groups the tables by their table in the copy. */
  private async plan(tables: readonly LiveTable[]): Promise<{ groups: Sources[]; refused: TopicFindings[] }> {
    const { path, request, meter } = this.context;
    const groups = new Map<string, Sources>();
    const refused: TopicFindings[] = [];
    path.copy.refresh();
    meter.begin("Finding the sink's tables", tables.length);
    for (const table of tables) {
      const topic = this.topics.get(table) as string;
      const copied = await planCopy(path, table, topic, request);
      if (typeof copied !== 'string') {
        if (!groups.get(copied.copy.name)?.push(copied)) groups.set(copied.copy.name, [copied]);
      } else refused.push(notCompared(topic, [table], copied));
      meter.add(1);
    }
    return { groups: [...groups.values()], refused };
  }

  private async settle(comparisons: readonly Comparison[], wasBehind = false): Promise<void> {
    for (;;) {
      const unsettled = comparisons.filter(({ hasSuspects, obstacle }) => hasSuspects && !obstacle);
      if (unsettled.length === 0) return;
      const began = performance.now();
      const isBehind = wasBehind || !(await this.catchUp(unsettled.flatMap(({ sources }) => sources)));
      this.context.lagMs = performance.now() - began;
      for (const comparison of unsettled) await comparison.recheck(isBehind);
      this.isBehind ||= isBehind && unsettled.some(({ tally }) => hasDifferences(tally));
    }
  }

  /** A round may free the unique values that blocked other rows, which the next one then sends. */
  private async repair(repairs: ReadonlyMap<Comparison, { sent: number; remaining: number }>): Promise<void> {
    let due = [...repairs];
    for (let round = 0; round < MAX_REPAIR_ROUNDS && due.length > 0 && !this.isBehind; round++) {
      const sending = new Map<Comparison, number>();
      for (const [comparison, repair] of due) {
        const sent = await comparison.repair();
        repair.sent += sent;
        if (sent > 0) sending.set(comparison, comparison.blocked);
      }
      const remaining = await this.checkRepairs([...sending.keys()]);
      for (const [comparison, repair] of due) repair.remaining = remaining.get(comparison) ?? repair.remaining;
      due = due.filter(([comparison]) => comparison.blocked < (sending.get(comparison) ?? 0));
    }
  }

  /** Gives what remains of each table's differences. One that lacked a table or a column is compared afresh. */
  private async checkRepairs(repaired: readonly Comparison[]): Promise<Map<Comparison, number>> {
    const remaining = new Map<Comparison, number>();
    if (repaired.length === 0) return remaining;
    const isBehind = !(await this.catchUp(
      repaired.flatMap(({ sources }) => sources),
      true,
    ));
    const complete = repaired.filter(({ sources }) => !sources.some(isIncomplete));
    for (const comparison of complete) await comparison.doubtDifferences();
    await this.settle(complete, isBehind);
    for (const comparison of repaired) {
      const tables = comparison.sources.map(({ table }) => table);
      const [now] = complete.includes(comparison) ? [comparison] : (await this.compare(tables)).comparisons;
      if (!now || now.obstacle) continue;
      remaining.set(comparison, countDifferences(now.tally));
      comparison.tally = { ...comparison.tally, undecided: now.tally.undecided };
    }
    return remaining;
  }

  private noteEnds(partitions: readonly Position[], ends: ReadonlyMap<string, bigint>): void {
    const { busyTopics } = this.context;
    busyTopics.clear();
    for (const partition of partitions) {
      const name = partitionName(partition);
      if (ends.get(name) !== this.lastEnds.get(name)) busyTopics.add(partition.topic);
    }
    this.lastEnds = ends;
  }

  /** Resolves to whether the copy has been given every change up to the last reading of the source. */
  private async catchUp(sources: readonly CopiedTable[], isAfterRepair = false): Promise<boolean> {
    const { source, meter, signal } = this.context;
    const { name, kafka, group } = this.sink;
    const deadline = performance.now() + source.waitMs;
    meter.begin('Waiting for the source to catch up');
    if (isAfterRepair) await source.flushOwn(deadline);
    if (!(await source.catchUp(deadline))) return false;
    const topics = [...new Set(sources.map(({ topic }) => topic))];
    const starts = await new TopicScan(kafka.consumerClient, signal).positions(topics);
    const ends = await listOffsets(kafka.consumerClient, starts, 'latest', signal);
    this.noteEnds(starts, ends);
    let total: number | undefined;
    let done = 0;
    for (let flushAt = 0; ; await sleep(CHECK_INTERVAL_MS, signal)) {
      if (performance.now() >= flushAt) {
        await source.flush(name, deadline);
        flushAt = performance.now() + FLUSH_INTERVAL_MS;
      }
      const committed = new Map(
        (await group.read(signal)).map((position) => [partitionName(position), position.offset]),
      );
      const lag = starts.reduce((sum, start) => {
        const [end = 0n, offset = 0n] = [ends.get(partitionName(start)), committed.get(partitionName(start))];
        return sum + Math.max(0, Math.min(Number(end - offset), Number(end - start.offset)));
      }, 0);
      if (lag === 0 || performance.now() >= deadline) return lag === 0;
      if (total === undefined) meter.begin('Waiting for the sink to catch up', lag);
      total ??= lag;
      meter.add(total - lag - done);
      done = total - lag;
    }
  }
}

/** The tables whose topics the sink reads. */
async function topicsRead(
  { source, trip, request }: VerificationContext,
  config: Config,
): Promise<Map<LiveTable, string>> {
  const { topics: listed, 'topics.regex': pattern } = sinkSettings.read(config);
  const all: [LiveTable, string][] = [];
  for (const table of source.live.tables) all.push([table, await likelyTopic(trip, table)]);
  requireKnownTopics(request.topics, [...new Set(all.map(([, topic]) => topic))]);
  const isRead = (topic: string): boolean => (pattern ? pattern.test(topic) : listed.includes(topic));
  const unread = request.topics.find((topic) => !isRead(topic));
  const read = all.filter(
    ([, topic]) => isRead(topic) && (request.topics.length === 0 || request.topics.includes(topic)),
  );
  if (unread === undefined && read.length > 0) return new Map(read);
  throw toolError.NOTHING_TO_VERIFY(`The sink ${config.name} does not read ${unread ?? "any of the source's topics"}.`);
}

/** `config` is the sink's, with its placeholders resolved. */
export async function verifyCopy(
  context: VerificationContext,
  environment: WorkerEnvironment,
  config: Config,
  own: ConnectorContext,
): Promise<VerifyFindings> {
  const name = config.name ?? '';
  const plugin = connectorOf(environment, config);
  const connector = plugin.kind === 'sink' ? await plugin.load() : null;
  if (!connector) throw toolError.VERIFY_UNSUPPORTED(`${name} is not a sink, and so has no copy.`);
  if (!connector.openCopy)
    throw toolError.VERIFY_UNSUPPORTED(`${plugin.className} cannot read its destination for a comparison.`);
  const topics = await topicsRead(context, config);
  const kafka = new ConnectorKafkaClients(environment, config, `${name}-verify`, own.log);
  let pipeline: RecordPipeline | undefined;
  try {
    const groupId = consumerSettings.read(kafka.consumerConfig)['group.id'];
    const consumerGroup = `${await new Admin(kafka.consumerClient).clusterId(own.signal)}/${groupId}`;
    pipeline = await RecordPipeline.create(environment, config, own.log, { isSink: true });
    const stages = context.trip.java.stagesOf(pipeline);
    const copy = await connector.openCopy(config, { ...own, connectorName: name, consumerGroup });
    const sink = { name, kafka, group: new GroupOffsets(kafka.consumerClient, groupId) };
    const verification = new CopyVerification(
      { ...context, busyTopics: new Set(), lagMs: 0, path: new SinkPath(context.trip, pipeline, stages, copy) },
      sink,
      topics,
    );
    return await verification.run().finally(() => {
      verification.close();
      return copy.close();
    });
  } finally {
    pipeline?.close();
    await kafka.close();
  }
}
