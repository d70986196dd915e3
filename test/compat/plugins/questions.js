import fc from 'fast-check';
import { Float, LogicalName, schemas } from 'penstock/api';
import * as any from '../../converters/arbitraries.js';
import {
  ask,
  config,
  fieldName,
  flag,
  KAFKA,
  pieces,
  schemaless,
  schemalessRow,
  transforming,
  words,
} from './asking.js';

const datum = fc.oneof({ weight: 4, arbitrary: any.withValue(any.anySchema(2)) }, schemaless(any.schemalessValue(2)));

function holdsBytes(value) {
  if (value instanceof Uint8Array) return true;
  if (value?.schema) return value.schema.fields.some((_, index) => holdsBytes(value.at(index)));
  return (value instanceof Map || Array.isArray(value)) && [...value].some(holdsBytes);
}

const castType = fc.constantFrom(...words('int8 int16 int32 int64 float32 float64 boolean string'));
const numberText = fc.oneof(
  any.signed(66).map(String),
  any.float64.map(String),
  pieces([...'0127+-.eEfd ', 'true', 'TRUE', 'NaN', 'Infinity', '7.038531e-26', '16777217', '.00000000000000001'], 4),
);
const castable = fc.oneof(
  // A logical type that is cast whole keeps its name in Java, which then cannot convert it.
  any.withValue(any.scalarSchema.filter(({ name }) => !Object.values(LogicalName).includes(name))),
  numberText.map((value) => ({ schema: schemas.primitive('string'), value })),
  schemaless(any.schemalessValue(0)),
);
const fieldCasts = fc.array(fc.tuple(fieldName, castType), { minLength: 1, maxLength: 4 });

const pathName = fc.constantFrom('a', 'b', '', 'a.b', '`', 'a`b', 'a`.b', '\\');
const pathTree = (depth) =>
  depth === 0
    ? any.signed(16)
    : fc.array(fc.tuple(pathName, fc.oneof(pathTree(depth - 1), pathTree(0)))).map((pairs) => new Map(pairs));

const ATOMS =
  words(String.raw`a b A . \. \- \_ - _ é É 😀 ] } \d \D \w \W \s \S \h \v \n \r \x41 \u0061 \0141 \x{1F600} \cJ
  \Qa.\E \Q\E \p{Alpha} \p{Lower} \P{Upper} \p{Punct} \pL \p{Lu} \p{IsLatin} ^ $ \A \z \Z \b \B \1 \k<n>`);
const CLASS_PARTS = words(
  String.raw`a b A a-b A-a ^ - ] & && \] \d \W \S \p{Upper} \P{Lower} . é 😀 [ab] [^a] [^\w] \Q-]\E`,
);
const COUNTS = ['', '', '', '', '', ...words('? * + ?? *? +? ?+ *+ ++ {2} {0,2} {1,} {1,2}? {1,2}+')];
const OPENINGS = words('( ( ( (?: (?: (?<n> (?> (?= (?! (?<= (?<! (?i: (?-i: (?s:');

function pattern(depth) {
  const atoms = [
    { weight: 3, arbitrary: fc.constantFrom('a', 'b', '.') },
    { weight: 2, arbitrary: fc.constantFrom(...ATOMS) },
    pieces(CLASS_PARTS, 4).map((members) => `[${members}]`),
  ];
  if (depth > 0) {
    const group = fc.tuple(fc.constantFrom(...OPENINGS), pattern(depth - 1)).map(([open, body]) => `${open}${body})`);
    atoms.push({ weight: 3, arbitrary: group });
  }
  const item = fc.oneof(
    { weight: 8, arbitrary: fc.tuple(fc.oneof(...atoms), fc.constantFrom(...COUNTS)).map((parts) => parts.join('')) },
    fc.constantFrom('|', '|', '|', '(?i)', '(?m)', '(?s)', '(?d)'),
  );
  return fc.array(item, { minLength: 1, maxLength: 3 }).map((items) => items.join(''));
}

