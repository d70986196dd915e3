import {
  LogicalName,
  messageOf,
  type Schema,
  schemas,
  setting,
  type Transformation,
  type TransformationPlugin,
  type Value,
} from '../../api/index.js';
import { JavaDateFormat, javaDateMillis, logicalDateValue } from '../../java/index.js';
import { cannotConvert } from '../shared/error-codes.js';
import { type RecordPart, requireMap, requireStruct, requireStructSchema } from '../shared/fields.js';
import { memoize } from '../shared/memoize.js';
import { copyMapWith, type ProjectedField, Projection, projectedFields } from '../shared/projection.js';
import { DependentSettings, replaceNullWithDefault, requireSetting, transformPlugin } from '../shared/settings.js';

const TARGETS = {
  string: schemas.primitive('string'),
  unix: schemas.primitive('int64'),
  Date: schemas.primitive('int32', { name: LogicalName.date, version: 1 }),
  Time: schemas.primitive('int32', { name: LogicalName.time, version: 1 }),
  Timestamp: schemas.primitive('int64', { name: LogicalName.timestamp, version: 1 }),
};
const DATE_KINDS = { Date: 'date', Time: 'time', Timestamp: 'timestamp' } as const;
const NANOSECONDS = { nanoseconds: 1n, microseconds: 1000n, milliseconds: 1_000_000n, seconds: 1_000_000_000n };

type Unit = keyof typeof NANOSECONDS;

const DEBEZIUM_UNITS = new Map<string | undefined, Unit>([
  ['io.debezium.time.MicroTimestamp', 'microseconds'],
  ['io.debezium.time.MicroTime', 'microseconds'],
  ['io.debezium.time.NanoTimestamp', 'nanoseconds'],
  ['io.debezium.time.NanoTime', 'nanoseconds'],
]);

const settings = new DependentSettings(
  {
    field: setting.string({
      default: '',
      importance: 'HIGH',
      doc: 'The field to convert. Empty converts the whole key or value.',
    }),
    'target.type': setting.choice(Object.keys(TARGETS) as (keyof typeof TARGETS)[], {
      importance: 'HIGH',
      doc: 'What the time becomes: text, a count since 1970 (`unix`), or one of the three logical types.',
    }),
    format: setting
      .string({
        default: '',
        importance: 'MEDIUM',
        doc: 'A SimpleDateFormat pattern for reading or writing text, in UTC.',
      })
      .map((pattern) => (pattern === '' ? null : new JavaDateFormat(pattern))),
    'unix.precision': setting.choice(Object.keys(NANOSECONDS) as Unit[], {
      default: null,
      importance: 'LOW',
      doc: "The unit of a count that is read or written. When unset it is milliseconds, except that Debezium's types are read in their own unit.",
    }),
    'replace.null.with.default': replaceNullWithDefault,
  },
  'format',
  (values) => {
    if (values['target.type'] === 'string') requireSetting(values, 'format');
    return values;
  },
);

type Options = ReturnType<typeof settings.read>;

function requireInRange(value: bigint, bits: number): bigint {
  if (BigInt.asIntN(bits, value) === value) return value;
  throw cannotConvert('the time is out of range. Check unix.precision');
}

/** Rounds down, so that a time before 1970 stays in its own second or millisecond. */
function countOf(nanos: bigint, unit: Unit): bigint {
  const size = NANOSECONDS[unit];
  return (nanos < 0n ? nanos - size + 1n : nanos) / size;
}

function readNanos({ format, 'unix.precision': unit }: Options, schema: Schema | null, value: Value): bigint {
  if (typeof value === 'string') {
    if (format === null) throw cannotConvert('it is text, and format is not set');
    const instant = format.parseExactly(value);
    if (instant === null) throw cannotConvert(`the text is not a valid time in the format ${format.pattern}`);
    return instant.millis * NANOSECONDS.milliseconds + BigInt(instant.nanos);
  }
  if (typeof value === 'bigint' || (typeof value === 'number' && Number.isSafeInteger(value))) {
    const millis = javaDateMillis(schema, value);
    if (millis !== null) return millis * NANOSECONDS.milliseconds;
    if (schema === null || schema.type === 'int64') {
      return BigInt(value) * NANOSECONDS[unit ?? DEBEZIUM_UNITS.get(schema?.name) ?? 'milliseconds'];
    }
  }
  const found = schema ? `it is ${schema.name ?? schema.type}, not` : 'it is not';
  throw cannotConvert(`${found} a string, an int64, or a Date, Time or Timestamp of Kafka Connect`);
}

function writeNanos({ format, 'target.type': target, 'unix.precision': unit }: Options, nanos: bigint): Value {
  const millis = requireInRange(countOf(nanos, 'milliseconds'), 64);
  if (target === 'string') return format?.format(millis, Number(nanos - millis * NANOSECONDS.milliseconds)) ?? null;
  if (target === 'unix') return requireInRange(countOf(nanos, unit ?? 'milliseconds'), 64);
  const value = logicalDateValue(DATE_KINDS[target], millis);
  if (target === 'Date') requireInRange(BigInt(value), 32);
  return value;
}

function convert(options: Options, schema: Schema | null, value: Value): Value {
  if (value === null) return null;
  try {
    if (schema === null && options['target.type'] in DATE_KINDS) {
      throw cannotConvert(
        `a ${options['target.type']} needs a schema, and the record has none. Convert to string or unix`,
      );
    }
    return writeNanos(options, readNanos(options, schema, value));
  } catch (error) {
    throw cannotConvert(`TimestampConverter cannot convert ${options.field || 'the record'}: ${messageOf(error)}`);
  }
}

const targetFor = (options: Options, { optional }: Schema): Schema => ({
  ...TARGETS[options['target.type']],
  optional,
});

function convertWhole(part: RecordPart, options: Options): Transformation {
  const schemaFor = memoize((schema: Schema) => targetFor(options, schema));
  return (record) => {
    const schema = part.schema(record);
    return part.replace(record, schema && schemaFor(schema), convert(options, schema, part.value(record)));
  };
}

function convertField(part: RecordPart, options: Options): Transformation {
  const what = `What TimestampConverter reads in the ${part.name}`;
  const { field } = options;
  const converting = (column: ProjectedField): ProjectedField =>
    column.name === field
      ? {
          ...column,
          schema: targetFor(options, column.schema),
          convert: (value) => convert(options, column.schema, value),
        }
      : column;
  const projectionFor = memoize((schema: Schema) => {
    return new Projection(
      projectedFields(requireStructSchema(schema, what), options['replace.null.with.default']).map(converting),
      schema,
    );
  });
  return (record) => {
    const schema = part.schema(record);
    const value = part.value(record);
    if (schema !== null) {
      const projection = projectionFor(schema);
      return part.replace(
        record,
        projection.schema,
        value === null ? null : projection.apply(requireStruct(value, what)),
      );
    }
    if (value === null) return record;
    const map = requireMap(value, what);
    return part.replace(record, null, copyMapWith(map, [[field, convert(options, null, map.get(field) ?? null)]]));
  };
}

export function timestampConverter(part: RecordPart): TransformationPlugin {
  return transformPlugin(settings, (options) => {
    return options.field === '' ? convertWhole(part, options) : convertField(part, options);
  });
}
