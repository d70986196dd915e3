// The types of pgvector.

import { PlainStruct, schemas, type Value } from 'penstock/api';
import { parseFloat32 } from '#src/api/values.js';
import { javaHashMapOrder } from '#src/java/index.js';
import {
  type CodecContext,
  fromText,
  namedStruct,
  type PgCodec,
  placeholderNumbers,
  unrepresentable,
} from './codec.js';

const MAX_SPARSE_DIMENSIONS = 32_767;
const int16 = schemas.primitive('int16');

const SPARSE = namedStruct(
  'io.debezium.data.SparseDoubleVector',
  { dimensions: int16, vector: schemas.map(int16, schemas.primitive('float64')) },
  { doc: 'Sparse double vector' },
);

const elementsOf = (text: string): string[] => text.slice(1, -1).split(',');

export function vectorCodec(context: CodecContext, type: 'float32' | 'float64'): PgCodec {
  const [name, parse] = type === 'float32' ? ['FloatVector', parseFloat32] : ['DoubleVector', Number];
  return {
    schema: schemas.array(schemas.primitive(type), { name: `io.debezium.data.${name}`, version: 1 }),
    emit: fromText((text) => elementsOf(text).map((element) => parse(element))),
    zero: [],
    unavailable: placeholderNumbers(context),
  };
}

/** Reads `index:value,…`, into the order of a Java map that was sized for them. */
function sparseElements(text: string): Map<Value, Value> {
  const pairs = text === '' ? [] : text.split(',').map((pair) => pair.split(':').map(Number));
  // A string of one character has that character's code as its hash, like the index itself.
  const byKey = new Map(pairs.map(([index = 0, value = 0]) => [String.fromCharCode(index), value]));
  const keys = javaHashMapOrder([...byKey.keys()], Math.max(1, byKey.size));
  return new Map(keys.map((key) => [key.charCodeAt(0), byKey.get(key) ?? null]));
}

export function sparseVectorCodec(context: CodecContext): PgCodec {
  const emit = fromText((text) => {
    const [elements = '', size] = text.slice(1).split('}/');
    const dimensions = Number(size);
    if (dimensions <= MAX_SPARSE_DIMENSIONS) return new PlainStruct(SPARSE, [dimensions, sparseElements(elements)]);
    throw unrepresentable(
      context,
      `a sparsevec of more than the ${MAX_SPARSE_DIMENSIONS} dimensions that its schema allows`,
    );
  });
  return { schema: SPARSE, emit, zero: new PlainStruct(SPARSE, [0, new Map()]) };
}
