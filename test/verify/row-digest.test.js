import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { PlainStruct, schemas } from 'penstock/api';
import { Tuple } from '#connectors/postgres/protocol/tuple.js';
import { ColumnPair } from '#src/tools/verify-copy/column-pair.js';
import { RowDigest } from '#src/tools/verify-copy/row-digest.js';

const SEEDED = { seed: 7, numRuns: 2000 };
const SAMPLE = new PlainStruct(schemas.struct([{ name: 'c', schema: schemas.primitive('string') }]), ['']);

const pairOf = ([kind, type], [copyKind, copyType]) =>
  new ColumnPair(
    { name: 'c', kind, type, isArray: false, field: 'c', cell: 0, isMasked: false },
    { name: 'c', kind: copyKind, type: copyType, isArray: false, encoder: () => String },
    SAMPLE,
  );

const joined = (...parts) =>
  fc.tuple(...parts.map((texts) => fc.constantFrom(...texts))).map((texts) => texts.join(''));
const FRACTIONS = ['', '.', '.0', '.000', '.5', '.50', '.05', '.5x'];
const number = joined(['', '', '-', '+'], ['', '0', '00', '1', '01', '10', 'NaN'], FRACTIONS, ['', '', 'e0', 'E1']);
const timestamp = joined(
  ['2024-03-01', '2024-03-01', '2024-03-10', '12024-03-01'],
  [' 00:00:00', ' 00:00:00', ' 01:00:00', 'T00:00:00', ''],
  FRACTIONS,
  ['', '', '+00', '+01', 'Z', ' BC', '+00 BC'],
);
const json = fc.constantFrom('{"a": 1, "b": "é"}', '{"b":"é","a":1.0}', '{"a": 2, "b": "é"}', '[', '');

const CASES = [
  [pairOf(['decimal', 'postgres numeric(12,2)'], ['decimal', 'postgres numeric']), number],
  [pairOf(['integer', 'postgres integer'], ['float64', 'mysql double']), number],
  [pairOf(['boolean', 'postgres boolean'], ['integer', 'mysql tinyint']), fc.constantFrom('t', 'f', '0', '1')],
  [pairOf(['instant', 'postgres timestamptz'], ['timestamp', 'mysql datetime(6)']), timestamp],
  [pairOf(['json', 'postgres jsonb'], ['json', 'postgres json']), json],
  [pairOf(['paddedText', 'postgres bpchar'], ['text', 'mysql text']), fc.constantFrom('é', 'é ', ' é', '')],
];

test('two rows have one digest exactly if their plain forms are equal, whether or not their bytes were decoded', () => {
  for (const [pair, text] of CASES) {
    const [digest, strict] = [new RowDigest([pair]), new RowDigest([pair], true)];
    let equalPairs = 0;
    const holds = (inSource, inCopy) => {
      const [row, copy] = [{ cells: Tuple.of([inSource]) }, Tuple.of([inCopy])];
      const areEqual = pair.ofSource(row) === pair.ofCopy(inCopy);
      equalPairs += Number(areEqual && inSource !== inCopy);
      assert.equal(digest.ofSource(row) === digest.ofCopy(copy), areEqual);
      assert.ok(areEqual || strict.ofSource(row) !== strict.ofCopy(copy));
    };
    const cell = fc.option(text, { freq: 20 });
    fc.assert(fc.property(cell, cell, holds), SEEDED);
    assert.ok(equalPairs > 0, pair.source.type);
  }
});
