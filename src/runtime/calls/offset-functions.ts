// A connector's offsets outside the worker's topic: in a topic of its own, or in a sink's consumer group.
import type { Config, SourceOffset } from '../../api/index.js';
import type { StoredOffset } from '../../storage/offset-store.js';
import { checkSinkOffsets, SinkOffsets } from '../sink/sink-offsets.js';
import { type ConnectorCall, connectorOf } from './connector-calls.js';

const isSink = ({ environment }: ConnectorCall, config: Config): boolean =>
  environment.catalog.findConnector(config['connector.class'] ?? '')?.kind === 'sink';

export async function checkOffsets(call: ConnectorCall, raw: Config, offsets: readonly SourceOffset[]): Promise<void> {
  const config = await call.secrets.resolve(raw);
  const plugin = connectorOf(call.environment, config);
  if (plugin.kind === 'sink') checkSinkOffsets(offsets);
  else (await plugin.load()).checkOffsets?.(config, offsets);
}

export async function readOwnOffsets(call: ConnectorCall, raw: Config): Promise<StoredOffset[]> {
  const { connectorName, signal } = call.context;
  const kafka = await call.kafka();
  if (isSink(call, raw)) return new SinkOffsets(kafka).read(signal);
  return (await kafka.ownOffsets(signal))?.readAll(connectorName, signal) ?? [];
}

export async function writeOwnOffsets(
  call: ConnectorCall,
  raw: Config,
  offsets: readonly StoredOffset[],
): Promise<void> {
  const { connectorName, signal } = call.context;
  const kafka = await call.kafka();
  if (isSink(call, raw)) return new SinkOffsets(kafka).write(offsets, signal);
  const own = await kafka.ownOffsets(signal);
  // The store must read first, to learn how the keys in the topic are spelled.
  await own?.partitions(connectorName, signal);
  await own?.write(connectorName, offsets, signal);
}
