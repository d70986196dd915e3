import fc from 'fast-check';
import { LogicalName, schemas } from 'penstock/api';
import * as any from '../../converters/arbitraries.js';
import {
  ask,
  config,
  fieldName,
  flag,
  KAFKA,
  listOf,
  oneOf,
  pieces,
  schemaless,
  schemalessRow,
  transforming,
  words,
} from './asking.js';

const STRING = schemas.primitive('string');
const defaults = { 'replace.null.with.default': flag };

/** Its fields mostly have the names that the configs use. */
const structOf = (fieldSchema) =>
  fc
    .tuple(
      fc.shuffledSubarray(words('a b c id 1'), { minLength: 3 }),
      fc.array(fieldSchema, { minLength: 5, maxLength: 5 }),
      any.traits,
    )
    .map(([names, parts, traits]) =>
      schemas.struct(
        names.map((name, at) => ({ name, schema: parts[at] })),
        traits,
      ),
    );
const rowOf = (fieldSchema) =>
  fc.oneof(
    { weight: 8, arbitrary: any.withValue(structOf(fieldSchema)) },
    { weight: 3, arbitrary: schemalessRow },
    schemaless(fc.constant(null)),
  );
const row = rowOf(any.anySchema(1));
const asKey = (datum) => datum.map(({ schema, value }) => ({ keySchema: schema, key: value }));
const headers = fc.array(
  fc.tuple(fieldName, any.withValue(any.scalarSchema)).map(([key, datum]) => ({ key, ...datum })),
  { maxLength: 3 },
);
const context = fc.record({
  partition: fc.option(fc.nat(9)),
  timestamp: fc.option(fc.maxSafeNat().map((n) => n % 2 ** 42)),
  headers,
});

/** The same questions for `$Key` and `$Value`. */
const onEitherSide = (name, settings, datum = row) =>
  fc.oneof(
    transforming(`${name}$Value`, settings, datum, context),
    transforming(`${name}$Key`, settings, asKey(datum), context),
  );

const nestedMaps = (depth) =>
  depth === 0
    ? any.schemalessValue(0)
    : fc
        .array(fc.tuple(fieldName, fc.oneof(nestedMaps(depth - 1), nestedMaps(0))), { maxLength: 3 })
        .map((pairs) => new Map(pairs));
const nestedRow = fc.oneof(
  any.withValue(
    structOf(
      fc.oneof(
        any.scalarSchema,
        any.anySchema(1),
        structOf(fc.oneof(any.scalarSchema, structOf(any.scalarSchema))).chain(any.maybeWithDefault),
      ),
    ),
  ),
  schemaless(nestedMaps(3)),
);
const newField = fc.tuple(oneOf('a u v w x y z'), fc.constantFrom('', '?', '!')).map((parts) => parts.join(''));

/** From the year 66 BC, so that the Julian calendar is covered. */
const millis = fc.oneof(
  fc.bigInt(-(2n ** 46n), 2n ** 46n),
  fc.bigInt(0n, 2n ** 42n),
  fc.bigInt(0n, 9999n).map((n) => (n % 60n) * 31_556_952_000n + (n - 5000n) * 120_000n),
);
const DATE_PIECES = [
  ...words(
    `G y yy yyyy YYYY YY M MM MMM MMMM LLL w W D d dd F E EEEE u a H HH k K h mm s SSS SSSSSS z zzzz Z X XXX - : 'T' '' 'o''c'`,
  ),
  ' ',
];
const READABLE = [
  "yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
  "yyyy-MM-dd'T'HH:mm:ssX",
  'yyyy-MM-dd HH:mm:ss.S Z',
  'yyyyMMddHHmmss',
  'yyyy-MM-dd',
  'd/M/yy h:mm a',
  'EEE, dd MMM yyyy HH:mm:ss z',
  'MMMM d, y G',
  'HH:mm',
  'kk:mm XX',
  'yyMMdd K a',
];
const SAMPLES = {
  y: words('2024 1999 1582 1500 0001 24 87 5'),
  M: words('01 02 03 05 08 10 11 12 13 00 7'),
  d: words('01 02 09 15 20 28 29 31 32 00 4'),
  H: words('00 01 09 11 12 23 24 7'),
  m: words('00 01 07 15 30 45 58 59 61'),
  S: words('000 5 123 123456'),
  a: words('AM pm'),
  G: words('AD BC'),
  E: words('Mon friday'),
  MMM: words('Jan feb September May'),
  X: words('Z +05 -0830 +05:30'),
  z: words('UTC GMT +0530 -0800 GMT+2:00 GMT-11:30'),
};
const SAME_SAMPLES = { k: 'H', K: 'H', h: 'H', s: 'm', Z: 'z' };
const textFor = (pattern) =>
  fc
    .tuple(
      ...pattern.match(/'T'|(.)\1*/g).map((part) => {
        const samples = SAMPLES[part.startsWith('MMM') ? 'MMM' : (SAME_SAMPLES[part[0]] ?? part[0])] ?? [
          part.replaceAll("'", ''),
        ];
        return fc.oneof({ weight: 60, arbitrary: fc.constantFrom(...samples) }, fc.constantFrom('', ' 1', 'x'));
      }),
      fc.constantFrom('', '', ' and more'),
    )
    .map((parts) => parts.join(''));

