import {
  type ConnectRecord,
  DataError,
  type Logger,
  type Schema,
  Struct,
  type StructSchema,
  type TransformationPlugin,
  type Value,
} from '../../api/index.js';
import { transformError } from '../shared/error-codes.js';
import { requireField } from '../shared/fields.js';
import { memoize } from '../shared/memoize.js';
import { isBlank } from '../shared/settings.js';
import { envelopeOf } from './envelope.js';
import { PayloadExpander } from './json-payload.js';
import { type OutboxSettings, outboxSettings } from './outbox-settings.js';
import { OutboxTable } from './outbox-table.js';

const layoutFor = memoize((envelope: StructSchema) => ({
  op: requireField(envelope, 'op', 'EventRouter'),
  after: requireField(envelope, 'after', 'EventRouter'),
  time: requireField(envelope, 'ts_ms', 'EventRouter'),
}));

class OutboxRouter {
  private readonly tableFor = memoize((row: StructSchema) => new OutboxTable(row, this.settings));
  private readonly expander: PayloadExpander;

  constructor(
    private readonly settings: OutboxSettings,
    private readonly log: Logger,
  ) {
    this.expander = new PayloadExpander(settings['table.field.event.payload'], {
      keepNulls: settings['table.json.payload.null.behavior'] !== 'ignore',
      keepEmptyArrays: settings['table.json.payload.empty.array.behavior'] !== 'ignore',
    });
  }

  apply(record: ConnectRecord): ConnectRecord | null {
    if (record.value === null) return null;
    const envelope = envelopeOf(record);
    if (envelope === null) return record;
    const layout = layoutFor(envelope.schema);
    const op = layout.op.raw(envelope);
    if (op === 'u') return this.refuseUpdate(record.topic);
    const row = layout.after.raw(envelope);
    // Deletes and truncates only tidy the outbox.
    if (op === 'd' || !(row instanceof Struct)) return null;

    const table = this.tableFor(row.schema);
    const route = table.routeOf(row);
    const time = table.timestampOf(row) ?? layout.time.raw(envelope);
    if (typeof time === 'bigint' && time < 0n)
      throw transformError('OUTBOX_EVENT_INVALID', 'The event is dated before 1970, which Kafka cannot hold');
    const headers = [...record.headers, { key: 'id', schema: table.id.schema, value: table.cell(table.id, row) }];
    for (const { label, field } of table.headers)
      headers.push({ key: label, schema: field.schema, value: table.cell(field, row) });
    const { schema: valueSchema, value } = this.payloadOf(table, row, route, record.topic);
    return {
      ...record,
      topic: this.settings.route(route) ?? route,
      partition: table.partitionOf(row),
      timestamp: time === null ? null : Number(time),
      keySchema: table.key.schema,
      key: table.cell(table.key, row),
      valueSchema,
      value,
      headers,
    };
  }

  private payloadOf(
    table: OutboxTable,
    row: Struct,
    route: string,
    origin: string,
  ): { schema: Schema | null; value: Value } {
    const text = table.cell(table.payload, row);
    const isEmpty = text === null || (typeof text === 'string' && isBlank(text));
    if (isEmpty && this.settings['route.tombstone.on.empty.payload']) return { schema: null, value: null };
    const payload = this.expand(text, origin) ?? { schema: table.payload.schema, value: text };
    const wrapped = table.wrap(row, route, payload.schema, payload.value);
    return wrapped ? { schema: wrapped.schema, value: wrapped } : payload;
  }

  private expand(payload: Value, origin: string): { schema: Schema; value: Value } | null {
    if (!this.settings['table.expand.json.payload'] || payload === null) return null;
    try {
      if (typeof payload !== 'string') throw transformError('OUTBOX_EVENT_INVALID', 'the column does not hold text');
      return this.expander.expand(payload);
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      this.log.warn(
        `A payload from ${origin} is sent as it is, since it cannot be expanded as JSON: ${error.message}.`,
      );
      return null;
    }
  }

  private refuseUpdate(origin: string): null {
    const behavior = this.settings['table.op.invalid.behavior'];
    const fact = `A row of the outbox behind ${origin} was updated, but events may only be inserted`;
    if (behavior === 'fatal')
      throw transformError('OUTBOX_EVENT_INVALID', `${fact}. To skip updates, set table.op.invalid.behavior to warn`);
    this.log[behavior](`${fact}. The update is not sent.`);
    return null;
  }
}

export const eventRouter: TransformationPlugin = {
  settings: outboxSettings,
  create(config, { log }) {
    const router = new OutboxRouter(outboxSettings.read(config), log);
    return (record) => router.apply(record);
  },
};
