import { createHash } from 'node:crypto';
import { MAX_TOPIC_LENGTH, type TableName, tableId, topicName } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';

const SUFFIX_DIGITS = 8;

/** Kafka refuses two topics whose names differ only in dots and underscores. */
const asKafkaCompares = (topic: string): string => topic.replaceAll('.', '_');

export function defaultTopic(settings: PostgresSettings, table: TableName): string {
  return topicName(settings, settings['topic.prefix'], table.schema, table.name);
}

function withSuffix(topic: string, table: TableName): string {
  const digest = createHash('sha256').update(tableId(table)).digest('hex').slice(0, SUFFIX_DIGITS);
  return `${topic.slice(0, MAX_TOPIC_LENGTH - SUFFIX_DIGITS - 1)}_${digest}`;
}

/**
 * By `tableId`, a topic of its own for each table. A table keeps the topic that it has had. Of new tables whose default
 * names collide, only one that is spelled like its topic keeps that name, and the others get a suffix.
 */
export function assignTopics(
  settings: PostgresSettings,
  tables: readonly TableName[],
  earlier: readonly (TableName & { readonly topic: string })[],
): Map<string, string> {
  const topics = new Map<string, string>();
  for (const table of earlier) {
    const usual = defaultTopic(settings, table);
    // An earlier topic that matches neither name is from before topic.delimiter was changed.
    if (table.topic === usual || table.topic === withSuffix(usual, table)) topics.set(tableId(table), table.topic);
  }
  const taken = new Set([...topics.values()].map(asKafkaCompares));
  const candidates = new Map<string, TableName[]>();
  for (const table of tables.filter((each) => !topics.has(tableId(each)))) {
    const topic = asKafkaCompares(defaultTopic(settings, table));
    candidates.set(topic, [...(candidates.get(topic) ?? []), table]);
  }
  for (const [topic, group] of candidates) {
    const keeper = group.length === 1 ? group[0] : group.find(({ schema, name }) => /^[\w-]+$/.test(schema + name));
    for (const table of group) {
      const usual = defaultTopic(settings, table);
      topics.set(tableId(table), table === keeper && !taken.has(topic) ? usual : withSuffix(usual, table));
    }
  }
  return topics;
}
