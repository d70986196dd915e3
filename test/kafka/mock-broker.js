import { once } from 'node:events';
import { createServer } from 'node:net';
import { WireReader, WireWriter } from '#src/kafka/protocol/wire.js';

export const ApiKey = {
  PRODUCE: 0,
  FETCH: 1,
  LIST_OFFSETS: 2,
  METADATA: 3,
  OFFSET_COMMIT: 8,
  OFFSET_FETCH: 9,
  FIND_COORDINATOR: 10,
  JOIN_GROUP: 11,
  HEARTBEAT: 12,
  SYNC_GROUP: 14,
  API_VERSIONS: 18,
  INIT_PRODUCER_ID: 22,
  OFFSET_FOR_LEADER_EPOCH: 23,
  ADD_PARTITIONS_TO_TXN: 24,
  END_TXN: 26,
  DESCRIBE_CONFIGS: 32,
};

/** A server on loopback that is closed after the test. Gives its address. */
export async function listen(t, onConnection) {
  const sockets = new Set();
  const server = createServer((socket) => {
    sockets.add(socket.on('error', () => {}));
    onConnection(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `127.0.0.1:${server.address().port}`;
}

/**
 * A broker in a state that a real one cannot be put in quickly. `answers` has, by API key, a function that writes the
 * reply's body. `newest` has the newest version of each request that it takes.
 */
export function mockBroker(t, answers, newest = { [ApiKey.PRODUCE]: 7, [ApiKey.FETCH]: 10, [ApiKey.METADATA]: 6 }) {
  const versions = (reply) => {
    reply.int16(0).int32(Object.keys(newest).length);
    for (const [apiKey, version] of Object.entries(newest)) reply.int16(Number(apiKey)).int16(0).int16(version);
  };
  return listen(t, async (socket) => {
    let buffered = Buffer.alloc(0);
    socket.on('data', async (chunk) => {
      buffered = Buffer.concat([buffered, chunk]);
      while (buffered.length >= 4 && buffered.length >= 4 + buffered.readInt32BE()) {
        const request = new WireReader(buffered, 4);
        buffered = buffered.subarray(4 + buffered.readInt32BE());
        const [apiKey, , correlationId] = [request.int16(), request.int16(), request.int32()];
        const answer = apiKey === ApiKey.API_VERSIONS ? versions : answers[apiKey];
        if (!answer) return socket.destroy();
        const reply = new WireWriter().int32(correlationId);
        await answer(reply, `127.0.0.1:${socket.localPort}`);
        socket.write(Buffer.concat(new WireWriter().bytes(reply.finish()).finish()));
      }
    });
  });
}

/** Metadata of one topic with one partition, whose leader is the first of `brokers`. */
export function writeMetadata(reply, brokers, topic) {
  reply.int32(0).int32(brokers.length);
  for (const [id, address] of brokers.entries()) {
    const [host, port] = address.split(':');
    reply.int32(id).string(host).int32(Number(port)).string(null);
  }
  reply.string('mock').int32(0);
  if (!topic) return reply.int32(0);
  reply.int32(1).int16(0).string(topic).int8(0);
  return reply.int32(1).int16(0).int32(0).int32(0).int32(0).int32(0).int32(0);
}
