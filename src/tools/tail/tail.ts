import type { Config } from '../../api/index.js';
import {
  Admin,
  type FetchedRecord,
  type KafkaClient,
  listOffsets,
  partitionName,
  partitionsOf,
  TopicReader,
} from '../../kafka/index.js';
import { type ConnectorCall, connectorOf } from '../../runtime/calls/connector-calls.js';
import { withTimeout } from '../../support/waiting.js';
import { type SampleRecord, show } from '../sample-record.js';
import { decodeSamples } from './decoding.js';

/** Reading to the end waits for open transactions, which may stay open for long. */
const READ_TIMEOUT_MS = 3000;
const TOPICS_AT_ONCE = 8;
const MAX_PAGE_RECORDS = 2000;
const MAX_PAGE_BYTES = 8 * 1024 * 1024;

/** The next offset to read, by partition name. */
export type TailCursor = Readonly<Record<string, string>>;

export interface TailRequest {
  readonly topics: readonly string[];
  /** Without a cursor, this many of the latest records are wanted. */
  readonly last: number;
  readonly cursor: TailCursor | null;
}

export interface TailPage {
  readonly records: readonly SampleRecord[];
  readonly cursor: TailCursor;
}

function sampleOf({ topic, partition, offset, timestamp, key, value, headers }: FetchedRecord): SampleRecord {
  const shown = headers.map((header) => ({ key: header.key, value: show(header.value) }));
  return { topic, partition, offset: String(offset), timestamp, key: show(key), value: show(value), headers: shown };
}

class Tail implements TailPage {
  records: SampleRecord[] = [];
  readonly cursor: Record<string, string> = {};
  readonly originals = new WeakMap<SampleRecord, FetchedRecord>();
  private bytes = 0;

  constructor(
    private readonly client: KafkaClient,
    private readonly request: TailRequest,
    private readonly signal: AbortSignal,
  ) {}

  async read(topic: string): Promise<void> {
    const { client, request, signal } = this;
    const partitions = partitionsOf(topic, (await new Admin(client).partitionCount(topic, signal)) ?? 0);
    const ends = await listOffsets(client, partitions, 'latest', signal);
    const startAt = new Map<number, bigint>();
    let isBehind = false;
    for (const one of partitions) {
      const name = partitionName(one);
      const end = ends.get(name) ?? 0n;
      // Each record may be followed by a transaction's marker, which takes an offset too.
      const wanted = request.cursor ? BigInt(request.cursor[name] ?? 0) : end - BigInt(2 * request.last);
      const start = wanted < 0n || wanted > end ? 0n : wanted;
      startAt.set(one.partition, start);
      this.cursor[name] = String(start);
      isBehind ||= start < end;
    }
    if (!isBehind || this.isFull || !(await this.readToEnd(topic, startAt))) return;
    for (const [name, end] of ends) if (end > BigInt(this.cursor[name] ?? 0)) this.cursor[name] = String(end);
  }

  private get isFull(): boolean {
    return this.request.cursor !== null && (this.records.length >= MAX_PAGE_RECORDS || this.bytes >= MAX_PAGE_BYTES);
  }

  /** False if the page filled up or the time ran out first. */
  private async readToEnd(topic: string, startAt: ReadonlyMap<number, bigint>): Promise<boolean> {
    const cutShort = new Error('The page is complete');
    const reader: TopicReader = new TopicReader(this.client, {
      topic,
      startAt,
      isolation: 'read_committed',
      onRecords: (records) => {
        this.take(records);
        if (this.isFull) void reader.stop();
      },
    });
    try {
      await reader.start(this.signal);
      await withTimeout(
        READ_TIMEOUT_MS,
        () => cutShort,
        (signal) => reader.readToEnd(signal),
        this.signal,
      );
      return !this.isFull;
    } catch (error) {
      if (error !== cutShort && !this.isFull) throw error;
      return false;
    } finally {
      await reader.stop();
    }
  }

  private take(records: readonly FetchedRecord[]): void {
    const { cursor, last } = this.request;
    for (const record of cursor ? records : records.slice(-last)) {
      if (this.isFull) return;
      const sample = sampleOf(record);
      this.records.push(sample);
      this.originals.set(sample, record);
      this.bytes += (record.key?.length ?? 0) + (record.value?.length ?? 0);
      this.cursor[partitionName(record)] = String(record.offset + 1n);
    }
    if (!cursor) this.records = this.records.sort((a, b) => (a.timestamp ?? 0) - (b.timestamp ?? 0)).slice(-last);
  }
}

/** Reads committed records with the connector's own Kafka settings, and joins no group. */
export async function tail(call: ConnectorCall, config: Config, request: TailRequest): Promise<TailPage> {
  const kafka = await call.kafka();
  const isSink = connectorOf(call.environment, config).kind === 'sink';
  const page = new Tail(isSink ? kafka.consumerClient : kafka.producerClient, request, call.context.signal);
  for (let first = 0; first < request.topics.length; first += TOPICS_AT_ONCE) {
    await Promise.all(request.topics.slice(first, first + TOPICS_AT_ONCE).map((topic) => page.read(topic)));
  }
  return { records: await decodeSamples(call, config, page.records, page.originals), cursor: page.cursor };
}
