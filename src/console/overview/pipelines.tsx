import type { JSX } from 'preact';
import { connectorAddress } from '../client/address.js';
import { rateOf, useCluster, type WatchedConnector } from '../client/cluster.js';
import { count, counted, lagText } from '../client/format.js';
import { useKeptFocus } from '../widgets/controls.js';
import { ConnectorBadges, Live } from '../widgets/health.js';
import { Pages } from '../widgets/pages.js';
import { Filters, matcherOf, urgencyOf } from './filter.js';

const PAGE_SIZE = 20;
const SHOWN_TOPICS = 6;

/** A source with the sinks of its topics, or a sink whose topics are written from outside the cluster. */
interface Pipeline {
  readonly source: WatchedConnector | null;
  readonly topics: readonly string[];
  readonly sinks: readonly WatchedConnector[];
}

function pipelinesOf(connectors: readonly WatchedConnector[]): Pipeline[] {
  const sinks = connectors.filter(({ type }) => type === 'sink');
  const readers = new Map<string, WatchedConnector[]>();
  for (const sink of sinks) for (const topic of sink.topics) readers.set(topic, [...(readers.get(topic) ?? []), sink]);
  const fed = connectors
    .filter(({ type }) => type !== 'sink')
    .map((source) => ({
      source,
      topics: source.topics,
      sinks: [...new Set(source.topics.flatMap((topic) => readers.get(topic) ?? []))],
    }));
  const hasSource = new Set(fed.flatMap((pipeline) => pipeline.sinks));
  const others = sinks.filter((sink) => !hasSource.has(sink));
  return [...fed, ...others.map((sink) => ({ source: null, topics: sink.topics, sinks: [sink] }))];
}

const membersOf = ({ source, sinks }: Pipeline): readonly WatchedConnector[] => (source ? [source, ...sinks] : sinks);

function Step({ connector }: { readonly connector: WatchedConnector }): JSX.Element {
  return (
    <div class="step">
      <a href={connectorAddress(connector.name)}>{connector.name}</a> <ConnectorBadges connector={connector} />
      <small>
        Lag: <Live>{lagText(connector.lag)}</Live>
      </small>
      <small>
        Records a second: <Live>{count(rateOf(connector))}</Live>
      </small>
    </div>
  );
}

function PipelineView({ pipeline: { source, topics, sinks } }: { readonly pipeline: Pipeline }): JSX.Element {
  return (
    <li class="pipeline">
      <div>
        <h2>Source</h2>
        {source ? <Step connector={source} /> : <p class="soft">None in this cluster</p>}
      </div>
      <div>
        <h2>Topics</h2>
        {topics.slice(0, SHOWN_TOPICS).map((topic) => (
          <code key={topic}>{topic}</code>
        ))}
        {topics.length > SHOWN_TOPICS && <small>and {counted(topics.length - SHOWN_TOPICS, 'other topic')}</small>}
        {topics.length === 0 && <p class="soft">None yet</p>}
      </div>
      <div>
        <h2>Sinks</h2>
        {sinks.map((sink) => (
          <Step key={sink.name} connector={sink} />
        ))}
        {sinks.length === 0 && <p class="soft">None in this cluster</p>}
      </div>
    </li>
  );
}

export function PipelinesPage({ query }: { readonly query: URLSearchParams }): JSX.Element {
  useKeptFocus();
  const matches = matcherOf(query);
  const urgency = (pipeline: Pipeline): number => Math.min(...membersOf(pipeline).map(urgencyOf));
  const pipelines = pipelinesOf(useCluster().connectors)
    .filter((pipeline) => membersOf(pipeline).some(matches))
    .sort((a, b) => urgency(a) - urgency(b));
  return (
    <>
      <h1>Pipelines</h1>
      <div class="card">
        <Filters query={query} />
        {pipelines.length === 0 && <p class="empty">No pipeline matches.</p>}
        <Pages key={String(query)} items={pipelines} size={PAGE_SIZE}>
          {(page) => (
            <ul class="plain">
              {page.map((pipeline) => (
                <PipelineView key={membersOf(pipeline)[0]?.name} pipeline={pipeline} />
              ))}
            </ul>
          )}
        </Pages>
      </div>
    </>
  );
}
