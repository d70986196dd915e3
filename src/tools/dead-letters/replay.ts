import { type Config, messageOf } from '../../api/index.js';
import type { Isolation } from '../../kafka/fetch/fetch-request.js';
import {
  consumerSettings,
  encodeHeaders,
  type FetchedRecord,
  listOffsets,
  type Position,
  Producer,
  partitionName,
} from '../../kafka/index.js';
import { connectorOf, runnableConfig } from '../../runtime/calls/connector-calls.js';
import type { OperationCall } from '../../runtime/calls/operations.js';
import { RecordPipeline } from '../../runtime/pipeline/record-pipeline.js';
import { CONTEXT_PREFIX } from '../../runtime/sink/dead-letter-headers.js';
import type { LetterToReplay } from '../../runtime/task/task-requests.js';
import { commonError } from '../../support/error-codes.js';
import { fingerprint } from '../../support/value-text.js';
import { ProgressMeter } from '../progress-meter.js';
import { TopicScan } from '../topic-scan.js';
import { type EffectOutcome, EffectReader } from './effect-reader.js';
import { type HeldSink, whileHeld } from './held-sink.js';
import { keyOf, LaterRecords, type Place, placeName, type WatchedRecord } from './later-records.js';
import { type DeadLetter, DeadLetterTopic, letterOf, ownHeaders } from './letters.js';
import type { ReplayReport, ReplayRequest } from './report.js';

/** The sink's topics are read once for each window of letters, of which only a few hundred bytes each are kept. */
const WINDOW_LETTERS = 100_000;
/** The sink's own records wait while a batch is written. */
const BATCH = { letters: 1000, bytes: 1024 * 1024 };
/** A task that has just started or moved may need this long to get back to where it wrote a letter. */
const RETURN_MS = 10_000;
const FLUSH_TIMEOUT_MS = 60_000;
const PRODUCER_BYTES = 8 * 1024 * 1024;

/** What the first reading made of a letter. */
type Entry = WatchedRecord | { readonly place: Place; readonly problem: string } | 'superseded' | 'unplaced';

const contentOf = ({ timestamp, key, value }: FetchedRecord): string => fingerprint([timestamp, key, value]);

const base64 = (bytes: Buffer | null): string | null => bytes?.toString('base64') ?? null;

const hasPassed = ({ positions }: HeldSink, place: Place): boolean =>
  place.offset < BigInt(positions.get(partitionName(place))?.offset ?? 0);

interface SinkSide {
  readonly reader: EffectReader;
  readonly isolation: Isolation;
  /** Writes to the dead-letter topic. */
  readonly producer: Producer;
}

/**
 * Replays one window of one partition of the dead-letter topic. It reads the letters, and then the sink's topics from the
 * earliest of them, to learn which rows have been written since. Each batch is then applied while the tasks are held and
 * the topics have been read to their ends, so that no newer record can slip in between.
 */
class Window {
  private readonly entries = new Map<bigint, Entry>();
  private readonly places = new Set<string>();
  private readonly later = new LaterRecords();
  private readonly topicScan: TopicScan;
  private topics: readonly string[] = [];
  private earliestTime = Number.POSITIVE_INFINITY;
  private returnDeadline: number | undefined;

  constructor(
    private readonly call: OperationCall,
    private readonly topic: DeadLetterTopic,
    private readonly sink: SinkSide,
    private readonly meter: ProgressMeter,
    private readonly counts: { -readonly [Name in keyof ReplayReport]: number },
  ) {
    this.topicScan = new TopicScan(topic.client, call.context.signal, sink.isolation);
  }

  /** Resolves to where the next window begins. */
  async run(start: Position): Promise<Position> {
    const end = await this.readLetters(start);
    const { meter, entries } = this;
    if (entries.size > 0) await this.readTopics();
    meter.begin('Replaying the dead letters', entries.size);
    let batch: DeadLetter[] = [];
    let [from, bytes] = [start, 0];
    const finishBatch = async (next: Position): Promise<void> => {
      if (batch.length > 0)
        await this.replay(`${partitionName(from)}@${from.offset} ${batch[0]?.stored.timestamp}`, batch);
      await this.call.storeOffsets([this.topic.offsetAt(next)]);
      meter.add(batch.length);
      [batch, from, bytes] = [[], next, 0];
    };
    await this.eachLetter(start, end.offset, async (letter) => {
      const { key, value, offset } = letter.stored;
      bytes += (key?.length ?? 0) + (value?.length ?? 0);
      if (batch.push(letter) >= BATCH.letters || bytes >= BATCH.bytes)
        await finishBatch({ ...start, offset: offset + 1n });
    });
    await finishBatch(end);
    return end;
  }

