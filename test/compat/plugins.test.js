import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { ConnectError, formatJavaNumber, javaHashMapOrder, javaPattern, parseProperties } from 'penstock/api';
import { plugins as converters } from '#src/converters/manifest.js';
import { plugins as transforms } from '#src/transforms/manifest.js';
import { bytesOf, json, textOf } from '../converters/plugin.js';
import { MALFORMED, MATCHES, UNTRANSLATABLE } from '../java/regex-cases.js';
import { subjects } from './plugins/questions.js';
import { askJava, questionText } from './plugins/reference.js';

const SAMPLING = { seed: 20_260_101, numRuns: 2000 };
/** A regex that Penstock refuses by name, where Java runs it. */
const DECLINED = /cannot match as Java does|may capture other text/;

const load = (name) =>
  [...converters, ...transforms].find(({ className }) => className === `org.apache.kafka.connect.${name}`).load();

/** Each gives Penstock's answer in the form of Java's. */
const answerers = {
  toString: ({ value }) => formatJavaNumber(value, null),
  keyOrder: ({ keys }) => javaHashMapOrder(keys),
  properties: ({ text }) => ({ entries: parseProperties(Buffer.from(text)) }),
  convert: async ({ plugin, config, schema, value }) =>
    bytesOf(await load(plugin), config, schema, value)?.toString('latin1') ?? null,
  async transform({ plugin, config, topic, schema = null, value = null }) {
    const result = (await load(plugin)).create(config)({ topic, valueSchema: schema, value, headers: [] });
    return [result.topic, textOf(json, { 'replace.null.with.default': 'false' }, result.valueSchema, result.value)];
  },
  match({ pattern, ignoreCase, inputs }, expected) {
    const { whole, groupCount, unreliableGroups } = javaPattern(pattern, { ignoreCase });
    return inputs.map((input, at) => {
      const groups = whole.exec(input)?.slice(1, groupCount + 1);
      return (
        groups?.map((text, index) => (unreliableGroups.has(index + 1) ? expected[at]?.[index] : (text ?? ''))) ?? null
      );
    });
  },
};

async function answerTo(question, expected) {
  try {
    return await answerers[question.ask](question, expected);
  } catch (error) {
    if (error instanceof ConnectError) return { error: error.message };
    throw error;
  }
}

/** Java checks a replacement only when a topic matches, and Penstock when the transform is configured. */
const isEarlyRefusal = (question, actual, expected) =>
  /has no group/.test(actual.error) && expected[0] === question.topic;

const samples = Object.entries(subjects).map(([name, arbitrary]) => [name, fc.sample(arbitrary, SAMPLING)]);
const tabled = [...MATCHES, ...[...MALFORMED, ...UNTRANSLATABLE].map((pattern) => [pattern])].map(
  ([pattern, ...inputs]) => ({ ask: 'match', pattern, ignoreCase: false, inputs: inputs.flat() }),
);
const answers = await askJava([...samples.flatMap(([, questions]) => questions), ...tabled]);

test("the regex cases of the ordinary tests hold Java's answers", () => {
  const outcomes = answers.slice(-tabled.length).map((answer, index) => {
    const { pattern, inputs } = tabled[index];
    return [pattern, answer.error ? 'malformed' : inputs.filter((_, at) => answer[at] !== null)];
  });
  assert.deepEqual(outcomes, [
    ...MATCHES.map(([pattern, accepted]) => [pattern, accepted]),
    ...MALFORMED.map((pattern) => [pattern, 'malformed']),
    ...UNTRANSLATABLE.map((pattern) => [pattern, []]),
  ]);
});

for (const [subject, [name, questions]] of samples.entries()) {
  test(`${name}: the same as on the JVM`, async (t) => {
    let compared = 0;
    for (const [index, question] of questions.entries()) {
      const expected = answers[subject * SAMPLING.numRuns + index];
      const actual = await answerTo(question, expected);
      if (
        actual?.error &&
        (expected?.error || DECLINED.test(actual.error) || isEarlyRefusal(question, actual, expected))
      )
        continue;
      assert.deepEqual(
        { question: questionText(question), answer: actual },
        { question: questionText(question), answer: expected },
      );
      compared++;
    }
    t.diagnostic(`${compared} of ${questions.length} questions had an answer on both sides`);
    assert.ok(compared > questions.length / 10, 'too few questions had an answer');
  });
}
