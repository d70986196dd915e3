import type { Config, Holding, SourceConnector } from '../../api/index.js';
import { type ConnectorCall, connectorOf } from './connector-calls.js';

async function sourceOf({ environment }: ConnectorCall, config: Config): Promise<SourceConnector | null> {
  const plugin = connectorOf(environment, config);
  return plugin.kind === 'source' ? plugin.load() : null;
}

export async function readHoldings(call: ConnectorCall, raw: Config): Promise<Holding[]> {
  const { secrets, context } = call;
  const source = await sourceOf(call, raw);
  const holdings = (await source?.holdings?.(await secrets.resolve(raw), context)) ?? [];
  return holdings.map((holding) => ({
    ...holding,
    name: secrets.redact(holding.name),
    description: secrets.redact(holding.description),
  }));
}

/** `others` are the configs of all the connectors that remain. */
export async function releaseHoldings(call: ConnectorCall, raw: Config, others: readonly Config[]): Promise<void> {
  const { environment, secrets, context } = call;
  const plugin = connectorOf(environment, raw);
  const peers = others.filter((other) => environment.catalog.findConnector(other['connector.class'] ?? '') === plugin);
  const resolved = await Promise.all(peers.map((peer) => secrets.resolve(peer)));
  await (await sourceOf(call, raw))?.releaseHoldings?.(await secrets.resolve(raw), resolved, context);
}
