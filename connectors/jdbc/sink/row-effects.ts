import type { RowEffect, SinkRecord } from 'penstock/api';
import { fingerprint } from '#src/support/value-text.js';
import type { JdbcSinkOptions } from './config/options.js';
import { eventOf, isKeyless, member, type RowEvent } from './records/events.js';
import { fieldsOf, type RecordField, surelyShareSignature } from './records/fields.js';
import { formatFor, tableNameOf } from './records/table-names.js';
import { UnavailableValue } from './values/unavailable-value.js';

/** Says which row each record writes, as the sink would find it. */
export function rowEffects(options: JdbcSinkOptions): (record: SinkRecord) => RowEffect | null {
  const placeholder = new UnavailableValue(options.placeholder);
  let last: { readonly event: RowEvent; readonly fields: readonly RecordField[] } | null = null;
  return (record) => {
    const event = eventOf(record, options);
    const format = event && formatFor(event, options);
    if (!event || format === null) return null;
    const { schema, name } = tableNameOf(format, record.topic, options);
    const table = `${schema}.${name}`;
    if (event.action === 'truncate') return { kind: 'truncate', table };
    if (last?.event.record.topic !== record.topic || !surelyShareSignature(last.event, event)) {
      last = { event, fields: fieldsOf(event, options) };
    }
    const { fields } = last;
    if (isKeyless(event)) {
      const rowOf = (image: string): string | null => {
        const row = member(event.envelope, image);
        return row === null ? null : fingerprint(fields.map((field) => field.read({ ...event, row })));
      };
      return { kind: 'keyless', table, added: rowOf('after'), removed: rowOf('before') };
    }
    const keys = fields.filter(({ isKey }) => isKey);
    if (keys.length === 0) return { kind: 'append', table };
    const lacks = fields
      .filter((field) => !field.isKey && placeholder.matches(field.read(event)))
      .map((field) => field.name);
    return {
      kind: 'write',
      table,
      row: fingerprint(keys.map((key) => key.read(event))),
      ...(lacks.length > 0 && { lacks }),
    };
  };
}
