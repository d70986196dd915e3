import { NotReady, Struct } from 'penstock/api';
import { startRegistry } from '#scripts/stack/registry.js';
import { load } from '../converters/plugin.js';

export const AVRO = 'io.confluent.connect.avro.AvroConverter';
export const avro = await load('AvroConverter');

/** The URL of a registry that lasts for the test `t`, or the one that PENSTOCK_TEST_REGISTRY names. */
export async function registryUrl(t) {
  if (process.env.PENSTOCK_TEST_REGISTRY) return process.env.PENSTOCK_TEST_REGISTRY;
  const registry = await startRegistry();
  t.after(() => registry.stop());
  return registry.url;
}

/** Repeats a call as the worker does, but lets an outage through. */
export async function whenReady(call) {
  try {
    return call();
  } catch (error) {
    if (!(error instanceof NotReady)) throw error;
    await error.prepare(new AbortController().signal);
    return call();
  }
}

export function converterOn(url, config = {}, role = 'value') {
  const converter = avro.create({ 'schema.registry.url': url, 'missing.schema.wait.ms': '0', ...config }, role);
  return {
    converter,
    async write(topic, schema, value) {
      const encode = converter.encoder(topic, schema);
      return Buffer.from(await whenReady(() => encode(value)));
    },
    read: (topic, bytes) => whenReady(() => converter.decode(topic, bytes)),
  };
}

/** A value without its schemas, for comparing. */
export function plain(value) {
  if (value instanceof Struct) return value.schema.fields.map((_, index) => plain(value.at(index)));
  if (value instanceof Uint8Array) return Buffer.from(value);
  return value instanceof Map || Array.isArray(value) ? [...value].map(plain) : value;
}
