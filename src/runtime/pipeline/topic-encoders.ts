import type { Config, Converter, Encoder, Header, Schema, Value } from '../../api/index.js';
import { type ConverterRole, chosenConverter } from '../../config/effective/converter-choice.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import { type EncodedHeaders, encodeHeaders, NO_HEADERS } from '../../kafka/index.js';

export type Converters = Readonly<Record<ConverterRole, Converter>>;

export async function createConverters(environment: WorkerEnvironment, connector: Config): Promise<Converters> {
  const create = async (role: ConverterRole): Promise<Converter> => {
    const choice = chosenConverter(environment, connector, role);
    return (await environment.catalog.require(choice.kind, choice.className).load()).create(choice.config, role);
  };
  return { key: await create('key'), value: await create('value'), header: await create('header') };
}

/** One converter's encoders for one topic, each compiled once. */
class EncoderCache {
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
      encoder = this.converter.encoder(this.topic, schema);
      this.bySchema.set(schema, encoder);
    }
    return encoder(value);
  }
}

export class TopicEncoders {
  readonly key: EncoderCache;
  readonly value: EncoderCache;
  private readonly header: EncoderCache;
  private lastHeaders: readonly Header[] = [];
  private lastEncodedHeaders = NO_HEADERS;

  constructor(converters: Converters, topic: string) {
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
