import { PlainStruct, type Schema, type Struct, type StructSchema, type Value } from '../../api/index.js';
import { transformError } from '../shared/error-codes.js';
import { findField, type ResolvedField, requireField } from '../shared/fields.js';
import { memoize, memoizeByText } from '../shared/memoize.js';
import { structOfFields } from '../shared/projection.js';
import type { OutboxSettings, Placement } from './outbox-settings.js';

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
export class OutboxTable {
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
    throw transformError(
      'OUTBOX_EVENT_INVALID',
      `The column ${this.route.name}, which route.by.field names, is null, so the event has no topic`,
    );
  }

  partitionOf(row: Struct): number | null {
    const partition = this.partition?.raw(row);
    if (typeof partition !== 'number') return null;
    if (partition < 0)
      throw transformError('OUTBOX_EVENT_INVALID', `The column ${this.partition?.name} gives a negative partition`);
    return partition;
  }

  timestampOf(row: Struct): bigint | null {
    const time = this.timestamp?.raw(row) ?? null;
    if (this.timestamp === null || time === null) return null;
    const { name, schema } = this.timestamp;
    const units = UNITS_PER_MILLISECOND.get(schema.name);
    if (units !== undefined && typeof time === 'bigint') return time / units;
    throw transformError(
      'OUTBOX_EVENT_INVALID',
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
