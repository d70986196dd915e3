import { test } from 'node:test';
import fc from 'fast-check';
import { MODES } from '../../postgres/fixtures/modes.js';
import {
  CORE_SETUP,
  inBothPhases,
  lacksSpatial,
  plainTable,
  SPATIAL_SETUP,
  without,
} from '../../postgres/fixtures/types.js';
import { RANDOM_SPATIAL_TYPES, ROWS, randomTypes, SEED } from '../../postgres/types/random-types.js';
import { differential } from './harness.js';

const compare = differential();

function samplesOf(types) {
  const sample = ([type, { input }], at) => [type, fc.sample(input, { seed: SEED + at, numRuns: ROWS })];
  return Object.fromEntries(Object.entries(types).map(sample));
}

/** Less the values that type-differences.test.js covers. */
function soundSamples(mode) {
  const samples = samplesOf(without(randomTypes({ isAncient: mode !== 'nanoseconds' }), 'name', 'interval'));
  return {
    ...samples,
    time: samples.time.filter((text) => text !== '24:00'),
    'time(2)': samples['time(2)'].filter((text) => !text.startsWith('23:59:59')),
    timetz: samples.timetz.map((text) => text.slice(0, -3)),
  };
}

for (const [name, config] of Object.entries(MODES)) {
  test(`random values: ${name}, seed ${SEED}`, (t) =>
    compare(t, { config, ...inBothPhases(CORE_SETUP, [plainTable('t', soundSamples(name))]) }));
}

test(`random values of PostGIS and pgvector, seed ${SEED}`, (t) =>
  compare(t, {
    skip: lacksSpatial,
    ...inBothPhases(SPATIAL_SETUP, [plainTable('t', samplesOf(RANDOM_SPATIAL_TYPES))]),
  }));
