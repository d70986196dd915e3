import fc from 'fast-check';
import * as any from '../../converters/arbitraries.js';

export const KAFKA = 'org.apache.kafka.connect';

export const pieces = (parts, maxLength) =>
  fc.array(fc.constantFrom(...parts), { maxLength, size: 'max' }).map((chosen) => chosen.join(''));
export const words = (list) => list.trim().split(/\s+/);
export const oneOf = (list) => fc.constantFrom(...words(list));
export const listOf = (item, maxLength, minLength = 0) => fc.array(item, { minLength, maxLength }).map(String);
export const flag = oneOf('true false');
export const schemaless = (value) => value.map((chosen) => ({ schema: null, value: chosen }));
export const ask = (fixed, ...parts) => fc.tuple(...parts).map((chosen) => Object.assign({}, fixed, ...chosen));

/** Each key of `sometimes` may be left out. */
export const config = (always, sometimes = {}) =>
  fc.record({ config: fc.record({ ...always, ...sometimes }, { requiredKeys: Object.keys(always) }) });

export const fieldName = oneOf('a b c id 1');
export const schemalessRow = schemaless(
  fc
    .array(fc.tuple(fc.oneof(fieldName, fc.string()), any.schemalessValue(0)), { maxLength: 14 })
    .map((pairs) => new Map(pairs)),
);

export const transforming = (name, ...parts) =>
  ask(
    { ask: 'transform', plugin: name.startsWith('io.') ? name : `${KAFKA}.transforms.${name}`, topic: 't' },
    ...parts,
  );
