// The messages of a topic differ in little but their values. A template is the rest: the schema, the names and the
// punctuation. A message that fits one is not decoded, since most values are written just as `textOf` would spell them.
import { isUtf8 } from 'node:buffer';
import { DataError, type Schema, type Value } from '../../api/index.js';
import { valueForNull } from '../../api/struct.js';
import { rangeOf, valueKindOf } from '../../converters/common/schema-layout.js';
import { PayloadReader } from '../../converters/json/payload-reader.js';
import { readSchemaless, type ValueReader, valueReader } from '../../converters/json/value-reader.js';
import { bytesBeforeMark, escapeMarks, TOP_BITS } from '../../converters/json/words.js';
import { parseExactJson, unquote } from '../../support/json.js';
import { textOf } from '../../support/value-text.js';
import type { Digest } from './digest.js';
import type { SpillKey } from './spill.js';

const [QUOTE, BACKSLASH, SPACE, COMMA, COLON] = [0x22, 0x5c, 0x20, 0x2c, 0x3a];
const [MINUS, ZERO] = [0x2d, 0x30];
const [OPEN_BRACKET, CLOSE_BRACKET, OPEN_BRACE, CLOSE_BRACE] = [0x5b, 0x5d, 0x7b, 0x7d];
const [LETTER_F, LETTER_N, LETTER_T] = [0x66, 0x6e, 0x74];
const REPLACEMENT_CHARACTER = '\ufffd';
/** The escapes that `textOf` writes too. */
const IS_KEPT_ESCAPE = Uint8Array.from({ length: 256 }, (_, code) =>
  Number('"\\bfnrt'.includes(String.fromCharCode(code))),
);
/** Digits are summed up in a double, which is safely within an int64 below this. */
const SURELY_INT64 = 9e18;
/** From this length on, a native comparison is quicker than a loop. */
const LONG_LITERAL = 256;
/** Up to this length, a loop is quicker than a native copy. */
const SHORT_MESSAGE = 32;
/** A value that is nested more deeply is left to the converter, which has a limit. */
const MAX_DEPTH = 64;
/** A larger message is left to the converter too. Its time goes into its long values either way. */
export const MAX_MESSAGE_BYTES = 256 * 1024;

/**
 * The message that was loaded last, eight zero bytes that end every scan, and then the texts of the values that are spelt
 * otherwise in the message. All templates of a thread share it.
 */
const loaded = Buffer.allocUnsafeSlow(4 * MAX_MESSAGE_BYTES);
const loadedView = new DataView(loaded.buffer);
let messageEnd = 0;
let textsEnd = 0;

export function load(message: Uint8Array): void {
  messageEnd = message.length;
  if (message.length > SHORT_MESSAGE) loaded.set(message);
  else for (let at = 0; at < message.length; at++) loaded[at] = message[at] as number;
  loadedView.setFloat64(messageEnd, 0);
}

/** Text that every message of a template has. */
class Literal {
  readonly length: number;
  private readonly bytes: Buffer;
  /**
   * Eight bytes each, of which the last may overlap the one before. Doubles compare exactly here, since valid JSON has
   * the bytes of neither a NaN nor a zero.
   */
  private readonly words: number[] = [];

  constructor(bytes: Uint8Array) {
    const { length } = bytes;
    this.length = length;
    this.bytes = Buffer.from(bytes);
    if (length < 8 || length >= LONG_LITERAL) return;
    for (let at = 0; at < length; at += 8) this.words.push(this.bytes.readDoubleLE(Math.min(at, length - 8)));
  }

  isAt(start: number): boolean {
    const { words, length } = this;
    const last = words.length - 1;
    if (last < 0) return this.hasBytesAt(start);
    for (let at = 0; at < last; at++) if (loadedView.getFloat64(start + 8 * at, true) !== words[at]) return false;
    return loadedView.getFloat64(start + length - 8, true) === words[last];
  }

  private hasBytesAt(start: number): boolean {
    const { bytes, length } = this;
    if (length >= LONG_LITERAL) return bytes.compare(loaded, start, start + length) === 0;
    for (let at = 0; at < length; at++) if (loaded[start + at] !== bytes[at]) return false;
    return true;
  }
}

const literalOf = (text: string): Literal => new Literal(Buffer.from(text));
const [NULL, TRUE, FALSE] = [literalOf('null'), literalOf('true'), literalOf('false')];
const [SCHEMA_LABEL, PAYLOAD_LABEL] = [literalOf('{"schema":'), literalOf(',"payload":')];

/** The position of the comma, colon or bracket after a value, whether or not the value is valid. -1 if it is too deep. */
function endOfValue(start: number): number {
  let at = start;
  for (let depth = 0, isQuoted = false; at < messageEnd; at++) {
    const byte = loaded[at];
    if (byte === QUOTE) isQuoted = !isQuoted;
    else if (isQuoted) at += byte === BACKSLASH ? 1 : 0;
    else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) depth++;
    else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) {
      if (depth-- === 0) break;
    } else if (depth === 0 && (byte === COMMA || byte === COLON)) break;
    if (depth > MAX_DEPTH) return -1;
  }
  return Math.min(at, messageEnd);
}

