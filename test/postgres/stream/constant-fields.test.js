import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { PlainStruct, Struct, schemas } from 'penstock/api';
import { Envelope, envelopeKind, envelopeSchema } from '#connectors/postgres/events/envelope.js';
import { SourceBlock, SourceTemplate } from '#connectors/postgres/events/source-block.js';
import { AvroShape } from '#src/converters/avro/shapes.js';
import { AvroWriter } from '#src/converters/avro/writer.js';
import { json } from '../../converters/plugin.js';

const rowSchema = schemas.struct([{ name: 'id', schema: schemas.primitive('int32') }], { optional: true });
const schema = envelopeSchema('shop.Envelope', rowSchema);

function plain(value) {
  if (!(value instanceof Struct)) return value;
  return new PlainStruct(
    value.schema,
    value.schema.fields.map((_, index) => plain(value.at(index))),
  );
}

function encoders() {
  const avro = new AvroWriter();
  const shape = new AvroShape(schema, {});
  const toAvro = (value) => {
    avro.out.position = 0;
    avro.write(shape, value);
    return avro.out.finish();
  };
  const toJson = json.create({ 'schemas.enable': 'false' }, 'value').encoder('topic', schema);
  return [toJson, toAvro].map((encode) => (value) => Buffer.from(encode(value)).toString('latin1'));
}

const micros = fc.oneof(fc.constant(1_700_000_000_000_000), fc.maxSafeNat());
const streak = fc.record({
  length: fc.integer({ min: 1, max: 140 }),
  readAt: micros,
  begins: fc.option(
    fc.record({ micros, xid: fc.nat(), previousCommit: fc.nat(), xmin: fc.constantFrom(null, null, 7) }),
  ),
});

test('events that share a transaction or a batch have the bytes that each would have alone', () => {
  let shared = 0;
  const sameBytes = (streaks) => {
    const kind = envelopeKind(schema, 'c');
    const settings = { 'topic.prefix': 'shop', 'database.dbname': 'shop' };
    const template = new SourceTemplate(settings, { schema: 'public', name: 'orders' }, null);
    let provenance = { micros: 0, xid: 1, previousCommit: null, origin: null };
    const events = streaks.flatMap(({ length, readAt, begins }) => {
      if (begins) provenance = { ...begins, origin: null };
      return Array.from({ length }, (_, id) => {
        const source = new SourceBlock(template, provenance, 1000 + id);
        return new Envelope(kind, null, new PlainStruct(rowSchema, [id]), source, readAt);
      });
    });
    shared += events.filter((event) => event.constantFields.size > events[0].constantFields.size).length;
    for (const encode of encoders()) assert.deepEqual(events.map(encode), events.map(plain).map(encode));
  };
  fc.assert(fc.property(fc.array(streak, { minLength: 2, maxLength: 5 }), sameBytes), { seed: 11, numRuns: 25 });
  assert.ok(shared > 0);
});
