import { type Schema, schemas, type Value } from 'penstock/api';
import type { PostgresSettings } from '../config/settings.js';
import {
  ALLOW_NO_LOSS,
  allowsLoss,
  type CodecContext,
  codecWithZero,
  type EmitValue,
  emitUtf8,
  fromText,
  literalsLike,
  type PgCodec,
  placeholderOf,
  type ReadLiteral,
  reportLoss,
  STRING,
  semantic,
} from './codec.js';

const emitInteger: EmitValue = (bytes, start, end, sink) => sink.integerText(bytes, start, end);
const emitFloat: EmitValue = (bytes, start, end, sink) => sink.floatText(bytes, start, end);
const emitBoolean: EmitValue = (bytes, start, _end, sink) => sink.value(bytes[start] === 0x74);

const NUMBER_LITERAL = literalsLike(/^(-?\d+(\.\d+)?(e[+-]\d+)?|NaN|-?Infinity)$/);
const BIT_LITERAL = literalsLike(/^[01]+$/);
const UNBOUNDED_BITS = 2 ** 31 - 1;

export const booleanCodec = codecWithZero(
  schemas.primitive('boolean'),
  emitBoolean,
  (text) => String(text === 'true'),
  'false',
);

export function integerCodec(type: 'int16' | 'int32' | 'int64'): PgCodec {
  const bits = Number(type.slice(3));
  // Postgres checks that a default fits only when it uses it.
  const read: ReadLiteral = (text) =>
    /^-?\d+$/.test(text) && BigInt.asIntN(bits, BigInt(text)) === BigInt(text) ? text : null;
  return codecWithZero(schemas.primitive(type), emitInteger, read, '0');
}

export function floatCodec(type: 'float32' | 'float64'): PgCodec {
  return codecWithZero(schemas.primitive(type), emitFloat, NUMBER_LITERAL, '0');
}

/** A type that is sent as the server's text. */
export function textCodec(context: CodecContext, schema: Schema = STRING, defaults?: PgCodec['defaults']): PgCodec {
  return { schema, emit: emitUtf8, zero: '', unavailable: placeholderOf(context).toString(), defaults };
}

/** The bits as a little-endian number, without high zero bytes. */
function bitsAsNumber(text: string): Buffer {
  const hex = BigInt(`0b0${text}`).toString(16).replace(/^0$/, '');
  return Buffer.from(hex.length % 2 === 0 ? hex : `0${hex}`, 'hex').reverse();
}

function bitsCodec(context: CodecContext, length: number, decode: (text: string) => Buffer): PgCodec {
  if (length === 1) {
    const emit = fromText((text) => {
      if (text === '') reportLoss(context, 'a bit string that a boolean cannot stand for');
      return text === '1';
    });
    return codecWithZero(schemas.primitive('boolean'), emit, BIT_LITERAL, '0');
  }
  const schema = semantic('bytes', 'data.Bits', { length: String(length < 0 ? UNBOUNDED_BITS : length) });
  const unavailable = placeholderOf(context);
  return { ...codecWithZero(schema, fromText(decode), BIT_LITERAL, ''), unavailable };
}

export function fixedBitsCodec(context: CodecContext, length: number): PgCodec {
  // Without a declared length, as CREATE TABLE AS can leave a column, the values may differ in theirs.
  return length < 0 ? varyingBitsCodec(context, length) : bitsCodec(context, length, bitsAsNumber);
}

/**
 * Each leading zero adds a high zero byte, which keeps the length and leaves the number as Debezium has it. The schema
 * has no length, since a reader would pad the values to it.
 */
export function varyingBitsCodec(context: CodecContext, length: number): PgCodec {
  return bitsCodec(context, allowsLoss(context) || length === 1 ? length : -1, (text) => {
    const number = bitsAsNumber(text);
    const zeros = text.search(/1|$/);
    if (zeros === 0) return number;
    if (!allowsLoss(context)) return Buffer.concat([number], number.length + zeros);
    reportLoss(context, 'a bit string with leading zeros', ALLOW_NO_LOSS);
    return number;
  });
}

interface BinaryForm {
  readonly type: 'bytes' | 'string';
  encode(bytes: Buffer): Value;
}

export const BINARY_FORMS: Record<PostgresSettings['binary.handling.mode'], BinaryForm> = {
  bytes: { type: 'bytes', encode: (bytes) => bytes },
  hex: { type: 'string', encode: (bytes) => bytes.toString('hex') },
  base64: { type: 'string', encode: (bytes) => bytes.toString('base64') },
  // Node's base64url drops the padding, which Java keeps.
  'base64-url-safe': {
    type: 'string',
    encode: (bytes) => bytes.toString('base64').replaceAll('+', '-').replaceAll('/', '_'),
  },
};

function binaryCodec(context: CodecContext, read: (bytes: Buffer, start: number, end: number) => Buffer): PgCodec {
  const { type, encode } = BINARY_FORMS[context.settings['binary.handling.mode']];
  const placeholder = placeholderOf(context);
  return {
    schema: schemas.primitive(type),
    emit: (bytes, start, end, sink) => sink.value(encode(read(bytes, start, end))),
    zero: encode(Buffer.alloc(0)),
    unavailable: type === 'bytes' ? placeholder : placeholder.toString(),
  };
}

export function byteaCodec(context: CodecContext): PgCodec {
  return binaryCodec(context, (bytes, start, end) => Buffer.from(bytes.toString('latin1', start + 2, end), 'hex'));
}

export function unknownTypeCodec(context: CodecContext): PgCodec {
  return binaryCodec(context, (bytes, start, end) => bytes.subarray(start, end));
}
