import { isUtf8 } from 'node:buffer';
import { DataError } from '../api/index.js';

export type Role = 'key' | 'value' | 'header';

export const asBuffer = (bytes: Uint8Array): Buffer =>
  bytes instanceof Buffer ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

const BY_LENGTH: Readonly<Record<number, string>> = {
  1: 'BooleanConverter',
  2: 'ShortConverter',
  4: 'IntegerConverter or FloatConverter',
  8: 'LongConverter or DoubleConverter',
};

/** What the bytes look like and which setting would read them. It never shows them, since they may be private. */
export function diagnose(bytes: Buffer, role: Role): string {
  const key = `${role}.converter`;
  if (bytes.length === 0) return `It is empty. To read it, set ${key} to StringConverter or ByteArrayConverter`;
  const schemaId = bytes.length >= 5 && bytes[0] === 0 ? bytes.readInt32BE(1) : 0;
  // A small long also begins with a zero byte.
  if (schemaId > 0) {
    const orLong = bytes.length === 8 ? ', or else like a number for LongConverter' : '';
    return (
      `It looks like Avro or another format of a schema registry (a zero byte, then the schema id ${schemaId})${orLong}. ` +
      `Set ${key} to the converter that wrote it, such as io.confluent.connect.avro.AvroConverter`
    );
  }
  const start = bytes.toString('latin1', 0, 64);
  if (!isUtf8(bytes) || /[^\t\n\r -\xff]/.test(start)) {
    return `It looks like binary data. Set ${key} to ${BY_LENGTH[bytes.length] ?? 'ByteArrayConverter'}`;
  }
  if (/^\s*\{\s*"schema"\s*:/.test(start)) return `It looks like JSON with a schema, which needs ${key} JsonConverter`;
  if (/^\s*[[{]/.test(start)) {
    return `It looks like JSON, which needs ${key} JsonConverter with ${key}.schemas.enable=false if it is valid, and else StringConverter`;
  }
  return `It looks like plain text. Set ${key} to StringConverter`;
}

export function unreadable(converter: string, role: Role, topic: string, reason: string): DataError {
  return new DataError(`${converter} cannot read a ${role} from ${topic}: ${reason}.`);
}
