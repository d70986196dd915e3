import {
  type ConnectRecord,
  DataError,
  type Logger,
  PlainStruct,
  type Schema,
  Struct,
  type StructSchema,
  type TransformationPlugin,
  type Value,
} from '../../api/index.js';
import { invalidEvent } from '../shared/error-codes.js';
import { envelopeOf, findField, type ResolvedField, requireField } from '../shared/fields.js';
import { memoize, memoizeByText } from '../shared/memoize.js';
import { structOfFields } from '../shared/projection.js';
import { isBlank } from '../shared/settings.js';
import { PayloadExpander } from './json-payload.js';
import { type OutboxSettings, outboxSettings, type Placement } from './outbox-settings.js';

const PLACEMENT = 'table.fields.additional.placement';
const TIMESTAMP = 'table.field.event.timestamp';
const VERSION = 'table.field.event.schema.version';

const UNITS_PER_MILLISECOND = new Map<string | undefined, bigint>([
  ['io.debezium.time.Timestamp', 1n],
  ['io.debezium.time.MicroTimestamp', 1000n],
  ['io.debezium.time.NanoTimestamp', 1_000_000n],
]);

interface PlacedColumn {
  readonly label: string;
  readonly field: ResolvedField;
}

/** Where the settings' columns are in one schema of outbox row. */
class OutboxTable {
  readonly id: ResolvedField;
  readonly key: ResolvedField;
  readonly payload: ResolvedField;
  readonly headers: readonly PlacedColumn[];
  private readonly route: ResolvedField;
  private readonly partition: ResolvedField | undefined;
  private readonly timestamp: ResolvedField | null;
  private readonly version: ResolvedField | null;
  /** Null if the payload is sent bare. */
  private readonly envelopeFields: readonly PlacedColumn[] | null;
  private readonly wrapperFor = memoize((payload: Schema) =>
    memoizeByText((_text, [route, version]: readonly [string, Value]) => this.wrapperSchema(payload, route, version)),
  );

  constructor(
    private readonly schema: StructSchema,
    private readonly settings: OutboxSettings,
  ) {
    this.id = requireField(schema, settings['table.field.event.id'], 'table.field.event.id');
    this.key = requireField(schema, settings['table.field.event.key'], 'table.field.event.key');
    this.payload = requireField(schema, settings['table.field.event.payload'], 'table.field.event.payload');
    this.route = requireField(schema, settings['route.by.field'], 'route.by.field', 'string');
    this.timestamp = settings[TIMESTAMP] ? requireField(schema, settings[TIMESTAMP], TIMESTAMP) : null;
    this.headers = this.placed('header');
    this.partition = this.placed('partition').at(-1)?.field;
    const isWrapped = settings[PLACEMENT]?.some(({ place }) => place === 'envelope');
    this.envelopeFields = isWrapped ? this.placed('envelope') : null;
    this.version = isWrapped && settings[VERSION] ? requireField(schema, settings[VERSION], VERSION, 'int32') : null;
  }

  cell(field: ResolvedField, row: Struct): Value {
    return field.read(row, this.settings['replace.null.with.default']);
  }

  routeOf(row: Struct): string {
    const route = this.route.raw(row);
    if (typeof route === 'string') return route;
    throw invalidEvent(`The column ${this.route.name}, which route.by.field names, is null, so the event has no topic`);
  }

  partitionOf(row: Struct): number | null {
    const partition = this.partition?.raw(row);
    if (typeof partition !== 'number') return null;
    if (partition < 0) throw invalidEvent(`The column ${this.partition?.name} gives a negative partition`);
    return partition;
  }

  timestampOf(row: Struct): bigint | null {
    const time = this.timestamp?.raw(row) ?? null;
    if (this.timestamp === null || time === null) return null;
    const { name, schema } = this.timestamp;
    const units = UNITS_PER_MILLISECOND.get(schema.name);
    if (units !== undefined && typeof time === 'bigint') return time / units;
    throw invalidEvent(
      `${TIMESTAMP} names ${name}, which is ${schema.name ?? schema.type}. ` +
        'It needs a timestamp without time zone, under an adaptive time.precision.mode',
    );
  }

  /** The payload with the columns that are placed beside it, or null if there are none. */
  wrap(row: Struct, route: string, payloadSchema: Schema, payload: Value): Struct | null {
    if (this.envelopeFields === null) return null;
    const version = this.version?.raw(row) ?? null;
    const values = [payload];
    for (const { field } of this.envelopeFields) values.push(this.cell(field, row));
    return new PlainStruct(this.wrapperFor(payloadSchema)(`${version} ${route}`, [route, version]), values);
  }

  private wrapperSchema(payload: Schema, route: string, version: Value): StructSchema {
    const envelopeFields = (this.envelopeFields ?? []).map(({ label, field }) => ({
      name: label,
      schema: field.schema,
    }));
    return structOfFields([{ name: 'payload', schema: payload }, ...envelopeFields], {
      name: this.schema.name?.replace(/[^.]*$/, (last) => `${route}.${last}`) ?? route,
      version: typeof version === 'number' ? version : undefined,
    });
  }

  private placed(place: Placement['place']): PlacedColumn[] {
    const isLenient = this.settings['table.field.additional.missing'] === 'ignore';
    return (this.settings[PLACEMENT] ?? [])
      .filter((placement) => placement.place === place && (!isLenient || findField(this.schema, placement.column)))
      .map(({ column, label }) => ({
        label,
        field: requireField(this.schema, column, PLACEMENT, place === 'partition' ? 'int32' : undefined),
      }));
  }
}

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
      throw invalidEvent('The event is dated before 1970, which Kafka cannot hold');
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
      if (typeof payload !== 'string') throw invalidEvent('the column does not hold text');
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
    if (behavior === 'fatal') throw invalidEvent(`${fact}. To skip updates, set table.op.invalid.behavior to warn`);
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
