import type { Converter, Encoder, Header, Schema, Value } from '../../api/index.js';
import type { ConverterRole } from '../../config/effective/environment.js';
import { SERIALIZED } from '../../jvm/wire/format.js';
import { type EncodedHeaders, encodeHeaders, NO_HEADERS } from '../../kafka/index.js';
import { PASS_THROUGH } from './java-steps.js';

/** One converter's encoders for one topic, each compiled once. */
export class EncoderCache {
  private readonly bySchema = new WeakMap<Schema, Encoder>();
  private schemaless: Encoder | null = null;

  constructor(
    private readonly converter: Converter,
    private readonly topic: string,
  ) {}

  encode(schema: Schema | null, value: Value): Uint8Array | null {
    if (schema === null) {
      this.schemaless ??= this.converter.encoder(this.topic, null);
      return this.schemaless(value);
    }
    let encoder = this.bySchema.get(schema);
    if (encoder === undefined) {
      encoder = (schema === SERIALIZED ? PASS_THROUGH : this.converter).encoder(this.topic, schema);
      this.bySchema.set(schema, encoder);
    }
    return encoder(value);
  }
}

export class TopicEncoders {
  readonly key: EncoderCache;
  readonly value: EncoderCache;
  readonly header: EncoderCache;
  private lastHeaders: readonly Header[] = [];
  private lastEncodedHeaders = NO_HEADERS;

  constructor(converters: Readonly<Record<ConverterRole, Converter>>, topic: string) {
    this.key = new EncoderCache(converters.key, topic);
    this.value = new EncoderCache(converters.value, topic);
    this.header = new EncoderCache(converters.header, topic);
  }

  headers(headers: readonly Header[]): EncodedHeaders {
    if (headers !== this.lastHeaders) {
      this.lastEncodedHeaders = encodeHeaders(
        headers.map(({ key, schema, value }) => {
          const borrowed = this.header.encode(schema, value);
          return { key, value: borrowed && Buffer.from(borrowed) };
        }),
      );
      this.lastHeaders = headers;
    }
    return this.lastEncodedHeaders;
  }
}
