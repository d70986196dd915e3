import { createHash } from 'node:crypto';
import { Float, Struct, type Value } from 'penstock/api';

/** The version 3 UUID of a name with no namespace. */
function nameUuid(name: Buffer): string {
  const hash = createHash('md5').update(name).digest();
  hash.writeUInt8((hash.readUInt8(6) & 0x0f) | 0x30, 6);
  hash.writeUInt8((hash.readUInt8(8) & 0x3f) | 0x80, 8);
  return hash.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

/** Recognises each form that Debezium gives a large value that Postgres did not send. */
export class UnavailableValue {
  readonly text: string;
  /** JSON with no schema has the placeholder's bytes in Base64. */
  private readonly base64: string;
  private readonly uuid: string;
  private readonly numbers: Int8Array;

  constructor(private readonly bytes: Buffer) {
    this.text = bytes.toString();
    this.base64 = bytes.toString('base64');
    this.uuid = nameUuid(bytes);
    this.numbers = new Int8Array(bytes);
  }

  matches(value: Value): boolean {
    if (typeof value === 'string') return value === this.text || value === this.base64;
    if (typeof value !== 'object' || value === null) return false;
    if (value instanceof Uint8Array) return this.bytes.equals(value);
    if (Array.isArray(value)) return this.matchesArray(value);
    if (value instanceof Map) return (value.size === 1 && value.has(this.text)) || value.get('wkb') === this.base64;
    return value instanceof Struct && value.schema.fields[0]?.name === 'wkb' && this.matches(value.at(0));
  }

  private matchesArray(items: readonly Value[]): boolean {
    const [first = null] = items;
    if (items.length === 1 && (first === this.uuid || this.matches(first))) return true;
    return (
      items.length === this.numbers.length &&
      items.every((item, index) => {
        const number = item instanceof Float ? item.value : typeof item === 'bigint' ? Number(item) : item;
        return number === this.numbers[index];
      })
    );
  }
}