const timeSchema = fc
  .tuple(
    fc.constantFrom(
      ['int64'],
      ['int64', LogicalName.timestamp],
      ['int32', LogicalName.date],
      ['int32', LogicalName.time],
    ),
    fc.boolean(),
  )
  .map(([[type, name], optional]) => schemas.primitive(type, { name, optional }))
  .chain(any.maybeWithDefault);
const timeSettings = (field) =>
  config(
    { 'target.type': oneOf('string unix Date Time Timestamp'), format: fc.constantFrom(...READABLE), field },
    { 'unix.precision': oneOf('seconds milliseconds microseconds nanoseconds'), ...defaults },
  );

const LITERALS =
  words(`true false null 0 1 -7 007 1.0 1.50 +3 300 70000 5000000000 99999999999999999999 1e3 1e39 1e-50 0.1 -.5
  "a" "b,c" "" "1" 2024-02-29 12:30:00.000Z 2024-02-29T12:30:00.123Z "2024-02-29" "[" plain é True`);
const literal = (depth) => {
  const scalar = fc.constantFrom(...LITERALS);
  if (depth === 0) return scalar;
  const items = (item) =>
    fc.tuple(fc.array(item, { maxLength: 3 }), fc.constantFrom(',', ', ')).map(([all, comma]) => all.join(comma));
  // Java gives a container the schema of its last item of a kind, and then cannot write the others.
  const alike = fc.oneof(oneOf('1 300 70000 5000000000 0.5 1e39'), oneOf('"a" "b,c" "" true'));
  const pair = fc.tuple(oneOf('"a" "b" "c"'), alike).map((parts) => parts.join(':'));
  return fc.oneof(
    scalar,
    items(alike).map((text) => `[${text}]`),
    items(pair).map((text) => `{${text}}`),
    oneOf(
      '[[1],[2]] [{"a":1}] [1,null] [null] [1,"a",null] {"a":1,"b":null} [1,] [,] [1 {"a"} {1:2} [a] {"a":[1],"b":"x"}',
    ),
  );
};
const latin1 = (text) => Buffer.from(text).toString('latin1');

const FIXED_WIDTH = {
  Boolean: ['boolean', 1],
  Short: ['int16', 2],
  Integer: ['int32', 4],
  Long: ['int64', 8],
  Float: ['float32', 4],
  Double: ['float64', 8],
};
const eachFixedWidth = (question, parts) =>
  fc.oneof(
    ...Object.entries(FIXED_WIDTH).map(([name, layout]) =>
      ask({ ask: question, plugin: `${KAFKA}.converters.${name}Converter`, config: {} }, parts(...layout)),
    ),
  );
const bytesOf = (arbitrary) =>
  fc.record({
    bytes: fc.option(
      arbitrary.map((bytes) => Buffer.from(bytes).toString('latin1')),
      { freq: 20 },
    ),
  });

const isScaled = ({ schema }) =>
  /"scale"/.test(JSON.stringify(schema?.fields?.map((field) => [...(field.schema.parameters ?? [])])) ?? '');