  private async eachLetter(
    start: Position,
    end: bigint,
    take: (letter: DeadLetter) => Promise<void>,
    isEnough?: () => boolean,
  ): Promise<void> {
    const { connectorName, signal } = this.call.context;
    const takeAll = async (records: readonly FetchedRecord[]): Promise<void> => {
      for (const record of records) {
        signal.throwIfAborted();
        const letter = record.offset < end && !isEnough?.() ? letterOf(record, connectorName) : null;
        if (letter) await take(letter);
      }
    };
    await new TopicScan(this.topic.client, signal).read([start], takeAll, {
      ends: new Map([[partitionName(start), end]]),
      isEnough,
    });
  }

  private async readLetters(start: Position): Promise<Position> {
    const { entries, meter } = this;
    const end = this.topic.ends.get(partitionName(start)) ?? 0n;
    const unplaced = new Map<string, bigint[]>();
    let last = start.offset;
    meter.begin('Reading the dead letters', Number(end - start.offset));
    const take = async ({ stored, origin }: DeadLetter): Promise<void> => {
      last = stored.offset;
      this.earliestTime = Math.min(this.earliestTime, stored.timestamp);
      entries.set(
        last,
        origin ? await this.entryOf({ ...stored, ...origin, headers: ownHeaders(stored) }) : 'unplaced',
      );
      if (!origin && !unplaced.get(contentOf(stored))?.push(last)) unplaced.set(contentOf(stored), [last]);
      meter.add(1);
    };
    const isFull = (): boolean => entries.size >= WINDOW_LETTERS;
    await this.eachLetter(start, end, take, isFull);
    if (entries.size > 0) {
      this.topics = await whileHeld(this.call, async ({ positions }) => [
        ...new Set([...positions.values()].map(({ topic }) => topic)),
      ]);
    }
    if (unplaced.size > 0) await this.findOrigins(unplaced);
    return { ...start, offset: isFull() ? last + 1n : end };
  }

  private async entryOf(record: FetchedRecord): Promise<Entry> {
    const { topic, partition, offset, timestamp } = record;
    const place = { topic, partition, offset, timestamp };
    if (this.places.has(placeName(place))) return 'superseded';
    this.places.add(placeName(place));
    const [outcome] = (await this.sink.reader.effectsOf([record])) as [EffectOutcome];
    if ('error' in outcome) return { place, problem: messageOf(outcome.error) };
    if (!outcome.result) return 'superseded';
    const watched = { place, effect: outcome.result, key: keyOf(record) };
    this.later.watch(watched);
    return watched;
  }

  /** Where to read each of the sink's partitions from, so as to see every record after any of the letters. */
  private async starts(): Promise<Position[]> {
    const { client } = this.topic;
    const { signal } = this.call.context;
    const earliest = await new TopicScan(client, signal).positions(this.topics);
    const [byTime, ends] = [
      await listOffsets(client, earliest, this.earliestTime, signal),
      await listOffsets(client, earliest, 'latest', signal, this.sink.isolation),
    ];
    const offsets = new Map([...byTime].map(([name, offset]) => [name, offset < 0n ? (ends.get(name) ?? 0n) : offset]));
    for (const entry of this.entries.values()) {
      if (typeof entry === 'string') continue;
      const name = partitionName(entry.place);
      if (entry.place.offset < (offsets.get(name) ?? 0n)) offsets.set(name, entry.place.offset);
    }
    return earliest.map((first) => {
      const offset = offsets.get(partitionName(first)) ?? 0n;
      return offset > first.offset ? { ...first, offset } : first;
    });
  }

