// For each type: random input for Postgres, and how to check what is sent against what Postgres says the value is.
import fc from 'fast-check';

export const SEED = Number(process.env.PENSTOCK_TEST_SEED ?? 20_240_229);
export const ROWS = Number(process.env.PENSTOCK_TEST_ROWS ?? 80);

const pad = (value, width = 2) => String(value).padStart(width, '0');
const int = (min, max) => fc.integer({ min, max });
const joined = (format, ...parts) => fc.tuple(...parts).map((values) => format(...values));
const listOf = (element, minLength, maxLength = 5) => fc.array(element, { minLength, maxLength });
const sometimes = (usual, ...rare) => fc.oneof({ arbitrary: usual, weight: 6 }, fc.constantFrom(...rare));

const awkward = fc.constantFrom(...'"\\{},;:=> \t\n\u0001é😀', 'NULL');
const character = fc.oneof(awkward, fc.string({ unit: 'binary', minLength: 1, maxLength: 1 }));
export const text = fc.string({ unit: character, maxLength: 8 }).map((each) => each.replaceAll('\0', ''));
const quoted = text.map((each) => `"${each.replace(/["\\]/g, '\\$&')}"`);
const digits = (minLength, maxLength) => fc.string({ unit: fc.constantFrom(...'00123456789'), minLength, maxLength });
const decimal = (whole, fraction) =>
  joined((sign, ...parts) => sign + parts.join('.'), fc.constantFrom('', '-'), digits(1, whole), digits(0, fraction));
const integer = (bits) => fc.bigInt({ min: -(2n ** (bits - 1n)), max: 2n ** (bits - 1n) - 1n }).map(String);
const hex = (minLength, maxLength) =>
  fc.uint8Array({ minLength, maxLength }).map((all) => Buffer.from(all).toString('hex'));
const bits = (minLength, maxLength) => fc.string({ unit: fc.constantFrom('0', '1'), minLength, maxLength });
const word = fc.stringMatching(/^[a-z]{1,5}$/);
const range = (bounds) =>
  sometimes(
    joined((bound, form) => form.replace('x', `"${bound}"`), bounds, fc.constantFrom('[x,)', '(,x)')),
    'empty',
  );

const micros = fc.oneof(
  int(0, 999_999),
  int(0, 999).map((millis) => millis * 1000),
);
const clock = joined(
  (h, m, s, f) => `${pad(h)}:${pad(m)}:${pad(s)}.${pad(f, 6)}`,
  int(0, 23),
  int(0, 59),
  int(0, 59),
  micros,
);
const zone = joined(
  (sign, h, m, s) => `${sign}${pad(h)}:${pad(m)}:${pad(s)}`,
  fc.constantFrom('+', '-'),
  int(0, 15),
  int(0, 59),
  int(0, 59),
);
const day = (years) => joined((y, m, d) => `${pad(y, 4)}-${pad(m)}-${pad(d)}`, years, int(1, 12), int(1, 28));
const coordinate = fc.oneof(decimal(3, 3), fc.double({ min: -1e150, max: 1e150, noNaN: true }).map(String));
const point = joined((x, y) => `(${x},${y})`, coordinate, coordinate);
const points = (minLength, maxLength) => listOf(point, minLength, maxLength).map(String);

const bytesOf = (base64) => Buffer.from(base64, 'base64');
const unscaledOf = (base64) =>
  `${BigInt.asIntN(bytesOf(base64).length * 8, BigInt(`0x${bytesOf(base64).toString('hex')}`))}`;
const numbersIn = (written) => written.match(/-?[\d.]+(e[+-]\d+)?/g)?.map(Number) ?? [];

/** The coordinates of a WKB line string, or of a polygon's ring. */
function coordinatesOf({ wkb }) {
  const bytes = bytesOf(wkb);
  const start = bytes[1] === 3 ? 13 : 9;
  return Array.from({ length: 2 * bytes.readUInt32LE(start - 4) }, (_, at) => bytes.readDoubleLE(start + 8 * at));
}

