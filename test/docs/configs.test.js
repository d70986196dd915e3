import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertPassCheck, DECLARED, examplesIn } from './configs.js';
import { PAGES } from './pages.js';

// The tests of the pages that have the other connectors install their plugins, and run them.
const NOT_BUILT_IN = /^(example\.|io\.debezium\.connector\.mysql\.)/;
const examples = examplesIn(PAGES).filter(({ config }) => !NOT_BUILT_IN.test(config['connector.class']));

test('every config in the manual passes "penstock check"', (t) => assertPassCheck(t, examples));

test('every key in those configs is a setting', () => {
  // These hold a name, or pass a topic's config on to Kafka.
  const undeclared =
    /^(topic\.creation\.default\.cleanup\.policy$|snapshot\.scan\.order\.columns\.|config\.providers\.\w+\.class$|post\.processors\.\w+\.)/;
  const isKnown = (key) => undeclared.test(key) || DECLARED.some(([, name]) => `.${key}`.endsWith(`.${name}`));
  const unknown = examples.flatMap(({ place, config }) =>
    Object.keys(config)
      .filter((key) => !isKnown(key))
      .map((key) => `${place}: ${key}`),
  );
  assert.deepEqual(unknown, []);
});
