// A row that only a topic has is known by its record's key alone. To delete it, the source needs that key as its own text.
import { Decimal, decimalScale, type LiveTable, LogicalName, type RowKey, type Schema } from '../../api/index.js';
import { DAY_SECONDS } from '../../support/calendar.js';
import { type Json, JsonNumber, JsonSyntaxError, parseExactJson } from '../../support/json.js';
import { textOf } from '../../support/value-text.js';
import { rowOf } from './change.js';
import { plainNumber, timestampText } from './plain-forms.js';

function countText(count: bigint, name: string): string {
  if (name.endsWith('Date')) return timestampText(Number(count) * DAY_SECONDS, '').replace(' 00:00:00', '');
  const digits = name.includes('.Nano') ? 9 : name.includes('.Micro') ? 6 : 3;
  const unit = 10n ** BigInt(digits);
  if (name.endsWith('Time') && count === BigInt(DAY_SECONDS) * unit) return '24:00:00';
  const fraction = ((count % unit) + unit) % unit;
  const text = timestampText(Number((count - fraction) / unit), `.${String(fraction).padStart(digits, '0')}`);
  return name.endsWith('Timestamp') ? text : text.slice(text.indexOf(' ') + 1);
}

/** Undefined for a value of a kind that keys do not have. */
function columnText(json: Json | undefined, schema: Schema): string | null | undefined {
  const name = schema.name ?? '';
  if (json === null) return null;
  if (typeof json === 'boolean') return json ? '1' : '0';
  if (json instanceof JsonNumber) {
    const text = plainNumber(json.text);
    return /\.(Micro|Nano)?(Date|Time|Timestamp)$/.test(name) && /^-?\d+$/.test(text)
      ? countText(BigInt(text), name)
      : text;
  }
  if (typeof json !== 'string') return undefined;
  if (schema.type !== 'bytes') return json;
  const bytes = Buffer.from(json, 'base64');
  if (name !== LogicalName.decimal) return `\\x${bytes.toString('hex')}`;
  return plainNumber(textOf(Decimal.fromBytes(bytes, decimalScale(schema))));
}

/** `key` is as `textOf` gives it. Null if the source's key cannot be told from it. */
export function sourceKeyFrom(key: string, { layout, samples }: LiveTable): RowKey | null {
  if (!layout || layout.key.length === 0 || layout.key.some(({ isMasked }) => isMasked)) return null;
  let json: Json;
  try {
    json = parseExactJson(key);
  } catch (error) {
    if (error instanceof JsonSyntaxError) return null;
    throw error;
  }
  if (json === null) return null;
  const members = json instanceof Map ? json : new Map([['', json]]);
  const { fields } = rowOf(samples[0].read).schema;
  const texts = layout.key.map(({ field }) => {
    const isOnly = layout.key.length === 1 && members.size === 1;
    const schema = fields.find(({ name }) => name === field)?.schema as Schema;
    return columnText(isOnly ? [...members.values()][0] : members.get(field), schema);
  });
  return texts.includes(undefined) ? null : (texts as RowKey);
}
