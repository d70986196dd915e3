import {
  DataError,
  Decimal,
  decimalScale,
  PlainStruct,
  type Schema,
  type StructSchema,
  type Value,
} from '../../api/index.js';
import { valueForNull } from '../../api/struct.js';
import { parseExactJson } from '../../support/json.js';
import { rangeOf, valueKindOf } from '../common/schema-layout.js';
import { BASE64_ALPHABET } from './base64.js';
import { JsonCursor, Token } from './cursor.js';
import { toBigInt } from './numbers.js';
import { type ValueReader, valueReader } from './value-reader.js';

const [NULL, TRUE, FALSE] = [new Token('null'), new Token('true'), new Token('false')];
const [QUOTE, COMMA, OPEN_BRACKET, CLOSE_BRACKET, LETTER_N] = [0x22, 0x2c, 0x5b, 0x5d, 0x6e];
const [OPEN_BRACE, CLOSE_BRACE] = [0x7b, 0x7d];
const SIX_BITS = Int8Array.from({ length: 128 }, (_, code) => BASE64_ALPHABET.indexOf(code));
/** Eight Base64 digits are six bytes, which a number holds exactly. */
const MAX_SMALL_DECIMAL_LENGTH = 8;

type Kind = 'string' | 'boolean' | 'integer' | 'long' | 'decimal' | 'array' | 'struct' | 'other';

function kindOf(schema: Schema): Kind {
  const kind = schema.type === 'int64' ? 'long' : valueKindOf(schema);
  return kind === 'float32' || kind === 'float64' || kind === 'bytes' || kind === 'map' ? 'other' : kind;
}

/** The text before each field's value. */
const labelsOf = ({ fields }: StructSchema): Token[] =>
  fields.map(({ name }, index) => new Token(`${index === 0 ? '{' : ','}${JSON.stringify(name)}:`));

const IMMUTABLE_KINDS: readonly Kind[] = ['string', 'boolean', 'integer', 'long'];
/** The text that is kept of a struct keeps its whole message alive. */
const MAX_REPEATED_MESSAGE_BYTES = 32 * 1024;

/** The two's complement in a short Base64 text. */
function smallUnscaled(text: string): number | undefined {
  const { length } = text;
  if (length !== 4 && length !== MAX_SMALL_DECIMAL_LENGTH) return undefined;
  const digits = text.endsWith('==') ? length - 2 : text.endsWith('=') ? length - 1 : length;
  let value = 0;
  for (let index = 0; index < digits; index++) {
    const bits = SIX_BITS[text.charCodeAt(index)] ?? -1;
    if (bits < 0) return undefined;
    value = 64 * value + (index === 0 && bits >= 32 ? bits - 64 : bits);
  }
  return Math.floor(value / (1 << (2 * (length - digits))));
}

/**
 * Reads values straight from bytes, for a payload as JsonConverter writes it: compact, with every field in the schema's
 * order. Anything else, valid or not, gives undefined, and the caller falls back on `valueReader`. One class serves
 * every type, so that its code is monomorphic.
 */
export class PayloadReader {
  private readonly kind: Kind;
  private readonly min: number;
  private readonly max: number;
  private readonly scale: number;
  private readonly ifNull: Value | undefined;
  private readonly parts: readonly PayloadReader[];
  private readonly labels: readonly Token[];
  private readonly plain: ValueReader | null;
  /** Whether a value is worth keeping for the next message. All rows of a snapshot have one source block. */
  private readonly mayRepeat: boolean;
  private lastText = '';
  private lastValue: Value | undefined = undefined;

  constructor(
    private readonly schema: Schema,
    useDefaults: boolean,
    isNested = false,
  ) {
    const parts = schema.type === 'struct' ? schema.fields.map((field) => field.schema) : [];
    this.kind = kindOf(schema);
    [this.min, this.max] = rangeOf(schema);
    this.scale = this.kind === 'decimal' ? decimalScale(schema) : 0;
    this.ifNull = valueForNull(schema, useDefaults) ?? (schema.optional ? null : undefined);
    this.parts = (schema.type === 'array' ? [schema.items] : parts).map(
      (part) => new PayloadReader(part, useDefaults, true),
    );
    this.labels = schema.type === 'struct' ? labelsOf(schema) : [];
    this.plain = this.kind === 'other' || this.kind === 'decimal' ? valueReader(schema, useDefaults) : null;
    this.mayRepeat = isNested && this.parts.every(({ kind }) => IMMUTABLE_KINDS.includes(kind));
  }

