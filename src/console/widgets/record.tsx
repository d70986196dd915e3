import type { JSX } from 'preact';
import { indentJson } from '../../support/indent-json.js';
import type { SampleRecord, ShownBytes } from '../../tools/sample-record.js';
import { dateAndTime } from '../client/format.js';
import { Code } from './controls.js';

/** What JsonConverter writes with schemas, once it is indented. */
const ENVELOPE = /^\{\n {2}"schema": (.*),\n {2}"payload": (.*)\n\}$/s;

function rawText(shown: ShownBytes | null): string {
  if (!shown) return 'null';
  const text = shown.encoding === 'base64' ? `base64:${shown.content}` : indentJson(shown.content);
  return shown.truncated ? `${text}…` : text;
}

function Folded({ summary, children }: { readonly summary: string; readonly children: string }): JSX.Element {
  return (
    <details>
      <summary>{summary}</summary>
      <Code>{children}</Code>
    </details>
  );
}

/** A schema or raw bytes would push the data out of sight, so they are folded. */
function Content({ shown }: { readonly shown: ShownBytes | null }): JSX.Element {
  const text = rawText(shown);
  const [schema, payload] = (ENVELOPE.exec(text) ?? []).slice(1).map((part) => part.replaceAll('\n  ', '\n'));
  return (
    <dd>
      <Code>{payload ?? (shown?.decoded ? indentJson(shown.decoded) : text)}</Code>
      {schema ? <Folded summary="Schema">{schema}</Folded> : shown?.decoded && <Folded summary="Bytes">{text}</Folded>}
    </dd>
  );
}

export function RecordView({ record }: { readonly record: SampleRecord }): JSX.Element {
  const { topic, partition, offset, timestamp, key, value, headers } = record;
  return (
    <div class="record">
      <b>{topic}</b>{' '}
      {offset !== undefined && (
        <span class="soft">
          partition {partition}, offset {offset}
          {timestamp !== null && `, ${dateAndTime(timestamp)}`}
        </span>
      )}
      <dl>
        <dt>Key</dt>
        <Content shown={key} />
        <dt>Value</dt>
        <Content shown={value} />
      </dl>
      {headers.length > 0 && (
        <Folded summary={`Headers (${headers.length})`}>
          {headers.map((header) => `${header.key}: ${rawText(header.value)}`).join('\n')}
        </Folded>
      )}
    </div>
  );
}
