// Postgres's own geometric types, and those of PostGIS.

import { PlainStruct, type Schema, type SchemaTraits, type StructSchema, schemas, type Value } from 'penstock/api';
import { allowsLoss, type CodecContext, fromText, namedStruct, type PgCodec, placeholderOf, STRING } from './codec.js';

const WKB_TYPE = { point: 1, lineString: 2, polygon: 3 };
const LITTLE_ENDIAN = 1;
const HAS_SRID = 0x20000000;
const EMPTY_COLLECTION = '010700000000000000';

const DOUBLE = schemas.primitive('float64');
const wkbFields = (optional: boolean): Record<string, Schema> => ({
  wkb: schemas.primitive('bytes', { optional }),
  srid: schemas.primitive('int32', { optional: true }),
});

function shape(
  name: string,
  doc: string,
  fields: Record<string, Schema>,
  traits?: Partial<SchemaTraits>,
): StructSchema {
  return namedStruct(`io.debezium.data.geometry.${name}`, fields, { doc, ...traits });
}

const POINT = shape('Point', 'Geometry (POINT)', { x: DOUBLE, y: DOUBLE, ...wkbFields(true) });
const GEOGRAPHY = shape('Geography', 'Geography', wkbFields(false));
// Debezium has these three optional even in a NOT NULL column.
const LINE = shape('Line', 'Geometry (LINE)', { a: DOUBLE, b: DOUBLE, c: DOUBLE }, { optional: true });
const CIRCLE = shape('Circle', 'Geometry (CIRCLE)', { center: POINT, radius: DOUBLE }, { optional: true });
const EXTENSIONS = schemas.map(STRING, STRING, { optional: true });
const GEOMETRY = shape(
  'Geometry',
  'Geometry',
  { ...wkbFields(false), extensions: EXTENSIONS },
  { optional: true, version: 2 },
);

/** The numbers of a geometric value, whatever brackets they are in. */
const numbersOf = (text: string): number[] => (text.match(/[^()[\]{}<>,]+/g) ?? []).map(Number);

/** `counts` are the numbers of rings and points that come before the coordinates. */
function wkb(type: number, counts: readonly number[], coordinates: readonly number[]): Buffer {
  const bytes = Buffer.allocUnsafe(5 + 4 * counts.length + 8 * coordinates.length);
  let at = bytes.writeUInt32LE(type, bytes.writeUInt8(LITTLE_ENDIAN));
  for (const count of counts) at = bytes.writeUInt32LE(count, at);
  for (const coordinate of coordinates) at = bytes.writeDoubleLE(coordinate, at);
  return bytes;
}

const lineString = (points: number[]): Buffer => wkb(WKB_TYPE.lineString, [points.length / 2], points);
const ring = (points: number[]): Buffer => wkb(WKB_TYPE.polygon, [1, points.length / 2], points);

function closed(points: number[]): number[] {
  const isClosed = points.length === 2 || (points[0] === points.at(-2) && points[1] === points.at(-1));
  return isClosed ? points : points.concat(points.slice(0, 2));
}

function point([x = 0, y = 0]: number[]): Value {
  return new PlainStruct(POINT, [x, y, wkb(WKB_TYPE.point, [], [x, y])]);
}

function geometry(bytes: Buffer, extensions: Record<string, string>): Value {
  return new PlainStruct(GEOMETRY, [bytes, null, new Map(Object.entries(extensions))]);
}

function codec(schema: Schema, zeroText: string, decode: (numbers: number[], text: string) => Value): PgCodec {
  const read = (text: string): Value => decode(numbersOf(text), text);
  return { schema, emit: fromText(read), zero: read(zeroText) };
}

export const pointCodec = codec(POINT, '(0,0)', point);
export const lineCodec = codec(LINE, '{0,1,0}', (numbers) => new PlainStruct(LINE, numbers));
export const segmentCodec = codec(GEOMETRY, '[(0,0),(1,0)]', (ends) => geometry(lineString(ends), { type: 'lseg' }));

export const circleCodec = codec(
  CIRCLE,
  '<(0,0),0>',
  (numbers) => new PlainStruct(CIRCLE, [point(numbers), numbers[2] ?? 0]),
);

export const boxCodec = codec(GEOMETRY, '(0,0),(1,1)', ([x1 = 0, y1 = 0, x2 = 0, y2 = 0]) =>
  geometry(ring([x1, y1, x1, y2, x2, y2, x2, y1, x1, y1]), { type: 'box' }),
);

export function pathCodec(context: CodecContext): PgCodec {
  return {
    schema: GEOMETRY,
    emit: fromText((text) => geometry(lineString(numbersOf(text)), { type: 'path', closed: `${text[0] === '('}` })),
    zero: geometry(lineString([0, 0, 1, 0]), { type: 'path' }),
    unavailable: geometry(placeholderOf(context), { type: 'path' }),
  };
}

export function polygonCodec(context: CodecContext): PgCodec {
  const decode = (points: number[]): Value => {
    const outline = closed(points);
    // A ring always ends at its first point, so it cannot show whether the polygon had that point twice.
    const repeatsPoint = outline === points && points.length > 2 && !allowsLoss(context);
    return geometry(ring(outline), { type: 'polygon', ...(repeatsPoint && { closed: 'true' }) });
  };
  return {
    ...codec(GEOMETRY, '((0,0),(1,0),(0,1))', decode),
    unavailable: geometry(placeholderOf(context), { type: 'polygon' }),
  };
}

function sridOf(ewkb: Buffer): number | null {
  const int32 = (at: number): number => (ewkb[0] === LITTLE_ENDIAN ? ewkb.readInt32LE(at) : ewkb.readInt32BE(at));
  return int32(1) & HAS_SRID ? int32(5) : null;
}

/** PostGIS writes extended WKB in hex. */
export function postgisCodec(context: CodecContext, type: 'geometry' | 'geography'): PgCodec {
  const schema = type === 'geometry' ? GEOMETRY : GEOGRAPHY;
  const read = (hex: string): Value => {
    const ewkb = Buffer.from(hex, 'hex');
    return new PlainStruct(schema, [ewkb, sridOf(ewkb)]);
  };
  const unavailable = new PlainStruct(schema, [placeholderOf(context)]);
  return { schema, emit: fromText(read), zero: read(EMPTY_COLLECTION), unavailable };
}
