import { PlainStruct, schemas } from 'penstock/api';
import { json, textOf } from '../converters/plugin.js';
import { record, structOf } from './plugin.js';

export const DEBEZIUM = 'io.debezium.transforms';
export const TEXT = schemas.primitive('string', { optional: true });
export const INT = schemas.primitive('int32', { optional: true });
export const LONG = schemas.primitive('int64', { optional: true });

const SOURCE = structOf({ table: [TEXT, 'orders'], lsn: [LONG, 2n ** 60n + 1n] });

/** The makers of one table's rows and change events. */
export function table(columns) {
  const fields = (members) => Object.entries(members).map(([name, schema]) => ({ name, schema }));
  const schema = schemas.struct(fields(columns), { name: 'p.orders.Value', optional: true });
  const envelope = schemas.struct(
    fields({ before: schema, after: schema, source: SOURCE.schema, op: TEXT, ts_ms: LONG }),
    {
      name: 'p.orders.Envelope',
    },
  );
  return {
    schema,
    row: (...values) => new PlainStruct(schema, values),
    event: (op, before, after, members) =>
      record({
        valueSchema: envelope,
        value: new PlainStruct(envelope, [before, after, SOURCE, op, 1000n]),
        headers: [],
        ...members,
      }),
  };
}

export const payloadOf = ({ valueSchema, value }) => textOf(json, { 'schemas.enable': 'false' }, valueSchema, value);
export const headersOf = ({ headers }) => headers.map(({ key, value }) => [key, value]);
