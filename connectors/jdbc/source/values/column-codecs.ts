import { type PrimitiveType, schemas } from 'penstock/api';
import type { ColumnContext, EmitCell, JdbcCodec } from './codec.js';
import { decimalCodec, floatCodec, integerCodec, moneyCodec, unsignedCodec } from './numbers.js';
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

export function codecFor(context: ColumnContext): JdbcCodec {
  const { kind } = context.column;
  switch (kind) {
    case 'int8':
    case 'int16':
    case 'int32':
    case 'int64':
      return integerCodec(kind);
    case 'uint64':
      return unsignedCodec(context);
    case 'float32':
    case 'float64':
      return floatCodec(kind, context.options.isPostgres);
    case 'decimal':
      return decimalCodec(context);
    case 'money':
      return moneyCodec(context);
    case 'boolean':
      return plain('boolean', (bytes, start, _end, sink) =>
        sink.value(bytes[start] !== FALSE_LETTER && bytes[start] !== ZERO && bytes[start] !== 0),
      );
    case 'rawBits':
      return plain('int8', (bytes, _start, end, sink) => sink.integer(bytes.readInt8(end - 1)));
    case 'textBits':
      return textBitsCodec(context);
    case 'text':
      return plain('string', (bytes, start, end, sink) => sink.utf8(bytes, start, end));
    case 'rawBytes':
      return plain('bytes', (bytes, start, end, sink) => sink.value(bytes.subarray(start, end)));
    case 'hexBytes':
      return plain('bytes', (bytes, start, end, sink) =>
        sink.value(Buffer.from(bytes.toString('latin1', start + 2, end), 'hex')),
      );
    case 'date':
      return dateCodec(context);
    case 'year':
      return yearCodec();
    case 'time':
    case 'zonedTime':
      return timeCodec(context);
    case 'datetime':
    case 'instant':
      return timestampCodec(context);
  }
}
