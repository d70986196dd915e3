import assert from 'node:assert/strict';
import { plugins } from '#src/converters/manifest.js';

export async function load(name) {
  const entry = plugins.find(({ className }) => className.endsWith(`.${name}`));
  assert.ok(entry, `${name} is in the manifest`);
  return entry.load();
}

export const json = await load('JsonConverter');
export const string = await load('StringConverter');
export const simpleHeader = await load('SimpleHeaderConverter');
export const byteArray = await load('ByteArrayConverter');

/** One value through a new converter, as a copy of its bytes or null. */
export function bytesOf(plugin, config, schema, value) {
  const bytes = plugin.create(config, 'value').encoder('topic', schema)(value);
  return bytes && Buffer.from(bytes);
}

export const textOf = (plugin, config, schema, value) => bytesOf(plugin, config, schema, value)?.toString() ?? null;
