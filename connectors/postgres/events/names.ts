import { adjustFieldName, adjustSchemaName } from '#src/java/index.js';
import type { PostgresSettings } from '../config/settings.js';

export const MAX_TOPIC_LENGTH = 249;

export function topicName(settings: PostgresSettings, ...parts: string[]): string {
  return parts
    .join(settings['topic.delimiter'])
    .replace(/[^\w.-]/g, '_')
    .slice(0, MAX_TOPIC_LENGTH);
}

export function schemaName(settings: PostgresSettings, name: string): string {
  return adjustSchemaName(name, settings['schema.name.adjustment.mode']);
}

export function fieldName(settings: PostgresSettings, name: string): string {
  return adjustFieldName(name, settings['field.name.adjustment.mode']);
}