const subject = fc.oneof(pieces([...'ab'], 4), pieces([...'aAbB.-_]^& 1éÉ\u0301😀\n\r\x85'], 2));
const patternNoise = pieces([...'ab()[]{}\\?*+|^$-&,12<>=!:QEpkiu'], 6);
const matching = (patterns) =>
  ask(
    { ask: 'match' },
    fc.record({
      pattern: patterns,
      ignoreCase: fc.boolean(),
      inputs: fc.array(subject, { minLength: 24, maxLength: 24 }),
    }),
  );

const propertiesText = pieces([...'ab=: \t\f#!\\\\\n\n\rnué', '\r\n', '\\\n', '\\\r\n', '\\u00e9', '__proto__'], 14)
  // Java reads a last line of only a backslash as an empty key.
  .filter((text) => !/(^|[\r\n])\s*\\\s?$/.test(text));

/** For each subject, the questions to put to both sides. */
export const subjects = {
  'the spelling of floats': ask(
    { ask: 'toString' },
    schemaless(
      fc.oneof(
        any.float64.map((value) => new Float(value, 64)),
        any.float32.map((value) => new Float(value, 32)),
      ),
    ),
  ),
  JsonConverter: ask(
    { ask: 'convert', plugin: `${KAFKA}.json.JsonConverter` },
    config({
      'schemas.enable': flag,
      'replace.null.with.default': flag,
      'decimal.format': fc.constantFrom('BASE64', 'numeric'),
    }),
    datum,
  ),
  StringConverter: ask(
    { ask: 'convert', plugin: `${KAFKA}.storage.StringConverter` },
    config({
      'converter.encoding': fc.constantFrom(...words('UTF-8 UTF8 ISO-8859-1 US-ASCII UTF-16 UTF-16BE UTF-16LE')),
    }),
    // Java prints the address of a byte array.
    datum.filter(({ value }) => !holdsBytes(value)),
  ),
  SimpleHeaderConverter: ask({ ask: 'convert', plugin: `${KAFKA}.storage.SimpleHeaderConverter`, config: {} }, datum),
  'Cast of a whole value': transforming('Cast$Value', config({ spec: castType }), castable),
  'Cast of fields': transforming(
    'Cast$Value',
    config({
      spec: fieldCasts.map((casts) => casts.map((cast) => cast.join(':')).join()),
      'replace.null.with.default': flag,
    }),
    fc.oneof({ weight: 4, arbitrary: any.withValue(any.structSchema(any.anySchema(1))) }, schemalessRow),
  ),
  'ExtractField under a schema': transforming(
    'ExtractField$Value',
    config({
      field: fc.array(fieldName, { minLength: 1, maxLength: 2 }).map((names) => names.join('.')),
      'field.syntax.version': fc.constantFrom('V1', 'v2', 'V2'),
      'replace.null.with.default': flag,
    }),
    any.withValue(any.structSchema(fc.oneof(any.anySchema(1), any.structSchema(any.scalarSchema)))),
  ),
  'ExtractField paths without a schema': transforming(
    'ExtractField$Value',
    config({
      field: pieces(['a', 'b', '.', '`', '\\', '`a.b`', '`a\\`.b`'], 4).filter(Boolean),
      'field.syntax.version': fc.constant('V2'),
    }),
    schemaless(pathTree(2)),
  ),
  RegexRouter: transforming(
    'RegexRouter',
    config({
      regex: fc.oneof(
        pattern(2),
        pattern(1).map((inner) => `(?<n>${inner})(.*)`),
      ),
      replacement: pieces(words('x 1 $0 $1 $1 $2 ${n} \\$ \\\\ \\x'), 3),
    }),
    fc.record({ topic: pieces([...'ab'], 4) }),
  ),
  'regular expressions': matching(pattern(2)),
  'malformed regular expressions': matching(patternNoise),
  'properties files': ask({ ask: 'properties' }, fc.record({ text: propertiesText })),
  'the order of a HashMap': ask(
    { ask: 'keyOrder' },
    fc.record({
      keys: fc.oneof(
        fc.array(any.text, { maxLength: 60, size: 'max' }),
        fc.array(pieces([...'aqAQ'], 3), { maxLength: 11, size: 'max' }),
      ),
    }),
  ),
};
