import { type Config, type Setting, Settings, setting, splitList, withPrefix } from '../../api/index.js';
import { javaRegex } from '../../java/index.js';
import { positiveOrBrokerDefault } from './worker-settings.js';

const GROUP = 'Topic Creation';
const DEFAULT_PREFIX = 'topic.creation.default.';

const patterns = (doc: string): Setting<RegExp[]> =>
  setting.list({ default: '', group: GROUP, doc }).map((sources) => sources.map((source) => javaRegex(source)));

export const defaultTopicSettings = new Settings({
  'replication.factor': setting
    .short({ group: GROUP, doc: "Replicas of a new topic; -1 is the broker's default." })
    .map(positiveOrBrokerDefault),
  partitions: setting
    .int({ group: GROUP, doc: "Partitions of a new topic; -1 is the broker's default." })
    .map(positiveOrBrokerDefault),
});

export const topicGroupSettings = new Settings({
  include: patterns("Regexes of the group's topics, each matching a whole name."),
  exclude: patterns('Regexes of topics that are not in the group, even if included.'),
  'replication.factor': setting
    .short({ default: null, group: GROUP, doc: "By default, the `default` group's." })
    .map(positiveOrBrokerDefault),
  partitions: setting
    .int({ default: null, group: GROUP, doc: "By default, the `default` group's." })
    .map(positiveOrBrokerDefault),
});

export interface NewTopicSpec {
  readonly partitions: number;
  readonly replicationFactor: number;
  readonly configs: Config;
}

/** The prefixes of a connector's groups, `default` first; none if it does not ask for topics to be created. */
export function topicGroupPrefixes(connector: Config): string[] {
  const asksForCreation = Object.entries(withPrefix(connector, 'topic.creation.')).some(
    ([key, value]) => key !== 'enable' && (key !== 'groups' || value.trim() !== ''),
  );
  if (!asksForCreation) return [];
  const groups = splitList(connector['topic.creation.groups'] ?? '').filter((name) => name !== '');
  return [...new Set([DEFAULT_PREFIX, ...groups.map((name) => `topic.creation.${name}.`)])];
}

function topicConfigs(group: Config): Config {
  return Object.fromEntries(
    Object.entries(group).filter(([key]) => !Object.hasOwn(topicGroupSettings.declarations, key)),
  );
}

/** The first group that matches decides. Null if the connector leaves creation to the broker. */
export function topicCreationRules(connector: Config): ((topic: string) => NewTopicSpec) | null {
  const [defaultPrefix, ...groupPrefixes] = topicGroupPrefixes(connector);
  if (defaultPrefix === undefined) return null;
  const defaults = withPrefix(connector, defaultPrefix);
  const fallback = defaultTopicSettings.read(defaults, defaultPrefix);
  const groups = groupPrefixes.map((prefix) => {
    const config = withPrefix(connector, prefix);
    return { ...topicGroupSettings.read(config, prefix), config };
  });
  return (topic) => {
    const matches = (pattern: RegExp): boolean => pattern.test(topic);
    const group = groups.find(({ include, exclude }) => include.some(matches) && !exclude.some(matches));
    return {
      partitions: group?.partitions ?? fallback.partitions,
      replicationFactor: group?.['replication.factor'] ?? fallback['replication.factor'],
      configs: topicConfigs(group?.config ?? defaults),
    };
  };
}
