import type { SampleRecord, ShownBytes } from '../tools/sample-record.js';
import { div, type Element, element } from './dom.js';
import { indentJson } from './indent-json.js';

/** What JsonConverter writes with schemas, once it is indented. */
const ENVELOPE = /^\{\n {2}"schema": (.*),\n {2}"payload": (.*)\n\}$/s;

function shownText(shown: ShownBytes | null): string {
  if (!shown) return 'null';
  const text = shown.encoding === 'base64' ? `base64:${shown.content}` : indentJson(shown.content);
  return shown.truncated ? `${text}…` : text;
}

const block = (text: string): Element => element('pre', {}, text);
const folded = (summary: string, text: string): Element =>
  element('details', {}, element('summary', {}, summary), block(text));

/** A schema would push the data out of sight, so it is folded. */
function contentViews(shown: ShownBytes | null): Element[] {
  const text = shownText(shown);
  const [schema, payload] = (ENVELOPE.exec(text) ?? []).slice(1).map((part) => part.replaceAll('\n  ', '\n'));
  return schema && payload ? [block(payload), folded('Sent as the payload of this schema', schema)] : [block(text)];
}

export function sampleView({ topic, key, value, headers }: SampleRecord): Element {
  const part = (label: string, ...views: Element[]): Element[] => [
    element('dt', {}, label),
    element('dd', {}, ...views),
  ];
  const headerLines = headers.map((header) => `${header.key}: ${shownText(header.value)}`);
  const parts = [
    ...part('key', ...contentViews(key)),
    ...part('value', ...contentViews(value)),
    ...(headers.length > 0 ? part('headers', folded(`Show ${headers.length}`, headerLines.join('\n'))) : []),
  ];
  return div('sample', element('b', {}, topic), element('dl', {}, ...parts));
}
