import { connect, type Socket } from 'node:net';
import kafkajs, { type Admin } from 'kafkajs';
import { sleep } from '../src/api/index.js';

const LEADER_WAIT_MS = 30_000;

/** ListOffsets version 1, for the end of partition 0. */
function endOffsetRequest(topic: string): Buffer {
  const request = Buffer.alloc(40 + Buffer.byteLength(topic));
  let at = request.writeInt32BE(request.length - 4);
  at = request.writeInt16BE(2, at); // API key
  at = request.writeInt16BE(1, at); // API version
  at = request.writeInt32BE(0, at); // correlation id
  at = request.writeInt16BE(-1, at); // no client id
  at = request.writeInt32BE(-1, at); // not a replica
  at = request.writeInt32BE(1, at); // one topic
  at = request.writeInt16BE(Buffer.byteLength(topic), at);
  at += request.write(topic, at);
  at = request.writeInt32BE(1, at); // one partition
  at = request.writeInt32BE(0, at);
  request.writeBigInt64BE(-1n, at); // the latest offset
  return request;
}

/**
 * One-partition topics on a single broker. Counting owes nothing to the code being measured, and uses a bare socket
 * because polling through kafkajs takes CPU from the workers.
 */
export class Topics {
  private readonly socket: Socket;
  private readonly chunks: AsyncIterator<Buffer>;

  constructor(private readonly bootstrap: string) {
    const { hostname, port } = new URL(`tcp://${bootstrap}`);
    this.socket = connect({ host: hostname, port: Number(port), noDelay: true });
    // The next count reports a lost connection.
    this.socket.on('error', () => {});
    this.chunks = this.socket[Symbol.asyncIterator]();
  }

  async create(topic: string, signal: AbortSignal): Promise<void> {
    await this.asAdmin((admin) => admin.createTopics({ topics: [{ topic, numPartitions: 1 }], waitForLeaders: false }));
    const deadline = Date.now() + LEADER_WAIT_MS;
    while ((await this.endOffset(topic)).errorCode !== 0 && Date.now() < deadline) await sleep(20, signal);
  }

  /** One call at a time. */
  async count(topic: string): Promise<number> {
    const { errorCode, offset } = await this.endOffset(topic);
    if (errorCode !== 0) throw new Error(`The broker gave error ${errorCode} for the end offset of ${topic}.`);
    return offset;
  }

  delete(topic: string): Promise<void> {
    return this.asAdmin((admin) => admin.deleteTopics({ topics: [topic] }));
  }

  close(): void {
    this.socket.destroy();
  }

  private async endOffset(topic: string): Promise<{ errorCode: number; offset: number }> {
    this.socket.write(endOffsetRequest(topic));
    let reply = Buffer.alloc(0);
    while (reply.length < 4 || reply.length < 4 + reply.readInt32BE()) {
      const { done, value } = await this.chunks.next();
      if (done) throw new Error('The broker closed the connection.');
      reply = Buffer.concat([reply, value]);
    }
    // The reply ends with the partition's error code, a timestamp and the offset.
    return { errorCode: reply.readInt16BE(reply.length - 18), offset: Number(reply.readBigInt64BE(reply.length - 8)) };
  }

  private async asAdmin<T>(work: (admin: Admin) => Promise<T>): Promise<T> {
    const admin = new kafkajs.Kafka({ brokers: [this.bootstrap], logLevel: kafkajs.logLevel.NOTHING }).admin();
    await admin.connect();
    return work(admin).finally(() => admin.disconnect());
  }
}