  /** A letter without context headers has the time, the key and the value of its record, which is enough to find that. */
  private async findOrigins(unplaced: Map<string, bigint[]>): Promise<void> {
    const { meter } = this;
    meter.begin('Looking for the records of letters that have no context headers');
    const scan = new TopicScan(this.topic.client, this.call.context.signal, this.sink.isolation);
    await scan.read(await this.starts(), async (records) => {
      for (const record of records) {
        const letter = unplaced.get(contentOf(record))?.shift();
        if (letter !== undefined) this.entries.set(letter, await this.entryOf(record));
      }
      meter.add(records.length);
    });
  }

  private async readTopics(): Promise<void> {
    const starts = await this.starts();
    const ends = await listOffsets(this.topic.client, starts, 'latest', this.call.context.signal, this.sink.isolation);
    for (const start of starts) this.topicScan.reached.set(partitionName(start), start.offset);
    const total = starts.reduce(
      (sum, start) => sum + Math.max(0, Number((ends.get(partitionName(start)) ?? 0n) - start.offset)),
      0,
    );
    this.meter.begin('Looking for later records of the same rows', total);
    await this.readOn(this.topics, (count) => this.meter.add(count));
  }

  /** Reads as far as the sink could have. */
  private async readOn(topics: readonly string[], onRead?: (count: number) => void): Promise<void> {
    const { topicScan, later, places } = this;
    const starts = await topicScan.positions(topics);
    const ends = await listOffsets(this.topic.client, starts, 'latest', this.call.context.signal, this.sink.isolation);
    const take = async (records: readonly FetchedRecord[]): Promise<void> => {
      for (const [index, outcome] of (await this.sink.reader.effectsOf(records)).entries()) {
        const record = records[index] as FetchedRecord;
        later.note(record, 'result' in outcome ? outcome.result : undefined, places.has(placeName(record)));
      }
      onRead?.(records.length);
    };
    await topicScan.read(starts, take, { ends });
  }

  private async replay(batchId: string, letters: readonly DeadLetter[]): Promise<void> {
    const { counts } = this;
    const kept = new Map<DeadLetter, string>();
    const waiting = new Set<DeadLetter>();
    for (const letter of letters) {
      const entry = this.entries.get(letter.stored.offset) as Entry;
      if (entry === 'unplaced') counts.discarded++;
      else if (entry === 'superseded') counts.superseded++;
      else if ('problem' in entry) kept.set(letter, entry.problem);
      else waiting.add(letter);
    }
    if (waiting.size > 0) {
      await this.readOn(this.topics);
      await whileHeld(this.call, (sink) => this.apply(sink, batchId, waiting, kept));
    }
    for (const letter of letters) if (kept.has(letter)) this.keep(letter, kept.get(letter) as string);
    // A batch that has been applied is finished also after a cancel, or it would be offered again.
    await this.sink.producer.flush(AbortSignal.timeout(FLUSH_TIMEOUT_MS));
    counts.failed += kept.size;
  }

  private async apply(
    sink: HeldSink,
    batchId: string,
    waiting: Set<DeadLetter>,
    kept: Map<DeadLetter, string>,
  ): Promise<void> {
    const { counts } = this;
    const placeOf = ({ stored }: DeadLetter): Place => (this.entries.get(stored.offset) as WatchedRecord).place;
    if (![...waiting].every((letter) => hasPassed(sink, placeOf(letter)))) {
      this.returnDeadline ??= performance.now() + RETURN_MS;
      if (performance.now() < this.returnDeadline) throw commonError.TASK_NOT_READY('The sink is behind its letters.');
    }
    await this.readOn([...new Set([...this.topics, ...[...sink.positions.values()].map(({ topic }) => topic)])]);
    const byTask = new Map<number, Map<DeadLetter, LetterToReplay>>();
    for (const letter of waiting) {
      const watched = this.entries.get(letter.stored.offset) as WatchedRecord;
      const { place } = watched;
      const position = sink.positions.get(partitionName(place));
      const judgement = this.later.judge(watched);
      if (judgement.verdict === 'apply' && position && hasPassed(sink, place)) {
        const { key, value, offset } = letter.stored;
        const headers = ownHeaders(letter.stored).map(({ key: name, value: bytes }) => [name, base64(bytes)] as const);
        const record = { ...place, offset: String(place.offset), key: base64(key), value: base64(value), headers };
        const ofTask = byTask.get(position.task) ?? new Map<DeadLetter, LetterToReplay>();
        byTask.set(
          position.task,
          ofTask.set(letter, { ...record, position: Number(offset), fields: judgement.fields }),
        );
        continue;
      }
      waiting.delete(letter);
      if (judgement.verdict === 'superseded') counts.superseded++;
      else if (!position) kept.set(letter, `The sink does not read ${partitionName(place)} now.`);
      else
        kept.set(
          letter,
          judgement.verdict === 'unsafe'
            ? judgement.reason
            : 'The sink has yet to pass this record, and so reads it itself.',
        );
    }
    for (const [task, letters] of byTask) {
      const failed = await sink.replay(task, batchId, [...letters.values()]);
      counts.failed += failed;
      counts.applied += letters.size - failed;
      for (const letter of letters.keys()) waiting.delete(letter);
    }
  }

