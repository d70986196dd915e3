import type { PostgresSettings } from '../config/settings.js';

type Adjustment = PostgresSettings['schema.name.adjustment.mode'];

const LONGEST_TOPIC = 249;

export function topicName(settings: PostgresSettings, ...parts: string[]): string {
  return parts
    .join(settings['topic.delimiter'])
    .replace(/[^\w.-]/g, '_')
    .slice(0, LONGEST_TOPIC);
}

function adjust(name: string, mode: Adjustment, invalid: RegExp): string {
  if (mode === 'none') return name;
  if (mode === 'avro') return name.replace(invalid, (char) => (/\d/.test(char) ? `_${char}` : '_'));
  // The underscore starts an escape, so it is escaped too.
  const escaped = new RegExp(`${invalid.source}|_`, 'g');
  return name.replace(escaped, (char) => `_u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function schemaName(settings: PostgresSettings, name: string): string {
  return adjust(name, settings['schema.name.adjustment.mode'], /^[\d.]|[^\w.]/g);
}

export function fieldName(settings: PostgresSettings, name: string): string {
  return adjust(name, settings['field.name.adjustment.mode'], /^\d|\W/g);
}
