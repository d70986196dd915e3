import { isUtf8 } from 'node:buffer';
import { DataError, type Json, parseExactJson, type Schema, type Value } from '../../api/index.js';
import { diagnose, type Role, unreadable } from '../unreadable.js';
import { readSchema } from './schema-reader.js';
import { readSchemaless, type ValueReader, valueReader } from './value-reader.js';

export interface DecoderOptions {
  readonly role: Role;
  readonly withSchemas: boolean;
  /** With it, messages are bare payloads. */
  readonly fixedSchema: Schema | null;
  readonly useDefaults: boolean;
  readonly cacheSize: number;
}

interface Format {
  readonly schema: Schema | null;
  readonly read: ValueReader;
}

type Decoded = { readonly schema: Schema | null; readonly value: Value };

const SCHEMALESS: Format = { schema: null, read: readSchemaless };
const NOTHING: Decoded = { schema: null, value: null };
const PAYLOAD_LABEL = Buffer.from(',"payload":');
const CLOSING_BRACE = 0x7d;
const MOST_CACHED_CHARACTERS = 16_000_000;

const parse = (text: string): Json => parseExactJson(text, { leadingZeros: true });

function parseIfValid(text: string): Json | undefined {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

const isEnvelope = (json: Json | undefined): json is Map<string, Json> =>
  json instanceof Map && json.size === 2 && json.has('schema') && json.has('payload');

/** Messages with the same schema text get the very same schema, and that text is parsed only once. */
export class JsonDecoder {
  private readonly bareFormat: Format | null;
  /** By an envelope's text up to its payload, or else by its schema. Only the former begin with a brace. */
  private readonly formats = new Map<string, Format>();
  private cachedCharacters = 0;

  constructor(private readonly options: DecoderOptions) {
    const { withSchemas, fixedSchema } = options;
    this.bareFormat = withSchemas ? fixedSchema && this.formatOf(fixedSchema) : SCHEMALESS;
  }

  decode(topic: string, bytes: Buffer | null): Decoded {
    if (bytes === null || (bytes.length === 0 && !this.options.withSchemas)) return NOTHING;
    try {
      if (!isUtf8(bytes)) throw this.notJson(bytes, 'it is not UTF-8');
      const [{ schema, read }, payload] = this.bareFormat ? [this.bareFormat, this.parseAll(bytes)] : this.open(bytes);
      return { schema, value: read(payload) };
    } catch (error) {
      throw error instanceof DataError ? unreadable('JsonConverter', this.options.role, topic, error.message) : error;
    }
  }

  private open(bytes: Buffer): [Format, Json] {
    const label = bytes[bytes.length - 1] === CLOSING_BRACE ? bytes.indexOf(PAYLOAD_LABEL) : -1;
    const start = label + PAYLOAD_LABEL.length;
    const opening = label < 0 ? '' : bytes.toString('utf8', 0, start);
    const known = opening.startsWith('{') ? this.formats.get(opening) : undefined;
    const payload = known && parseIfValid(bytes.toString('utf8', start, bytes.length - 1));
    if (known && payload !== undefined) return [known, payload];

    const envelope = this.parseAll(bytes);
    if (!isEnvelope(envelope)) throw this.notEnvelope(envelope);
    const schemaJson = envelope.get('schema') ?? null;
    const key = `schema ${JSON.stringify(schemaJson, (_name, part) => (part instanceof Map ? { members: [...part] } : part))}`;
    const format =
      this.formats.get(key) ??
      this.remember(key, schemaJson === null ? SCHEMALESS : this.formatOf(readSchema(schemaJson)));
    const alone = opening.startsWith('{') ? parseIfValid(`${opening}null}`) : undefined;
    // The label may also occur inside the schema, or the schema come a second time after it.
    if (isEnvelope(alone) && parseIfValid(bytes.toString('utf8', start, bytes.length - 1)) !== undefined) {
      this.remember(opening, format);
    }
    return [format, envelope.get('payload') ?? null];
  }

  private formatOf(schema: Schema): Format {
    return { schema, read: valueReader(schema, this.options.useDefaults) };
  }

  private remember(key: string, format: Format): Format {
    if (this.formats.size >= 2 * this.options.cacheSize || this.cachedCharacters > MOST_CACHED_CHARACTERS) {
      this.formats.clear();
      this.cachedCharacters = 0;
    }
    this.formats.set(key, format);
    this.cachedCharacters += key.length;
    return format;
  }

  private parseAll(bytes: Buffer): Json {
    try {
      return parse(bytes.toString().replace(/^\ufeff/, ''));
    } catch (error) {
      throw error instanceof DataError ? this.notJson(bytes, error.message) : error;
    }
  }

  private notJson(bytes: Buffer, reason: string): DataError {
    const { role } = this.options;
    const advice = /^\s*[[{]/.test(bytes.toString('latin1', 0, 64))
      ? `It looks like broken JSON. Mend the producer, or set ${role}.converter to StringConverter`
      : diagnose(bytes, role);
    return new DataError(`it is not JSON (${reason}). ${advice}`);
  }

  private notEnvelope(json: Json): DataError {
    const found =
      json instanceof Map && json.has('schema') && json.has('payload')
        ? 'it has other members beside "schema" and "payload"'
        : 'it is JSON without an envelope of "schema" and "payload"';
    const key = `${this.options.role}.converter`;
    return new DataError(`${found}. Set ${key}.schemas.enable=false, or give its schema in ${key}.schema.content`);
  }
}
