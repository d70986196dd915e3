import { type PrimitiveType, schemas } from 'penstock/api';
import type { JdbcColumnKind } from '../../db/dialect.js';
import type { ColumnContext, EmitCell, JdbcCodec } from './codec.js';
import { decimalCodec, emitInteger, floatCodec, moneyCodec, unsignedCodec } from './numbers.js';
import { dateCodec, timeCodec, timestampCodec, yearCodec } from './times.js';

const FALSE_LETTER = 0x66;
const ZERO = 0x30;

const plain = (type: PrimitiveType, emit: EmitCell): JdbcCodec => ({ schema: schemas.primitive(type), emit });

function textBitsCodec({ column }: ColumnContext): JdbcCodec {
  if (column.precision > 0 && column.precision <= 8) {
    return plain('int8', (bytes, start, end, sink) =>
      sink.integer((Number.parseInt(bytes.toString('latin1', start, end), 2) << 24) >> 24),
    );
  }
  return plain('bytes', (bytes, start, end, sink) => {
    const hex = BigInt(`0b0${bytes.toString('latin1', start, end)}`).toString(16);
    sink.value(Buffer.from(hex.padStart(2 * Math.ceil((end - start) / 8), '0'), 'hex'));
  });
}

const emitBoolean: EmitCell = (bytes, start, _end, sink) =>
  sink.value(bytes[start] !== FALSE_LETTER && bytes[start] !== ZERO && bytes[start] !== 0);

const emitHexBytes: EmitCell = (bytes, start, end, sink) =>
  sink.value(Buffer.from(bytes.toString('latin1', start + 2, end), 'hex'));

const CODECS: Readonly<Record<JdbcColumnKind, (context: ColumnContext) => JdbcCodec>> = {
  int8: () => plain('int8', emitInteger),
  int16: () => plain('int16', emitInteger),
  int32: () => plain('int32', emitInteger),
  int64: () => plain('int64', emitInteger),
  uint64: unsignedCodec,
  float32: ({ options }) => floatCodec('float32', options.isPostgres),
  float64: ({ options }) => floatCodec('float64', options.isPostgres),
  decimal: decimalCodec,
  money: moneyCodec,
  boolean: () => plain('boolean', emitBoolean),
  rawBits: () => plain('int8', (bytes, _start, end, sink) => sink.integer(bytes.readInt8(end - 1))),
  textBits: textBitsCodec,
  text: () => plain('string', (bytes, start, end, sink) => sink.utf8(bytes, start, end)),
  rawBytes: () => plain('bytes', (bytes, start, end, sink) => sink.value(bytes.subarray(start, end))),
  hexBytes: () => plain('bytes', emitHexBytes),
  date: dateCodec,
  year: yearCodec,
  time: timeCodec,
  zonedTime: timeCodec,
  datetime: timestampCodec,
  instant: timestampCodec,
};

export const codecFor = (context: ColumnContext): JdbcCodec => CODECS[context.column.kind](context);