  /** Puts a letter at the end of the topic again, with its present cause. */
  private keep({ stored, stage }: DeadLetter, reason: string): void {
    const { place } = this.entries.get(stored.offset) as { place: Place };
    const context = {
      topic: place.topic,
      partition: place.partition,
      offset: place.offset,
      'connector.name': this.call.context.connectorName,
      stage: stage ?? 'TASK_PUT',
      'exception.message': this.call.secrets.redact(reason),
    };
    const added = Object.entries(context).map(([name, text]) => ({
      key: CONTEXT_PREFIX + name,
      value: Buffer.from(String(text)),
    }));
    const { topic, partition, timestamp, key, value } = stored;
    this.sink.producer.append(
      topic,
      partition,
      timestamp,
      key,
      value,
      encodeHeaders([...ownHeaders(stored), ...added]),
    );
  }
}

async function discard(call: OperationCall, topic: DeadLetterTopic, meter: ProgressMeter): Promise<number> {
  const { connectorName, signal } = call.context;
  let count = 0;
  meter.begin('Counting the dead letters', topic.size);
  const take = (records: readonly FetchedRecord[]): void => {
    for (const record of records) {
      if (record.offset < (topic.ends.get(partitionName(record)) ?? 0n) && letterOf(record, connectorName)) count++;
    }
    meter.add(records.length);
  };
  await new TopicScan(topic.client, signal).read(topic.starts, take, { ends: topic.ends });
  await call.storeOffsets(
    topic.starts.map((start) => topic.offsetAt({ ...start, offset: topic.ends.get(partitionName(start)) ?? 0n })),
  );
  return count;
}

/** Deals with the letters that are in the topic when it begins. */
export async function replayDeadLetters(
  call: OperationCall,
  raw: Config,
  request: ReplayRequest,
): Promise<ReplayReport> {
  const { environment, secrets, context } = call;
  const meter = new ProgressMeter((progress) => call.onProgress(progress));
  const config = await runnableConfig(environment, secrets, raw);
  const topic = await DeadLetterTopic.open(call, config);
  const counts = { applied: 0, superseded: 0, failed: 0, discarded: 0 };
  if (request.discard) return { ...counts, discarded: await discard(call, topic, meter) };
  const plugin = connectorOf(environment, config);
  const connector = plugin.kind === 'sink' ? await plugin.load() : null;
  const kafka = await call.kafka();
  const pipeline = await RecordPipeline.create(environment, config, context.log, { isSink: true });
  const sink: SinkSide = {
    reader: new EffectReader(pipeline, connector?.rowEffects?.(config), context.signal),
    isolation: consumerSettings.read(kafka.consumerConfig)['isolation.level'],
    producer: new Producer(kafka.producerClient, kafka.producerConfig, {
      log: context.log,
      byteLimit: () => PRODUCER_BYTES,
    }),
  };
  try {
    for (let position of topic.starts) {
      while (position.offset < (topic.ends.get(partitionName(position)) ?? 0n)) {
        position = await new Window(call, topic, sink, meter, counts).run(position);
      }
    }
    return counts;
  } finally {
    sink.producer.close();
    pipeline.close();
  }
}