const isUtf8Between = (start: number, end: number): boolean => isUtf8(loaded.subarray(start, end));

/** The position after a string that is spelt as `textOf` spells it, or -1. */
function endOfPlainString(start: number): number {
  let allBits = 0;
  for (let at = start + 1; ; ) {
    const word = loadedView.getInt32(at, true);
    const marks = escapeMarks(word);
    allBits |= word;
    if (marks === 0) {
      at += 4;
      continue;
    }
    at += bytesBeforeMark(marks);
    const byte = loaded[at];
    if (byte === QUOTE) return (allBits & TOP_BITS) === 0 || isUtf8Between(start, at) ? at + 1 : -1;
    if (byte !== BACKSLASH || IS_KEPT_ESCAPE[loaded[at + 1] as number] === 0) return -1;
    at += 2;
  }
}

/** The position after an integer in this range that is spelt as `textOf` spells it, or -1. */
function endOfPlainInteger(start: number, min: number, max: number): number {
  const first = loaded[start] === MINUS ? start + 1 : start;
  let at = first;
  let size = 0;
  for (let digit = (loaded[at] as number) - ZERO; digit >= 0 && digit <= 9; digit = (loaded[++at] as number) - ZERO) {
    size = 10 * size + digit;
  }
  const next = loaded[at];
  if (at === first || (next !== COMMA && next !== CLOSE_BRACE && at !== messageEnd)) return -1;
  if (loaded[first] === ZERO && at > start + 1) return -1;
  const value = first === start ? size : -size;
  return value >= min && value <= max ? at : -1;
}

function integerRangeOf(schema: Schema | null): [min: number, max: number] {
  if (!schema) return [Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY];
  if (schema.type === 'int64') return [-SURELY_INT64, SURELY_INT64];
  return valueKindOf(schema) === 'integer' ? rangeOf(schema) : [1, 0];
}

/** The place of one value in a template. */
export class Slot {
  /** Where in `loaded` the last message's value is, as `textOf` spells it. */
  private start = 0;
  private end = 0;
  private readonly takesStrings: boolean;
  private readonly takesBooleans: boolean;
  private readonly takesNull: boolean;
  private readonly min: number;
  private readonly max: number;
  /** Made when first needed, which for most slots is never. */
  private direct: PayloadReader | null = null;
  private plain: ValueReader | null = null;

  constructor(
    /** The names of the members that lead to it. */
    readonly path: readonly string[],
    readonly before: Literal,
    private readonly schema: Schema | null,
    private readonly useDefaults: boolean,
  ) {
    this.takesStrings = !schema || schema.type === 'string';
    this.takesBooleans = !schema || schema.type === 'boolean';
    this.takesNull = readsNull(schema, useDefaults);
    [this.min, this.max] = integerRangeOf(schema);
  }

  get isNull(): boolean {
    return loaded[this.start] === LETTER_N;
  }

  addTo(digest: Digest): Digest {
    return digest.addBytes(loadedView, this.start, this.end);
  }

  addToKey(key: SpillKey): void {
    key.addBytes(loaded, this.start, this.end);
  }

  /** Gives the position after the value, or -1 if the converter must judge it. */
  read(start: number): number {
    const end = this.endOfPlainValue(start);
    if (end < 0) return this.respell(start);
    this.start = start;
    this.end = end;
    return end;
  }

  private endOfPlainValue(start: number): number {
    const first = loaded[start];
    if (first === QUOTE) return this.takesStrings ? endOfPlainString(start) : -1;
    if (first === LETTER_N) return this.takesNull && NULL.isAt(start) ? start + NULL.length : -1;
    if (first !== LETTER_T && first !== LETTER_F) return endOfPlainInteger(start, this.min, this.max);
    const word = first === LETTER_T ? TRUE : FALSE;
    return this.takesBooleans && word.isAt(start) ? start + word.length : -1;
  }

  private respell(start: number): number {
    const end = endOfValue(start);
    if (end < 0) return -1;
    this.direct ??= this.schema && new PayloadReader(this.schema, this.useDefaults);
    const value = this.direct?.read(loaded.subarray(start, end), 0, end - start) ?? this.parse(start, end);
    if (value === undefined) return -1;
    const text = textOf(value);
    if (textsEnd + 3 * text.length > loaded.length) return -1;
    this.start = textsEnd;
    textsEnd += loaded.write(text, textsEnd);
    this.end = textsEnd;
    return end;
  }

  private parse(start: number, end: number): Value | undefined {
    const json = loaded.toString('utf8', start, end);
    if (json.includes(REPLACEMENT_CHARACTER) && !isUtf8Between(start, end)) return undefined;
    this.plain ??= this.schema ? valueReader(this.schema, this.useDefaults) : readSchemaless;
    try {
      return this.plain(parseExactJson(json));
    } catch (error) {
      if (error instanceof DataError) return undefined;
      throw error;
    }
  }
}

const readsNull = (schema: Schema | null, useDefaults: boolean): boolean =>
  !schema || (schema.optional && valueForNull(schema, useDefaults) === null);