function isoMicros(iso) {
  const [, sign, year, rest, fraction = ''] = /^([+-]?)(\d+)(-.{14})(?:\.(\d+))?Z$/.exec(iso);
  return `${BigInt(Date.parse(`${sign || '+'}${pad(year, 6)}${rest}Z`)) * 1000n + BigInt(fraction.padEnd(6, '0'))}`;
}

/** `truth` is SQL over the value `v`. With the default settings, `sent(JSON)` must equal `told(truth as text)`. */
const type = (input, truth = "format('%s', v)", sent = String, told = (same) => same) => ({ input, truth, sent, told });
const epoch = (unit) => `floor(extract(epoch FROM v) * ${unit})`;
const fixed = (input, scale) => type(input, `round(v::numeric * 1e${scale})`, unscaledOf);
/** A high zero byte stands for a leading zero. */
function varyingBitsOf(sent) {
  const [, zeros, hex] = /^((?:00)*)(.*)$/.exec(bytesOf(sent).reverse().toString('hex'));
  return '0'.repeat(zeros.length / 2) + (hex && BigInt(`0x${hex}`).toString(2));
}

const bitString = (input) =>
  type(
    input,
    'v',
    (sent) => BigInt(`0x0${bytesOf(sent).reverse().toString('hex')}`),
    (told) => BigInt(`0b0${told}`),
  );
const shape = (input, sent, told = numbersIn) => type(input, 'v', sent, told);

const INTERVAL_MICROS = `round((extract(year FROM v) * 12 + extract(month FROM v)) * 2629800e6
  + extract(epoch FROM v - date_trunc('month', v)) * 1e6)`;

