import {
  type Converter,
  type ConverterPlugin,
  DataError,
  Decimal,
  decimalScale,
  type Encoder,
  LogicalName,
  type Schema,
  type Value,
} from '../../api/index.js';
import { asBuffer } from '../../support/bytes.js';
import { unsupportedSchema } from '../common/error-codes.js';
import { diagnose, type MessagePart, mismatch, unreadable } from '../common/failures.js';
import { writeRaw } from './binary.js';
import { fromAvro, readerOf } from './from-avro.js';
import { damaged, readFixed, Tap } from './input.js';
import { Confluent, NAMESPACE } from './names.js';
import { RegistryCache, RegistryClient } from './registry.js';
import { ANYTHING, readAnything, writeAnything } from './schemaless.js';
import { type AvroSettings, settings } from './settings.js';
import { AvroShape } from './shapes.js';
import { type AvroSchema, toAvro } from './to-avro.js';
import { AvroWriter } from './writer.js';

/** A message begins with a zero byte and the schema's id. */
const PREFIX_BYTES = 5;

interface Decoder {
  readonly schema: Schema | null;
  readonly read: (tap: Tap) => Value;
}

function isAnything(text: string): boolean {
  const { name, namespace } = JSON.parse(text) ?? {};
  return name === Confluent.anything || (name === 'Anything' && namespace === NAMESPACE);
}

/** Confluent frames a message that is only `bytes` without their length. */
function rawReader(schema: Schema): Decoder['read'] {
  const rest = (tap: Tap) => readFixed(tap, tap.buf.length - tap.pos);
  return schema.name === LogicalName.decimal ? (tap) => Decimal.fromBytes(rest(tap), decimalScale(schema)) : rest;
}

class AvroConverter implements Converter {
  private readonly writer = new AvroWriter();
  private readonly ids: RegistryCache<number>;
  private readonly decoders: RegistryCache<Decoder>;
  private last: { readonly topic: string; readonly id: number; readonly decoder: Decoder } | null = null;

  constructor(
    private readonly values: AvroSettings,
    private readonly role: MessagePart,
    private readonly registry: RegistryClient,
  ) {
    this.ids = new RegistryCache(values['schemas.cache.config']);
    this.decoders = new RegistryCache(values['schemas.cache.config']);
  }

  encoder(topic: string, schema: Schema | null): Encoder {
    const shape = schema && new AvroShape(schema, this.values);
    const write = this.writerOf(shape);
    const { out } = this.writer;
    // A tombstone registers nothing, so the schema is only mapped for the first value.
    let findId: (() => number) | undefined;
    let id: number | undefined;
    return (value) => {
      if (value === null) return null;
      if (id === undefined) {
        findId ??= this.idFinder(topic, shape);
        id = findId();
      }
      out.bytes[0] = 0;
      out.position = out.bytes.writeInt32BE(id, 1);
      write(value);
      return out.finish();
    };
  }

  decode(topic: string, bytes: Uint8Array | null) {
    if (bytes === null) return { schema: null, value: null };
    const message = asBuffer(bytes);
    if (message.length < PREFIX_BYTES || message[0] !== 0) {
      throw this.unreadable(topic, `Unknown magic byte! ${diagnose(message, this.role)}`);
    }
    const { schema, read } = this.decoderOf(topic, message.readInt32BE(1));
    const tap = new Tap(message, PREFIX_BYTES);
    try {
      const value = read(tap);
      if (!tap.isValid()) throw damaged();
      return { schema, value };
    } catch (error) {
      throw error instanceof DataError ? this.unreadable(topic, error.message) : error;
    }
  }

  private unreadable(topic: string, reason: string): DataError {
    return unreadable('AvroConverter', this.role, topic, reason);
  }

  private writerOf(shape: AvroShape | null): (value: Value) => void {
    const { writer } = this;
    if (shape === null) return (value) => writeAnything(writer.out, value);
    const { schema, kind, size } = shape;
    if (schema.type !== 'bytes' || schema.optional || size !== null) return (value) => writer.write(shape, value);
    return (value) => {
      if (kind === 'decimal' && value instanceof Decimal) writeRaw(writer.out, shape.decimalBytes(value));
      else if (kind === 'bytes' && value instanceof Uint8Array) writeRaw(writer.out, value);
      else throw mismatch(schema, value);
    };
  }

  private idFinder(topic: string, shape: AvroShape | null): () => number {
    const { registry, values } = this;
    const avro: AvroSchema = shape ? toAvro(shape, values) : { text: ANYTHING, recordName: Confluent.anything };
    const subject = this.subjectOf(topic, avro.recordName);
    if (subject === null) {
      throw unsupportedSchema(
        `${this.role}.subject.name.strategy needs a record, but the ${this.role} is not a struct`,
      );
    }
    const key = `${subject} ${avro.text}`;
    const method = values['auto.register.schemas'] ? 'register' : 'idOf';
    return () => this.ids.get(key, (signal) => registry[method](subject, avro.text, signal));
  }

  private subjectOf(topic: string, recordName: string | null): string | null {
    const strategy = this.values[this.role === 'key' ? 'key.subject.name.strategy' : 'value.subject.name.strategy'];
    if (strategy === 'TopicNameStrategy') return `${topic}-${this.role}`;
    return strategy === 'RecordNameStrategy' || recordName === null ? recordName : `${topic}-${recordName}`;
  }

  private decoderOf(topic: string, id: number): Decoder {
    if (this.last?.id === id && this.last.topic === topic) return this.last.decoder;
    const decoder = this.decoders.get(`${id} ${topic}`, (signal) => this.fetchDecoder(topic, id, signal));
    this.last = { topic, id, decoder };
    return decoder;
  }

  private async fetchDecoder(topic: string, id: number, signal: AbortSignal): Promise<Decoder> {
    const found = await this.registry.schemaOf(id, signal);
    if (isAnything(found.schema)) return { schema: null, read: readAnything };
    const readType = fromAvro(found.schema, found.referred, this.values['enhanced.avro.schema.support']);
    let { schema } = readType;
    const isRecord = schema.type === 'struct' && readType.label !== 'union';
    const subject = this.subjectOf(topic, isRecord ? readType.label : null);
    if (schema.version === undefined && subject !== null) {
      const version = await this.registry.versionOf(subject, found, signal);
      if (version !== undefined) schema = { ...schema, version };
    }
    return { schema, read: readType.label === 'bytes' ? rawReader(schema) : readerOf({ ...readType, schema }) };
  }
}

export const avroConverter: ConverterPlugin = {
  settings,
  create(config, role) {
    const values = settings.read(config);
    return new AvroConverter(values, role, new RegistryClient(values, config));
  },
};
