import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { kafkaBootstrap } from './servers.js';
import { startProxy } from './tcp-proxy.js';

/** A proxy to the shared broker, whose replies name the proxy in place of the broker, so that no client goes around it. */
export async function startOnlyWay(t) {
  const [host, port] = kafkaBootstrap().split(':');
  const onWire = (number) => host + String.fromCharCode(0, 0, number >> 8, number & 0xff);
  const renamer = createServer((client) => {
    const broker = connect(Number(port), host).setEncoding('latin1');
    broker.on('data', (text) => client.write(text.split(onWire(Number(port))).join(onWire(proxy.port)), 'latin1'));
    client.pipe(broker);
    for (const side of [client, broker]) {
      side.on('error', () => {}).on('close', () => (side === client ? broker : client).destroy());
    }
  }).listen(0, '127.0.0.1');
  await once(renamer, 'listening');
  t.after(() => void renamer.close());
  const proxy = await startProxy(t, renamer.address().port);
  return proxy;
}