/** The settings of JsonConverter that decide how it reads a message. */
export interface JsonSettings {
  readonly withSchemas: boolean;
  readonly useDefaults: boolean;
}

/** The end of a message that was found to be valid. */
class Tail {
  private length = -1;
  private words = new Float64Array(0);

  isAt(start: number): boolean {
    const { words, length } = this;
    if (start + length !== messageEnd) return false;
    for (let at = 0; 8 * at < length; at++) if (loadedView.getFloat64(start + 8 * at, true) !== words[at]) return false;
    return true;
  }

  keepFrom(start: number): void {
    this.length = messageEnd - start;
    if (8 * this.words.length < this.length) this.words = new Float64Array((this.length + 7) >> 3);
    const { words, length } = this;
    for (let at = 0; 8 * at < length; at++) words[at] = loadedView.getFloat64(start + 8 * at, true);
  }
}

export class JsonTemplate {
  /** The slots from this one on are not read if their bytes repeat the last message's, as a snapshot's details do. */
  firstOfTail = -1;
  /** Whether that was so for the last message. */
  repeatsTail = false;
  private readonly tail = new Tail();

  constructor(
    readonly slots: readonly Slot[],
    private readonly closing: Literal,
  ) {}

  /**
   * The template of the loaded message, which the converter has read with `schema`. Objects and nulls belong to the
   * template as far as `depth`, where the payload has depth 1. Null unless the message is written as the converter
   * writes it, with no white space and with its schema's fields.
   */
  static ofLoaded(schema: Schema | null, settings: JsonSettings, depth: number): JsonTemplate | null {
    return new TemplateBuilder(settings, depth).build(schema);
  }

  /** If this is true, the converter can read the loaded message, and the slots have its values. */
  fitsLoaded(): boolean {
    const { slots, closing } = this;
    let at = 0;
    textsEnd = messageEnd + 8;
    this.repeatsTail = false;
    let tailStart = -1;
    for (let index = 0; index < slots.length; index++) {
      if (index === this.firstOfTail) {
        this.repeatsTail = this.tail.isAt(at);
        if (this.repeatsTail) return true;
        tailStart = at;
      }
      const slot = slots[index] as Slot;
      if (!slot.before.isAt(at)) return false;
      at = slot.read(at + slot.before.length);
      if (at < 0) return false;
    }
    if (at + closing.length !== messageEnd || !closing.isAt(at)) return false;
    if (tailStart >= 0) this.tail.keepFrom(tailStart);
    return true;
  }
}

class TemplateBuilder {
  private readonly slots: Slot[] = [];
  private at = 0;
  private literalStart = 0;

  constructor(
    private readonly settings: JsonSettings,
    private readonly depth: number,
  ) {}

  build(schema: Schema | null): JsonTemplate | null {
    const { withSchemas } = this.settings;
    if (withSchemas && !(this.take(SCHEMA_LABEL) && this.skipValue() && this.take(PAYLOAD_LABEL))) return null;
    if (!this.value([], schema) || (withSchemas && !this.takeByte(CLOSE_BRACE)) || this.at !== messageEnd) return null;
    return new JsonTemplate(this.slots, this.cutLiteral());
  }

  private value(path: readonly string[], schema: Schema | null): boolean {
    const { useDefaults } = this.settings;
    if (path.length < this.depth) {
      if (loaded[this.at] === OPEN_BRACE && (!schema || schema.type === 'struct')) return this.object(path, schema);
      if (this.take(NULL)) return path.length > 0 && readsNull(schema, useDefaults);
    }
    this.slots.push(new Slot(path, this.cutLiteral(), schema, useDefaults));
    if (!this.skipValue()) return false;
    this.literalStart = this.at;
    return true;
  }

  private object(path: readonly string[], schema: Schema | null): boolean {
    const fields = schema?.type === 'struct' ? schema.fields : null;
    const names = new Set<string>();
    this.at++;
    do {
      const name = this.name();
      const field = fields?.[names.size];
      if (name === undefined || names.has(name) || (fields && field?.name !== name)) return false;
      names.add(name);
      if (!this.value([...path, name], field?.schema ?? null)) return false;
    } while (this.takeByte(COMMA));
    return this.takeByte(CLOSE_BRACE) && (!fields || fields.length === names.size);
  }

  private name(): string | undefined {
    const start = this.at;
    if (loaded[start] !== QUOTE || !this.skipValue()) return undefined;
    const name = unquote(loaded.toString('utf8', start, this.at));
    return this.takeByte(COLON) ? name : undefined;
  }

  private skipValue(): boolean {
    if ((loaded[this.at] as number) <= SPACE) return false;
    this.at = endOfValue(this.at);
    return this.at >= 0;
  }

  private take(literal: Literal): boolean {
    if (!literal.isAt(this.at)) return false;
    this.at += literal.length;
    return true;
  }

  private takeByte(byte: number): boolean {
    if (loaded[this.at] !== byte) return false;
    this.at++;
    return true;
  }

  private cutLiteral(): Literal {
    return new Literal(loaded.subarray(this.literalStart, this.at));
  }
}