/** `years` are those of the dates. A suffix of BC is added to some of the early ones if `isAncient`. */
export function randomTypes({ isAncient }) {
  const dated = (rest) => {
    const anno = (years, era = '') => joined((date, time) => date + time + era, day(years), rest);
    const near = anno(int(1678, 2261));
    return isAncient ? fc.oneof(near, anno(int(1, 9999)), anno(int(9999, 200_000)), anno(int(1, 4700), ' BC')) : near;
  };
  const date = dated(fc.constant(''));
  const timestamp = dated(clock.map((time) => ` ${time}`));
  const zoned = dated(joined((time, offset) => ` ${time}${offset}`, clock, zone));
  const part = fc.oneof(fc.constant(0), int(-99_999, 99_999));
  return {
    bool: type(fc.boolean().map(String), 'v'),
    int2: type(integer(16n)),
    int4: type(integer(32n)),
    int8: type(integer(64n)),
    oid: type(int(0, 2 ** 31 - 1).map(String)),
    float4: type(fc.float().map(String), 'v::float8', Math.fround, Number),
    float8: type(fc.double().map(String), 'v', Number, Number),
    'numeric(12,2)': fixed(decimal(9, 4), 2),
    'numeric(18,0)': fixed(decimal(17, 0), 0),
    'numeric(60,25)': fixed(decimal(34, 30), 25),
    numeric: type(
      decimal(25, 25),
      `min_scale(v) || ' ' || round(v * ('1e' || min_scale(v))::numeric)`,
      ({ scale, value }) => `${scale} ${unscaledOf(value)}`,
    ),
    money: fixed(decimal(16, 2), 2),
    ...Object.fromEntries(['text', 'varchar(40)', 'char(40)', 'citext', 'name'].map((name) => [name, type(text)])),
    json: type(text.map((each) => JSON.stringify({ [each]: [each, 1.5] }, null, 1))),
    jsonb: type(text.map((each) => JSON.stringify([each, null]))),
    xml: type(word.map((name) => `<${name} a="é">&amp;</${name}>`)),
    uuid: type(hex(16, 16)),
    bytea: type(
      hex(0, 20).map((each) => `\\x${each}`),
      "encode(v, 'base64')",
    ),
    bit: type(bits(1, 1), "v = '1'"),
    'bit(17)': bitString(bits(17, 17)),
    varbit: type(bits(0, 90), 'v', varyingBitsOf),
    date: type(date, "v - '1970-01-01'"),
    time: type(sometimes(clock, '24:00'), epoch('1e6')),
    'time(2)': type(clock, epoch('1e3')),
    timetz: type(
      joined((time, offset) => time + offset, clock, zone),
      'v',
      (sent) => sent.replace(/Z$/, '+00').replace(/([+-]\d\d):00$/, '$1'),
    ),
    timestamp: type(timestamp, epoch('1e6')),
    'timestamp(3)': type(timestamp, epoch('1e3')),
    ...Object.fromEntries(['', '(0)', '(4)'].map((n) => [`timestamptz${n}`, type(zoned, epoch('1e6'), isoMicros)])),
    interval: type(
      joined((m, d, h, s) => `${m} months ${d} days ${h} hours ${s} seconds`, part, part, part, decimal(3, 6)),
      INTERVAL_MICROS,
    ),
    mood: type(fc.constantFrom('sad', 'ok', 'a,b', 'it\'s "é"')),
    inet: type(fc.oneof(fc.ipV4(), fc.ipV6())),
    cidr: type(fc.ipV4()),
    macaddr: type(hex(6, 6)),
    macaddr8: type(hex(8, 8)),
    int4range: type(range(integer(31n))),
    int8range: type(range(integer(63n))),
    numrange: type(range(decimal(5, 5))),
    daterange: type(range(date)),
    tsrange: type(range(timestamp)),
    tstzrange: type(range(zoned)),
    tsvector: type(listOf(word, 0).map((words) => words.join(' '))),
    ltree: type(listOf(word, 0).map((words) => words.join('.'))),
    isbn: type(digits(9, 9).map((each) => `978${each}?`)),
    hstore: type(
      listOf(
        joined((key, value) => `${key}=>${value}`, quoted, sometimes(quoted, 'NULL')),
        0,
        30,
      ).map(String),
      'hstore_to_json(v)',
      JSON.parse,
      JSON.parse,
    ),
    point: shape(point, ({ x, y }) => [x, y]),
    line: shape(
      joined((a, c) => `{${a},1,${c}}`, coordinate, coordinate),
      Object.values,
    ),
    circle: shape(
      joined((center, radius) => `<${center},${radius}>`, point, digits(1, 5)),
      ({ center, radius }) => [center.x, center.y, radius],
    ),
    lseg: shape(points(2, 2), coordinatesOf),
    box: shape(points(2, 2), (sent) => [0, 1, 4, 5].map((at) => coordinatesOf(sent)[at])),
    path: shape(
      points(1).map((each) => `[${each}]`),
      coordinatesOf,
    ),
    polygon: shape(
      points(2).map((each) => `((7,7),${each},(8,8))`),
      (sent) => coordinatesOf(sent).slice(0, -2),
    ),
  };
}

const element = fc.float({ min: -1000, max: 1000, noNaN: true }).map(String);
const dense = listOf(element, 1).map((each) => `[${each}]`);
const degrees = joined((x, y) => `${x / 7} ${y / 7}`, int(-600, 600), int(-600, 600));
const wellKnown = fc.oneof(
  degrees.map((each) => `POINT(${each})`),
  listOf(degrees, 2).map((each) => `SRID=4326;LINESTRING(${each})`),
);
const spatial = type(
  wellKnown,
  "encode(ST_AsEWKB(v::geometry), 'hex') || ' ' || ST_SRID(v)",
  ({ wkb, srid }) => `${bytesOf(wkb).toString('hex')} ${srid ?? 0}`,
);
const sparse = fc
  .uniqueArray(fc.tuple(int(1, 32_767), element), { maxLength: 40, selector: ([index]) => index })
  .map((pairs) => `{${pairs.map((pair) => pair.join(':'))}}/32767`);

export const RANDOM_SPATIAL_TYPES = {
  geometry: spatial,
  geography: spatial,
  vector: shape(dense, (sent) => sent),
  halfvec: shape(
    dense,
    (sent) => sent.map(Math.fround),
    (told) => numbersIn(told).map(Math.fround),
  ),
  sparsevec: shape(sparse, ({ dimensions, vector }) => [...vector.toSorted(([a], [b]) => a - b).flat(), dimensions]),
};