  /** The value that lies exactly between the two positions. */
  read(bytes: Buffer, start: number, end: number): Value | undefined {
    const cursor = new JsonCursor(bytes, start);
    try {
      const value = this.value(cursor);
      return cursor.position === end ? value : undefined;
    } catch (error) {
      if (error instanceof DataError) return undefined;
      throw error;
    }
  }

  private value(cursor: JsonCursor): Value | undefined {
    if (cursor.bytes[cursor.position] === LETTER_N) return cursor.take(NULL) ? this.ifNull : undefined;
    switch (this.kind) {
      case 'string':
        return cursor.string();
      case 'long':
        return this.long(cursor);
      case 'integer': {
        const value = cursor.integer();
        return value !== undefined && value >= this.min && value <= this.max ? value | 0 : undefined;
      }
      case 'boolean':
        return cursor.take(TRUE) || (cursor.take(FALSE) ? false : undefined);
      case 'struct':
        return this.mayRepeat ? this.repeatedStruct(cursor) : this.struct(cursor);
      case 'decimal':
        return this.decimal(cursor);
      case 'array':
        return this.array(cursor);
      case 'other':
        return this.parsed(cursor);
    }
  }

  private long(cursor: JsonCursor): bigint | undefined {
    const start = cursor.position;
    const rounded = cursor.integer();
    if (rounded === undefined) return undefined;
    if (Number.isSafeInteger(rounded)) return toBigInt(rounded);
    const exact = BigInt(cursor.ascii(start, cursor.position));
    return BigInt.asIntN(64, exact) === exact ? exact : undefined;
  }

  private decimal(cursor: JsonCursor): Value | undefined {
    const text = cursor.bytes[cursor.position] === QUOTE ? cursor.string() : null;
    if (text === null) return this.parsed(cursor);
    if (text === undefined) return undefined;
    const unscaled = smallUnscaled(text);
    return unscaled === undefined ? this.plain?.(text) : new Decimal(toBigInt(unscaled), this.scale);
  }

  private repeatedStruct(cursor: JsonCursor): Value | undefined {
    if (this.lastValue !== undefined && cursor.takeText(this.lastText)) return this.lastValue;
    const start = cursor.position;
    const value = this.struct(cursor);
    if (value !== undefined && cursor.bytes.length <= MAX_REPEATED_MESSAGE_BYTES) {
      this.lastText = cursor.ascii(start, cursor.position);
      this.lastValue = value;
    }
    return value;
  }

  private struct(cursor: JsonCursor): Value | undefined {
    const { parts, labels } = this;
    const values = new Array<Value>(parts.length);
    for (let index = 0; index < parts.length; index++) {
      if (!cursor.take(labels[index] as Token)) return undefined;
      const value = (parts[index] as PayloadReader).value(cursor);
      if (value === undefined) return undefined;
      values[index] = value;
    }
    const isClosed = (parts.length > 0 || cursor.takeByte(OPEN_BRACE)) && cursor.takeByte(CLOSE_BRACE);
    return isClosed ? new PlainStruct(this.schema as StructSchema, values) : undefined;
  }

  private array(cursor: JsonCursor): Value | undefined {
    const items: Value[] = [];
    if (!cursor.takeByte(OPEN_BRACKET)) return undefined;
    if (cursor.takeByte(CLOSE_BRACKET)) return items;
    do {
      const item = (this.parts[0] as PayloadReader).value(cursor);
      if (item === undefined) return undefined;
      items.push(item);
    } while (cursor.takeByte(COMMA));
    return cursor.takeByte(CLOSE_BRACKET) ? items : undefined;
  }

  private parsed(cursor: JsonCursor): Value | undefined {
    const text = cursor.anyValue();
    return text === undefined ? undefined : this.plain?.(parseExactJson(text));
  }
}