export const subjects = {
  Flatten: onEitherSide('Flatten', config({}, { delimiter: oneOf('_ ::') }), nestedRow),
  HeaderFrom: onEitherSide(
    'HeaderFrom',
    fc
      .integer({ min: 1, max: 2 })
      .chain((n) =>
        config(
          { fields: listOf(fieldName, n, n), headers: listOf(fieldName, n, n), operation: oneOf('move copy') },
          defaults,
        ),
      ),
  ),
  HoistField: onEitherSide('HoistField', config({ field: fieldName }), fc.oneof(row, any.withValue(any.anySchema(1)))),
  InsertField: onEitherSide(
    'InsertField',
    config(
      { 'static.value': oneOf('x 1') },
      {
        'topic.field': newField,
        'partition.field': newField,
        'timestamp.field': newField,
        'static.field': newField,
        ...defaults,
      },
    ),
  ),
  // Java gives a masked Decimal a scale that its converters refuse.
  MaskField: onEitherSide(
    'MaskField',
    config(
      { fields: listOf(fieldName, 2, 1) },
      { replacement: oneOf('*** 7 -300 1.5 1e3 99999999999999999999'), ...defaults },
    ),
    row.filter((datum) => !isScaled(datum)),
  ),
  ReplaceField: onEitherSide(
    'ReplaceField',
    config(
      {},
      {
        exclude: listOf(fieldName, 2),
        include: listOf(fieldName, 4),
        renames: fc.constantFrom('a:x', 'a:b,b:a', 'id:y, c:z', 'a', 'a:b:c'),
        ...defaults,
      },
    ),
  ),
  SetSchemaMetadata: onEitherSide(
    'SetSchemaMetadata',
    config({}, { 'schema.name': oneOf('n a.B'), 'schema.version': oneOf('1 7'), ...defaults }),
  ),
  ValueToKey: transforming(
    'ValueToKey',
    config(
      { fields: listOf(fc.oneof(fieldName, fieldName, oneOf('a.b id.c')), 3, 1) },
      { 'field.syntax.version': oneOf('V1 V2'), ...defaults },
    ),
    fc.oneof(row, nestedRow),
    context,
  ),
  'TimestampConverter of a field': onEitherSide(
    'TimestampConverter',
    timeSettings(fieldName),
    any.withValue(structOf(timeSchema)),
  ),
  'TimestampConverter of a whole value': onEitherSide(
    'TimestampConverter',
    timeSettings(fc.constant('')),
    fc.oneof(
      any.withValue(timeSchema),
      schemaless(millis),
      textFor(READABLE[0]).map((value) => ({ schema: STRING, value })),
    ),
  ),
  'TimestampConverter without a schema': onEitherSide(
    'TimestampConverter',
    timeSettings(fieldName),
    schemaless(fc.array(fc.tuple(fieldName, millis), { maxLength: 4 }).map((pairs) => new Map(pairs))),
  ),
  TimestampRouter: transforming(
    'TimestampRouter',
    config(
      {},
      { 'topic.format': pieces(words('${topic} ${timestamp} - $1'), 4), 'timestamp.format': oneOf('yyyy-MM YYYYww') },
    ),
    context,
  ),
  DropHeaders: transforming('DropHeaders', config({ headers: listOf(fieldName, 2) }), context),
  InsertHeader: transforming('InsertHeader', config({ header: fieldName, 'value.literal': literal(0) }), context),
  'Filter and the predicates': fc.oneof(
    transforming('Filter', config({}), context),
    transforming('predicates.HasHeaderKey', config({ name: fieldName }), context),
    transforming('predicates.RecordIsTombstone', config({}), row),
    transforming('predicates.TopicNameMatches', config({ pattern: oneOf('t t. .* T (') })),
  ),
  'writing dates by a pattern': ask(
    { ask: 'formatDate' },
    fc.record({ pattern: pieces(DATE_PIECES, 6), value: millis }),
  ),
  'reading dates by a pattern': ask(
    { ask: 'parseDate' },
    fc.constantFrom(...READABLE).chain((pattern) => textFor(pattern).map((value) => ({ pattern, value }))),
  ),
  'the converters of numbers and booleans': eachFixedWidth('convert', (type) =>
    any.withValue(fc.oneof(fc.constant(schemas.primitive(type, { optional: true })), any.scalarSchema)),
  ),
  'reading numbers and booleans': eachFixedWidth('read', (_, size) =>
    bytesOf(
      fc.oneof(
        fc.uint8Array({ minLength: size, maxLength: size, max: size === 1 ? 2 : 0x7e }),
        fc.uint8Array({ maxLength: 3 }),
      ),
    ),
  ),
  'reading strings and bytes': fc.oneof(
    ask({ ask: 'read', plugin: `${KAFKA}.converters.ByteArrayConverter`, config: {} }, bytesOf(fc.uint8Array())),
    ask(
      { ask: 'read', plugin: `${KAFKA}.storage.StringConverter` },
      config({ 'converter.encoding': oneOf('UTF-8 ISO-8859-1') }),
      bytesOf(any.text),
    ),
    ask(
      { ask: 'read', plugin: `${KAFKA}.storage.StringConverter` },
      config({ 'converter.encoding': oneOf('UTF-16 UTF-16LE') }),
      bytesOf(any.text.map((text) => Buffer.from(`\ufeff${text}`, 'utf16le'))),
    ),
  ),
  'reading simple headers': ask(
    { ask: 'read', plugin: `${KAFKA}.storage.SimpleHeaderConverter`, config: {} },
    fc.record({ bytes: literal(1).map(latin1) }),
  ),
};
