import { connect, type Socket } from 'node:net';
import kafkajs, { type Admin } from 'kafkajs';
import { sleep } from '../src/api/index.js';
import { WireReader, WireWriter } from '../src/kafka/protocol/wire.js';
import { Attribute, BatchField } from '../src/kafka/records/batch-format.js';

const LEADER_WAIT_MS = 30_000;
const FETCH = { key: 1, version: 4 };
const LIST_OFFSETS = { key: 2, version: 2 };
const NOT_A_REPLICA = -1;
const READ_COMMITTED = 1;
const LATEST = -1n;
const FETCH_BYTES = 8 * 1024 * 1024;

interface End {
  readonly partition: number;
  readonly errorCode: number;
  readonly offset: bigint;
}

/**
 * Topics on a single broker. Counting owes nothing to the client being measured, and uses a bare socket because
 * polling through kafkajs takes CPU from the workers. One call at a time.
 */
export class Topics {
  private readonly socket: Socket;
  private readonly chunks: AsyncIterator<Buffer>;
  private readonly partitions = new Map<string, number>();

  constructor(private readonly bootstrap: string) {
    const { hostname, port } = new URL(`tcp://${bootstrap}`);
    this.socket = connect({ host: hostname, port: Number(port), noDelay: true });
    // The next count reports a lost connection.
    this.socket.on('error', () => {});
    this.chunks = this.socket[Symbol.asyncIterator]();
  }

  async create(topic: string, signal: AbortSignal, numPartitions = 1): Promise<void> {
    this.partitions.set(topic, numPartitions);
    await this.asAdmin((admin) => admin.createTopics({ topics: [{ topic, numPartitions }], waitForLeaders: false }));
    const deadline = Date.now() + LEADER_WAIT_MS;
    while ((await this.ends(topic)).some(({ errorCode }) => errorCode !== 0) && Date.now() < deadline) {
      await sleep(20, signal);
    }
  }

  /** The offsets that a read_committed consumer can reach. A transaction's marker takes one. */
  async count(topic: string): Promise<number> {
    let total = 0;
    for (const { errorCode, offset } of await this.ends(topic)) {
      if (errorCode !== 0) throw new Error(`The broker gave error ${errorCode} for the end offset of ${topic}.`);
      total += Number(offset);
    }
    return total;
  }

  /** Leaves out markers, for which it fetches the whole topic. Throws if a transaction was aborted. */
  async countCommitted(topic: string): Promise<number> {
    let records = 0;
    for (const { partition, offset: end } of await this.ends(topic)) {
      for (let next = 0n; next < end; ) {
        for (const batch of wholeBatches(await this.fetch(topic, partition, next))) {
          if (!(batch.readInt16BE(BatchField.ATTRIBUTES) & Attribute.CONTROL))
            records += batch.readInt32BE(BatchField.COUNT);
          next =
            batch.readBigInt64BE(BatchField.BASE_OFFSET) + BigInt(batch.readInt32BE(BatchField.LAST_OFFSET_DELTA) + 1);
        }
      }
    }
    return records;
  }

  delete(topic: string): Promise<void> {
    return this.asAdmin((admin) => admin.deleteTopics({ topics: [topic] }));
  }

  close(): void {
    this.socket.destroy();
  }

  private async ends(topic: string): Promise<End[]> {
    const partitions = this.partitions.get(topic) ?? 1;
    const body = new WireWriter().int32(NOT_A_REPLICA).int8(READ_COMMITTED).int32(1).string(topic).int32(partitions);
    for (let partition = 0; partition < partitions; partition++) body.int32(partition).int64(LATEST);
    const reply = await this.askOfOneTopic(LIST_OFFSETS, body);
    return reply.array(() => {
      const [partition, errorCode, , offset] = [reply.int32(), reply.int16(), reply.int64(), reply.int64()];
      return { partition, errorCode, offset };
    });
  }

  private async fetch(topic: string, partition: number, offset: bigint): Promise<Buffer> {
    const [maxWaitMs, minBytes] = [0, 0];
    const body = new WireWriter().int32(NOT_A_REPLICA).int32(maxWaitMs).int32(minBytes).int32(FETCH_BYTES);
    body.int8(READ_COMMITTED).int32(1).string(topic).int32(1).int32(partition).int64(offset).int32(FETCH_BYTES);
    const reply = await this.askOfOneTopic(FETCH, body);
    reply.skip(8); // one partition, and its number
    const errorCode = reply.int16();
    if (errorCode !== 0) throw new Error(`The broker gave error ${errorCode} for a fetch from ${topic}.`);
    reply.skip(16); // the high watermark and the last stable offset
    if (reply.int32() > 0) throw new Error(`A transaction in ${topic} was aborted.`);
    return reply.slice(reply.int32()) ?? Buffer.alloc(0);
  }

  /** Returns the reply from its partitions on. */
  private async askOfOneTopic({ key, version }: typeof FETCH, body: WireWriter): Promise<WireReader> {
    const header = new WireWriter().int16(key).int16(version).int32(0).string(null);
    this.socket.write(Buffer.concat(new WireWriter().bytes([...header.finish(), ...body.finish()]).finish()));
    const chunks: Buffer[] = [];
    for (let length = 0; length < 4 || length < 4 + Buffer.concat(chunks, 4).readInt32BE(); ) {
      const { done, value } = await this.chunks.next();
      if (done) throw new Error('The broker closed the connection.');
      chunks.push(value);
      length += value.length;
    }
    // After the length, the correlation id, the throttle time and the count of topics.
    const reply = new WireReader(Buffer.concat(chunks), 16);
    reply.string();
    return reply;
  }

  private async asAdmin<T>(work: (admin: Admin) => Promise<T>): Promise<T> {
    const admin = new kafkajs.Kafka({ brokers: [this.bootstrap], logLevel: kafkajs.logLevel.NOTHING }).admin();
    await admin.connect();
    return work(admin).finally(() => admin.disconnect());
  }
}

/** A fetch may end in the middle of a batch. */
function* wholeBatches(bytes: Buffer): Generator<Buffer> {
  for (let start = 0; start + BatchField.RECORDS <= bytes.length; ) {
    const end = start + BatchField.LEADER_EPOCH + bytes.readInt32BE(start + BatchField.LENGTH);
    if (end > bytes.length) return;
    yield bytes.subarray(start, end);
    start = end;
  }
}
