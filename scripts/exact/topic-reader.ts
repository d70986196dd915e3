// Penstock's client must have no part in the verdict, and kafkajs's consumer mishandles aborted transactions.
// So this speaks version 4 of Kafka's Fetch itself, to one broker and without compression.
import { connect } from 'node:net';

export interface KafkaRecord {
  readonly key: string | null;
  readonly value: string | null;
  readonly headers: readonly (string | null)[];
  readonly aborted: boolean;
}

interface Partition {
  nextOffset: bigint;
  readonly records: KafkaRecord[];
}

const MAX_PARTITIONS = 3;
const MAX_BYTES = 64 << 20;
const TIMEOUT_MS = 30_000;
/** The partition does not exist, or is still being created. */
const ABSENT_CODES = [3, 5, 6];
const ATTRIBUTES = { compression: 0x07, transactional: 0x10, control: 0x20 };

class Cursor {
  private at = 0;

  constructor(private readonly buffer: Buffer) {}

  get remaining(): number {
    return this.buffer.length - this.at;
  }

  bytes(length: number): Buffer {
    this.at += length;
    return this.buffer.subarray(this.at - length, this.at);
  }

  int(length: number): number {
    return this.bytes(length).readIntBE(0, length);
  }

  long(): bigint {
    return this.bytes(8).readBigInt64BE();
  }

  varint(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes(1).readUInt8();
      value += (byte & 127) * scale;
      if (byte < 128) return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
    }
  }

  text(): string | null {
    const length = this.varint();
    return length < 0 ? null : this.bytes(length).toString();
  }

  array<T>(read: () => T): T[] {
    return Array.from({ length: Math.max(0, this.int(4)) }, read);
  }
}

function int(length: number, value: number | bigint): Buffer {
  const buffer = Buffer.alloc(8);
  buffer.writeBigInt64BE(BigInt(value));
  return buffer.subarray(8 - length);
}

const string = (text: string): Buffer[] => [int(2, Buffer.byteLength(text)), Buffer.from(text)];

function fetchRequest(topics: ReadonlyMap<string, readonly Partition[]>): Buffer {
  const header = [int(2, 1), int(2, 4), int(4, 0), ...string('exact')];
  // As a consumer, with no wait, and read_committed.
  const limits = [int(4, -1), int(4, 0), int(4, 0), int(4, MAX_BYTES), int(1, 1)];
  const wanted = [...topics].flatMap(([topic, partitions]) => [
    ...string(topic),
    int(4, partitions.length),
    ...partitions.flatMap(({ nextOffset }, index) => [int(4, index), int(8, nextOffset), int(4, MAX_BYTES)]),
  ]);
  const body = Buffer.concat([...header, ...limits, int(4, topics.size), ...wanted]);
  return Buffer.concat([int(4, body.length), body]);
}

async function exchange(broker: string, request: Buffer): Promise<Cursor> {
  const { hostname, port } = new URL(`tcp://${broker}`);
  const socket = connect({ host: hostname, port: Number(port), signal: AbortSignal.timeout(TIMEOUT_MS) });
  socket.write(request);
  let reply = Buffer.alloc(0);
  for await (const chunk of socket) {
    reply = Buffer.concat([reply, chunk]);
    if (reply.length >= 4 && reply.length >= 4 + reply.readInt32BE()) return new Cursor(reply.subarray(4));
  }
  throw new Error(`The broker at ${broker} closed the connection.`);
}

function readRecord(batch: Cursor, aborted: boolean): KafkaRecord {
  const record = new Cursor(batch.bytes(batch.varint()));
  // The attributes, and the deltas of the timestamp and the offset.
  record.bytes(1);
  record.varint();
  record.varint();
  const [key, value] = [record.text(), record.text()];
  return { key, value, headers: Array.from({ length: 2 * record.varint() }, () => record.text()), aborted };
}

function readPartition(reply: Cursor, topic: string, partitions: readonly Partition[]): void {
  const partition = partitions[reply.int(4)] as Partition;
  const error = reply.int(2);
  if (error !== 0 && !ABSENT_CODES.includes(error)) throw new Error(`Fetching ${topic} gave error ${error}.`);
  // The high watermark and the last stable offset.
  reply.bytes(16);
  let aborts = reply.array(() => ({ producer: reply.long(), firstOffset: reply.long() }));
  const batches = new Cursor(reply.bytes(Math.max(0, reply.int(4))));
  while (batches.remaining >= 12) {
    const [offset, length] = [batches.long(), batches.int(4)];
    if (length > batches.remaining) return;
    const batch = new Cursor(batches.bytes(length));
    // The leader epoch, the magic byte and the checksum.
    batch.bytes(9);
    const attributes = batch.int(2);
    if (attributes & ATTRIBUTES.compression) throw new Error(`${topic} has compressed records.`);
    partition.nextOffset = offset + BigInt(batch.int(4)) + 1n;
    // Two timestamps come before the producer, and its epoch and sequence after it.
    const producer = batch.bytes(30).readBigInt64BE(16);
    const open = aborts.filter((abort) => abort.producer === producer && abort.firstOffset <= offset);
    if (attributes & ATTRIBUTES.control) aborts = aborts.filter((abort) => !open.includes(abort));
    else {
      const aborted = (attributes & ATTRIBUTES.transactional) !== 0 && open.length > 0;
      partition.records.push(...batch.array(() => readRecord(batch, aborted)));
    }
  }
}

/** Keeps all that it has read of some topics. */
export class TopicReader {
  private readonly topics = new Map<string, Partition[]>();

  constructor(private readonly broker: string) {}

  /** Reads what is new in these topics, and in those that it was given before. */
  async catchUp(topics: readonly string[]): Promise<void> {
    for (const topic of topics.filter((name) => !this.topics.has(name))) {
      const partitions = Array.from({ length: MAX_PARTITIONS }, () => ({ nextOffset: 0n, records: [] }));
      this.topics.set(topic, partitions);
    }
    const reply = await exchange(this.broker, fetchRequest(this.topics));
    // The correlation id and the throttle time.
    reply.bytes(8);
    reply.array(() => {
      const topic = reply.bytes(reply.int(2)).toString();
      return reply.array(() => readPartition(reply, topic, this.topics.get(topic) ?? []));
    });
  }

  /** The records of each partition, in order. */
  partitionsOf(topic: string): KafkaRecord[][] {
    return (this.topics.get(topic) ?? []).map(({ records }) => records);
  }
}
