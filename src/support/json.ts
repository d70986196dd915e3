// Reads JSON without rounding its numbers, which `JSON.parse` cannot do.
import { DataError } from '../api/index.js';
import { commonError } from './error-codes.js';

/** A number as it was written, so that its reader decides how exact it must be. */
export class JsonNumber {
  constructor(
    readonly text: string,
    /** Written with no fraction and no exponent. */
    readonly isInteger: boolean,
  ) {}
}

/** Objects are maps, which keep the order of every key. */
export type Json = null | boolean | string | JsonNumber | Json[] | Map<string, Json>;

export type JsonObject = Readonly<Record<string, unknown>>;

/** The message gives a position and never the content, which may be private. */
export class JsonSyntaxError extends DataError {
  override readonly name = 'DataError';

  constructor(
    message: string,
    /** The index of the first character that is wrong. Within a string, the message names the string's start. */
    readonly position: number,
  ) {
    super(message, commonError.codes.INVALID_JSON);
  }
}

/** The text may well be JSON, but it is past the limit. */
export class JsonDepthError extends JsonSyntaxError {}

/** Jackson's limit. */
const MAX_DEPTH = 1000;
const FRACTION_AND_EXPONENT = /(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
/** A valid escape, or else, in the group, a backslash or a control character. */
const ESCAPE_OR_FAULT = /\\(?:["\\/bfnrt]|u[\da-fA-F]{4})|(\\|[^ -\uffff])/g;
const [QUOTE, BACKSLASH, SPACE] = [0x22, 0x5c, 0x20];
const [MINUS, ZERO, NINE] = [0x2d, 0x30, 0x39];

/** Reads one JSON text without loss. As in Jackson, the last of two equal keys wins. */
export function parseExactJson(text: string, options: { leadingZeros?: boolean } = {}): Json {
  const reader = new JsonReader(text, options.leadingZeros ?? false);
  const value = reader.value(0);
  if (reader.peek() !== '') throw reader.expected('the end');
  return value;
}

/** Reads JSON into plain objects and arrays, with each number as `toNumber` makes it from its text. */
export function parseJson(text: string, toNumber: (text: string) => unknown): unknown {
  const plain = (json: Json): unknown => {
    if (json instanceof JsonNumber) return toNumber(json.text);
    if (json instanceof Map) return Object.fromEntries([...json].map(([name, member]) => [name, plain(member)]));
    return Array.isArray(json) ? json.map(plain) : json;
  };
  return plain(parseExactJson(text));
}

/** Connect's reading of a number with no schema: an int64, or else a float64. */
export function exactNumber(text: string): bigint | number {
  return /^-?\d+$/.test(text) ? BigInt(text) : Number(text);
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** For stored values that hold no large number. Null if the text is not a JSON object. */
export function parseObject(text: string): JsonObject | null {
  try {
    const value: unknown = JSON.parse(text);
    return isJsonObject(value) ? value : null;
  } catch {
    return null;
  }
}

/** The content of a JSON string with its quotes. Undefined if an escape is not valid. */
export function unquote(quoted: string | undefined): string | undefined {
  try {
    return quoted && JSON.parse(quoted);
  } catch {
    return undefined;
  }
}

class JsonReader {
  private position = 0;

  constructor(
    private readonly text: string,
    private readonly allowsLeadingZeros: boolean,
  ) {}

  value(depth: number): Json {
    if (depth > MAX_DEPTH) {
      throw new JsonDepthError(`the JSON is nested more than ${MAX_DEPTH} levels deep`, this.position);
    }
    switch (this.peek()) {
      case '"':
        return this.string();
      case '{':
        return this.object(depth + 1);
      case '[':
        return this.array(depth + 1);
      case 't':
        return this.word('true', true);
      case 'f':
        return this.word('false', false);
      case 'n':
        return this.word('null', null);
      default:
        return this.number();
    }
  }

  /** The next character after any white space, or an empty string at the end. */
  peek(): string {
    for (; ; this.position++) {
      const char = this.text.charAt(this.position);
      if (char !== ' ' && char !== '\n' && char !== '\r' && char !== '\t') return char;
    }
  }

  expected(what: string, position = this.position): JsonSyntaxError {
    return new JsonSyntaxError(`expected ${what} at character ${this.position + 1}`, position);
  }

  private badString(what: string): JsonSyntaxError {
    for (const { 1: fault, index } of this.text.slice(this.position).matchAll(ESCAPE_OR_FAULT)) {
      if (fault) return this.expected(what, this.position + index);
    }
    return this.expected(what, this.text.length);
  }

  private take(char: string): boolean {
    if (this.peek() !== char) return false;
    this.position++;
    return true;
  }

  private object(depth: number): Json {
    const members = new Map<string, Json>();
    this.position++;
    if (this.take('}')) return members;
    do {
      if (this.peek() !== '"') throw this.expected('a name in double quotes');
      const name = this.string();
      if (!this.take(':')) throw this.expected('a colon');
      members.set(name, this.value(depth));
    } while (this.take(','));
    if (!this.take('}')) throw this.expected('a comma or }');
    return members;
  }

  private array(depth: number): Json {
    const items: Json[] = [];
    this.position++;
    if (this.take(']')) return items;
    do items.push(this.value(depth));
    while (this.take(','));
    if (!this.take(']')) throw this.expected('a comma or ]');
    return items;
  }

  private string(): string {
    const { text, position: start } = this;
    let end = start + 1;
    let escaped = false;
    for (let code = text.charCodeAt(end); code !== QUOTE; code = text.charCodeAt(++end)) {
      if (!(code >= SPACE)) throw this.badString('a closed string with no control character');
      if (code === BACKSLASH) {
        escaped = true;
        end++;
      }
    }
    const content = escaped ? unquote(text.slice(start, end + 1)) : text.slice(start + 1, end);
    if (content === undefined) throw this.badString('a string with valid escapes');
    this.position = end + 1;
    return content;
  }

  private word(word: string, value: Json): Json {
    if (!this.text.startsWith(word, this.position)) throw this.expected('a value');
    this.position += word.length;
    return value;
  }

  private number(): JsonNumber {
    const { text, position: start } = this;
    const digits = text.charCodeAt(start) === MINUS ? start + 1 : start;
    let end = digits;
    while (text.charCodeAt(end) >= ZERO && text.charCodeAt(end) <= NINE) end++;
    const isPadded = end > digits + 1 && text.charCodeAt(digits) === ZERO;
    if (end === digits || (isPadded && !this.allowsLeadingZeros)) throw this.expected('a value');
    this.position = end;
    const next = text.charAt(end);
    if (next === '.' || next === 'e' || next === 'E') {
      FRACTION_AND_EXPONENT.lastIndex = end;
      FRACTION_AND_EXPONENT.test(text);
      this.position = FRACTION_AND_EXPONENT.lastIndex;
    }
    return new JsonNumber(text.slice(start, this.position), this.position === end);
  }
}
