// The messages of a topic differ in little but their values. A template is the rest: the schema, the names and the
// punctuation. A message that matches one need not be decoded, since most of its values can be digested as they stand.
import { DataError, type Schema, type Value } from '../../api/index.js';
import { valueForNull } from '../../api/struct.js';
import { rangeOf, valueKindOf } from '../../converters/common/schema-layout.js';
import { endOfValue } from '../../converters/json/cursor.js';
import { PayloadReader } from '../../converters/json/payload-reader.js';
import { readSchemaless, type ValueReader, valueReader } from '../../converters/json/value-reader.js';
import { parseExactJson, unquote } from '../../support/json.js';
import { textOf } from '../../support/value-text.js';
import type { Digest } from './digest.js';
import {
  appendText,
  CachedSuffix,
  clearTexts,
  endOfCanonicalInteger,
  endOfCanonicalString,
  isUtf8Between,
  Literal,
  loaded,
  loadedView,
  messageEnd,
  textsEnd,
} from './json-buffer.js';
import type { SpillKey } from './spill.js';

const [QUOTE, SPACE, COMMA, COLON, OPEN_BRACE, CLOSE_BRACE] = [0x22, 0x20, 0x2c, 0x3a, 0x7b, 0x7d];
const [LETTER_F, LETTER_N, LETTER_T] = [0x66, 0x6e, 0x74];
const REPLACEMENT_CHARACTER = '\ufffd';
/** Digits are summed up in a double, which is safely within an int64 below this. */
const SURELY_INT64 = 9e18;

const literalOf = (text: string): Literal => new Literal(Buffer.from(text));
const [NULL, TRUE, FALSE] = [literalOf('null'), literalOf('true'), literalOf('false')];
const [SCHEMA_LABEL, PAYLOAD_LABEL] = [literalOf('{"schema":'), literalOf(',"payload":')];

function integerRangeOf(schema: Schema | null): [min: number, max: number] {
  if (!schema) return [Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY];
  if (schema.type === 'int64') return [-SURELY_INT64, SURELY_INT64];
  return valueKindOf(schema) === 'integer' ? rangeOf(schema) : [1, 0];
}

/** The place of one value in a template. */
export class Slot {
  /** Where in `loaded` the canonical text of the last message's value is. */
  private start = 0;
  private end = 0;
  private readonly takesStrings: boolean;
  private readonly takesBooleans: boolean;
  private readonly takesNull: boolean;
  private readonly min: number;
  private readonly max: number;
  /** Made when first needed, which for most slots is never. */
  private direct: PayloadReader | null = null;
  private general: ValueReader | null = null;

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

  /** Gives the position after the value, or -1 if the message must be decoded. */
  read(start: number): number {
    const end = this.endOfCanonicalValue(start);
    if (end < 0) return this.canonicalize(start);
    this.start = start;
    this.end = end;
    return end;
  }

  private endOfCanonicalValue(start: number): number {
    const first = loaded[start];
    if (first === QUOTE) return this.takesStrings ? endOfCanonicalString(start) : -1;
    if (first === LETTER_N) return this.takesNull && NULL.isAt(start) ? start + NULL.length : -1;
    if (first !== LETTER_T && first !== LETTER_F) return endOfCanonicalInteger(start, this.min, this.max);
    const word = first === LETTER_T ? TRUE : FALSE;
    return this.takesBooleans && word.isAt(start) ? start + word.length : -1;
  }

  private canonicalize(start: number): number {
    const end = endOfValue(loaded, start, messageEnd);
    if (end < 0) return -1;
    this.direct ??= this.schema && new PayloadReader(this.schema, this.useDefaults);
    const value = this.direct?.read(loaded.subarray(start, end), 0, end - start) ?? this.parse(start, end);
    if (value === undefined) return -1;
    this.start = appendText(textOf(value));
    this.end = textsEnd;
    return this.start < 0 ? -1 : end;
  }

  private parse(start: number, end: number): Value | undefined {
    const json = loaded.toString('utf8', start, end);
    if (json.includes(REPLACEMENT_CHARACTER) && !isUtf8Between(start, end)) return undefined;
    this.general ??= this.schema ? valueReader(this.schema, this.useDefaults) : readSchemaless;
    try {
      return this.general(parseExactJson(json));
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

export class JsonTemplate {
  /** The slots from this index on are skipped if their bytes repeat the last message's, as a snapshot's `source` does. */
  firstSuffixSlot = -1;
  /** Whether they were skipped for the last message, which leaves their positions stale. */
  repeatsSuffix = false;
  private readonly suffix = new CachedSuffix();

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
  matchesLoaded(): boolean {
    const { slots, closing } = this;
    let at = 0;
    clearTexts();
    this.repeatsSuffix = false;
    let suffixStart = -1;
    for (let index = 0; index < slots.length; index++) {
      if (index === this.firstSuffixSlot) {
        this.repeatsSuffix = this.suffix.isAt(at);
        if (this.repeatsSuffix) return true;
        suffixStart = at;
      }
      const slot = slots[index] as Slot;
      if (!slot.before.isAt(at)) return false;
      at = slot.read(at + slot.before.length);
      if (at < 0) return false;
    }
    if (at + closing.length !== messageEnd || !closing.isAt(at)) return false;
    if (suffixStart >= 0) this.suffix.keepFrom(suffixStart);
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
    this.at = endOfValue(loaded, this.at, messageEnd);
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
