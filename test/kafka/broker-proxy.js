import { connect } from 'node:net';
import { WireReader, WireWriter } from '#src/kafka/protocol/wire.js';
import { kafkaBootstrap } from '../support/servers.js';
import { ApiKey, listen } from './mock-broker.js';

/** Calls `take` with each whole message, its length included. */
function onMessages(socket, take) {
  let buffered = Buffer.alloc(0);
  socket.on('data', (chunk) => {
    buffered = Buffer.concat([buffered, chunk]);
    while (buffered.length >= 4 && buffered.length >= 4 + buffered.readInt32BE()) {
      const end = 4 + buffered.readInt32BE();
      take(buffered.subarray(0, end));
      buffered = buffered.subarray(end);
    }
  });
}

/** Where each reply has its first error code, after the correlation id, in the newest version that is not flexible. */
const skipTopic = (reader) => [reader.int32(), reader.string(), reader.int32(), reader.int32()];
const TO_ERROR_CODE = {
  [ApiKey.PRODUCE]: skipTopic,
  [ApiKey.FETCH]: (reader) => [reader.skip(10), skipTopic(reader)],
  [ApiKey.LIST_OFFSETS]: (reader) => [reader.skip(4), skipTopic(reader)],
  [ApiKey.OFFSET_COMMIT]: (reader) => [reader.skip(4), skipTopic(reader)],
  [ApiKey.ADD_PARTITIONS_TO_TXN]: (reader) => [reader.skip(4), skipTopic(reader)],
  [ApiKey.OFFSET_FETCH]: (reader, body) => reader.skip(body.length - 2),
};

/** Overwrites a reply's first error code. */
export function setErrorCode({ apiKey, body }, code) {
  const reader = new WireReader(body);
  (TO_ERROR_CODE[apiKey] ?? (() => reader.skip(4)))(reader, body);
  body.writeInt16BE(code, reader.position);
}

/** Overwrites the error code of one partition in a reply to version 11 of a fetch. */
export function setFetchErrorCode(body, partition, code) {
  const reader = new WireReader(body, 10);
  reader.groups(() => {
    if (reader.int32() === partition) body.writeInt16BE(code, reader.position);
    reader.skip(26);
    reader.array(() => reader.skip(16));
    reader.skip(4);
    reader.slice(reader.int32());
  });
}

/**
 * Stands in for the shared broker, under an address of its own. `newest` lowers, by API key, the newest version that it
 * offers, and null withdraws the request. `onReply` may change a reply in place. `requests` has all that were sent.
 */
export async function brokerProxy(t, { newest = {}, onReply = () => {} } = {}) {
  const [host, port] = kafkaBootstrap().split(':');
  const addressBytes = (at) => Buffer.concat([Buffer.from(host), ...new WireWriter().int32(Number(at)).finish()]);
  const requests = [];
  const limitVersions = (body) => {
    for (let at = 6; at < body.length; at += 6) {
      const limit = newest[body.readInt16BE(at)];
      if (limit === null) body.writeInt16BE(1000, at);
      else if (limit !== undefined) body.writeInt16BE(limit, at + 4);
    }
  };
  const address = await listen(t, (client) => {
    const broker = connect({ host, port: Number(port), noDelay: true }).on('error', () => {});
    const unanswered = [];
    client.setNoDelay(true).on('close', () => broker.destroy());
    broker.on('close', () => client.destroy());
    onMessages(client, (bytes) => {
      const request = { apiKey: bytes.readInt16BE(4), version: bytes.readInt16BE(6), bytes };
      requests.push(request);
      unanswered.push(request);
      broker.write(bytes);
    });
    onMessages(broker, (bytes) => {
      const [{ apiKey, version }, body] = [unanswered.shift(), bytes.subarray(8)];
      const brokerAt = body.indexOf(addressBytes(port));
      if (brokerAt >= 0) addressBytes(client.localPort).copy(body, brokerAt);
      if (apiKey === ApiKey.API_VERSIONS) limitVersions(body);
      else onReply({ apiKey, version, body });
      client.write(bytes);
    });
  });
  return { address, requests };
}
