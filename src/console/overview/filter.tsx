// The search and the filters. They are kept in the address, so that Back and a shared link keep them.
import type { JSX } from 'preact';
import { updateQuery } from '../client/address.js';
import type { WatchedConnector } from '../client/cluster.js';
import { type Choice, Select, TextField } from '../widgets/controls.js';
import { CONDITIONS, conditionOf } from '../widgets/health.js';

const HEALTH_CHOICES: readonly Choice[] = [
  ['', 'Any'],
  ['problems', 'With problems'],
  ...CONDITIONS.filter((condition) => condition !== 'unhealthy').map(
    (condition): Choice => [condition, condition.charAt(0).toUpperCase() + condition.slice(1)],
  ),
];

const KIND_CHOICES: readonly Choice[] = [
  ['', 'Any'],
  ['source', 'Sources'],
  ['sink', 'Sinks'],
];

export function matcherOf(query: URLSearchParams): (connector: WatchedConnector) => boolean {
  const words = (query.get('search') ?? '').toLowerCase().split(/\s+/).filter(Boolean);
  const [health, kind] = [query.get('health'), query.get('kind')];
  return (connector) => {
    const { name, type, topics, problems, state } = connector;
    const traits = [conditionOf(connector), state.toLowerCase(), problems.length > 0 && 'problems'];
    if ((kind && kind !== type) || (health && !traits.includes(health))) return false;
    if (words.length === 0) return true;
    const text = [name, connector.class, ...topics, ...problems.map(({ code }) => code)].join(' ').toLowerCase();
    return words.every((word) => text.includes(word));
  };
}

/** Lower for a connector that needs more attention. Those without problems are all alike, so a pause moves no row. */
export function urgencyOf(connector: WatchedConnector): number {
  return Math.min(CONDITIONS.indexOf(conditionOf(connector)), CONDITIONS.indexOf('starting'));
}

export function Filters({ query }: { readonly query: URLSearchParams }): JSX.Element {
  const bound = (key: string) => ({
    value: query.get(key) ?? '',
    onInput: (value: string): void => updateQuery({ [key]: value }),
  });
  return (
    <search class="filters">
      <TextField label="Search" type="search" placeholder="Name, class, topic or error code" {...bound('search')} />
      <Select label="Health" choices={HEALTH_CHOICES} {...bound('health')} />
      <Select label="Kind" choices={KIND_CHOICES} {...bound('kind')} />
    </search>
  );
}
