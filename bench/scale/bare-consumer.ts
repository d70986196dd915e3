import { connect, type Socket } from 'node:net';

const MAX_WAIT_MS = 500;
const NOT_LEADER = 6;
const MAX_BYTES = 4 * 1024 * 1024;

/** Places in a record batch. */
const LENGTH_AT = 8;
const LENGTH_END = 12;
const COUNT_AT = 57;

/** Fetch version 4, for partition 0. The broker answers as soon as it has a record. */
function fetchRequest(topic: string, offset: number): Buffer {
  const request = Buffer.alloc(57 + Buffer.byteLength(topic));
  let at = request.writeInt32BE(request.length - 4);
  at = request.writeInt16BE(1, at); // API key
  at = request.writeInt16BE(4, at); // API version
  at = request.writeInt32BE(0, at); // correlation id
  at = request.writeInt16BE(-1, at); // no client id
  at = request.writeInt32BE(-1, at); // not a replica
  at = request.writeInt32BE(MAX_WAIT_MS, at);
  at = request.writeInt32BE(1, at); // the fewest bytes
  at = request.writeInt32BE(MAX_BYTES, at);
  at = request.writeInt8(0, at); // read uncommitted
  at = request.writeInt32BE(1, at); // one topic
  at = request.writeInt16BE(Buffer.byteLength(topic), at);
  at += request.write(topic, at);
  at = request.writeInt32BE(1, at); // one partition
  at = request.writeInt32BE(0, at);
  at = request.writeBigInt64BE(BigInt(offset), at);
  request.writeInt32BE(MAX_BYTES, at);
  return request;
}

/** Follows a one-partition topic from its start. It owes nothing to the code being measured, and takes little CPU. */
export class BareConsumer {
  /** The number of records fetched so far. */
  offset = 0;
  private readonly socket: Socket;
  private readonly chunks: AsyncIterator<Buffer>;

  constructor(
    bootstrap: string,
    private readonly topic: string,
  ) {
    const { hostname, port } = new URL(`tcp://${bootstrap}`);
    // The next fetch reports a lost connection.
    this.socket = connect({ host: hostname, port: Number(port), noDelay: true }).on('error', () => {});
    this.chunks = this.socket[Symbol.asyncIterator]();
  }

  /** The next whole batches, or none after a wait. One call at a time. */
  async fetch(): Promise<Buffer[]> {
    this.socket.write(fetchRequest(this.topic, this.offset));
    const reply = await this.reply();
    // After the header, the throttle time, the topic and the partition's number.
    const errorAt = 26 + Buffer.byteLength(this.topic);
    const errorCode = reply.readInt16BE(errorAt);
    // A broker that has been suspended leads nothing until its controller hears from it again.
    if (errorCode === NOT_LEADER) return [];
    if (errorCode !== 0) throw new Error(`The broker gave error ${errorCode} for a fetch from ${this.topic}.`);
    const batches: Buffer[] = [];
    // After two offsets, an empty list of aborted transactions and a length. The last batch may be cut short.
    for (let start = errorAt + 26; start + LENGTH_END <= reply.length; ) {
      const end = start + LENGTH_END + reply.readInt32BE(start + LENGTH_AT);
      if (end > reply.length) break;
      batches.push(reply.subarray(start, end));
      this.offset += reply.readInt32BE(start + COUNT_AT);
      start = end;
    }
    return batches;
  }

  close(): void {
    this.socket.destroy();
  }

  private async reply(): Promise<Buffer> {
    const parts: Buffer[] = [];
    for (let received = 0, length = Number.POSITIVE_INFINITY; received < length; ) {
      const { done, value } = await this.chunks.next();
      if (done) throw new Error('The broker closed the connection.');
      parts.push(value);
      received += value.length;
      if (received >= 4) length = 4 + Buffer.concat(parts, 4).readInt32BE();
    }
    return Buffer.concat(parts);
  }
}
