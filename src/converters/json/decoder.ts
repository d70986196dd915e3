import { isUtf8 } from 'node:buffer';
import { DataError, type Schema, type Value } from '../../api/index.js';
import { type Json, JsonDepthError, parseExactJson } from '../../support/json.js';
import { converterError } from '../common/error-codes.js';
import { diagnose, type MessagePart, unreadable } from '../common/failures.js';
import { PayloadReader } from './payload-reader.js';
import { readSchema } from './schemas.js';
import { readSchemaless, type ValueReader, valueReader } from './value-reader.js';

interface JsonDecoderOptions {
  readonly role: MessagePart;
  readonly withSchemas: boolean;
  /** If a schema is given here, messages are bare payloads. */
  readonly fixedSchema: Schema | null;
  readonly useDefaults: boolean;
  readonly cacheSize: number;
}

interface Format {
  readonly schema: Schema | null;
  readonly read: ValueReader;
  readonly direct: PayloadReader | null;
}

/** An envelope's bytes up to its payload, and the schema in them. */
interface EnvelopePrefix {
  readonly bytes: Buffer;
  readonly format: Format;
}

type Decoded = { readonly schema: Schema | null; readonly value: Value };

const SCHEMALESS: Format = { schema: null, read: readSchemaless, direct: null };
const NOTHING: Decoded = { schema: null, value: null };
const PAYLOAD_LABEL = Buffer.from(',"payload":');
const CLOSING_BRACE = 0x7d;
const MAX_CACHED_CHARACTERS = 4_000_000;

const parse = (text: string): Json => parseExactJson(text, { leadingZeros: true });

function parseIfValid(text: string): Json | undefined {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

function prefixOf(bytes: Buffer): Buffer {
  const label = bytes.indexOf(PAYLOAD_LABEL);
  return bytes.subarray(0, label < 0 ? 0 : label + PAYLOAD_LABEL.length);
}

const payloadAfter = (start: number, bytes: Buffer): Json | undefined =>
  parseIfValid(bytes.toString('utf8', start, bytes.length - 1));

const isEnvelope = (json: Json | undefined): json is Map<string, Json> =>
  json instanceof Map && json.size === 2 && json.has('schema') && json.has('payload');

/** Messages with the same schema text get the very same schema, and that text is parsed only once. */
export class JsonDecoder {
  private readonly bareFormat: Format | null;
  private readonly formats = new Map<string, Format>();
  private readonly prefixes = new Map<string, EnvelopePrefix>();
  private lastPrefix: EnvelopePrefix | undefined;
  private cachedCharacters = 0;

  constructor(private readonly options: JsonDecoderOptions) {
    const { withSchemas, fixedSchema } = options;
    this.bareFormat = withSchemas ? fixedSchema && this.formatOf(fixedSchema) : SCHEMALESS;
  }

  decode(topic: string, bytes: Buffer | null): Decoded {
    if (bytes === null || (bytes.length === 0 && !this.options.withSchemas)) return NOTHING;
    const { bareFormat } = this;
    const prefix = bareFormat ? undefined : this.knownPrefix(bytes);
    const format = bareFormat ?? prefix?.format;
    const value = format?.direct?.read(bytes, prefix?.bytes.length ?? 0, bytes.length - (prefix ? 1 : 0));
    if (format && value !== undefined) return { schema: format.schema, value };
    try {
      if (!isUtf8(bytes)) throw this.notJson(bytes, 'it is not UTF-8');
      const [{ schema, read }, payload] = bareFormat
        ? [bareFormat, this.parseAll(bytes)]
        : this.readEnvelope(bytes, prefix);
      return { schema, value: read(payload) };
    } catch (error) {
      throw error instanceof DataError ? unreadable('JsonConverter', this.options.role, topic, error.message) : error;
    }
  }

  private readEnvelope(bytes: Buffer, known: EnvelopePrefix | undefined): [Format, Json] {
    const payload = known && payloadAfter(known.bytes.length, bytes);
    if (known && payload !== undefined) return [known.format, payload];

    const envelope = this.parseAll(bytes);
    if (!isEnvelope(envelope)) throw this.notEnvelope(envelope);
    const format = this.formatFor(envelope.get('schema') ?? null);
    const prefix = prefixOf(bytes);
    // The label may also occur inside the schema, or the schema come after the payload.
    if (isEnvelope(parseIfValid(`${prefix}null}`)) && payloadAfter(prefix.length, bytes) !== undefined) {
      this.evictIfFull(prefix.length);
      this.prefixes.set(prefix.toString('latin1'), { bytes: Buffer.from(prefix), format });
    }
    return [format, envelope.get('payload') ?? null];
  }

  private knownPrefix(bytes: Buffer): EnvelopePrefix | undefined {
    if (bytes[bytes.length - 1] !== CLOSING_BRACE) return undefined;
    const last = this.lastPrefix;
    if (last && last.bytes.length < bytes.length && last.bytes.compare(bytes, 0, last.bytes.length) === 0) return last;
    this.lastPrefix = this.prefixes.get(prefixOf(bytes).toString('latin1'));
    return this.lastPrefix;
  }

  private formatFor(schema: Json): Format {
    if (schema === null) return SCHEMALESS;
    const text = JSON.stringify(schema, (_name, part) => (part instanceof Map ? { members: [...part] } : part));
    let format = this.formats.get(text);
    if (!format) {
      format = this.formatOf(readSchema(schema));
      this.evictIfFull(text.length);
      this.formats.set(text, format);
    }
    return format;
  }

  private formatOf(schema: Schema): Format {
    const { useDefaults } = this.options;
    return { schema, read: valueReader(schema, useDefaults), direct: new PayloadReader(schema, useDefaults) };
  }

  private evictIfFull(characters: number): void {
    const entries = Math.max(this.formats.size, this.prefixes.size);
    if (entries > this.options.cacheSize || this.cachedCharacters > MAX_CACHED_CHARACTERS) {
      this.formats.clear();
      this.prefixes.clear();
      this.cachedCharacters = 0;
    }
    this.cachedCharacters += characters;
  }

  private parseAll(bytes: Buffer): Json {
    try {
      return parse(bytes.toString().replace(/^\ufeff/, ''));
    } catch (error) {
      if (error instanceof JsonDepthError) {
        const advice = `Flatten it in the producer, or set ${this.options.role}.converter to StringConverter`;
        throw converterError.UNREADABLE_MESSAGE(`${error.message}, which is the limit. ${advice}`);
      }
      throw error instanceof DataError ? this.notJson(bytes, error.message) : error;
    }
  }

  private notJson(bytes: Buffer, reason: string): DataError {
    const { role } = this.options;
    const advice = /^\s*[[{]/.test(bytes.toString('latin1', 0, 64))
      ? `It looks like broken JSON. Mend the producer, or set ${role}.converter to StringConverter`
      : diagnose(bytes, role);
    return converterError.UNREADABLE_MESSAGE(`it is not JSON (${reason}). ${advice}`);
  }

  private notEnvelope(json: Json): DataError {
    const found =
      json instanceof Map && json.has('schema') && json.has('payload')
        ? 'it has other members beside "schema" and "payload"'
        : 'it is JSON without an envelope of "schema" and "payload"';
    const key = `${this.options.role}.converter`;
    return converterError.UNREADABLE_MESSAGE(
      `${found}. Set ${key}.schemas.enable=false, or give its schema in ${key}.schema.content`,
    );
  }
}
