import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { MALFORMED, MATCHES, UNTRANSLATABLE } from '../../java/regex-cases.js';
import { answerTo, plugins } from './answers.js';
import { subjects as debezium } from './debezium-questions.js';
import { EXTRA_SETTINGS, isDeliberate, OTHER_DEFAULTS } from './differences.js';
import { subjects as json } from './json-questions.js';
import { subjects as kafka } from './kafka-questions.js';
import { subjects as basics } from './questions.js';
import { askJava, questionText } from './reference.js';

const regexCases = [...MATCHES, ...[...MALFORMED, ...UNTRANSLATABLE].map((pattern) => [pattern])].map(
  ([pattern, ...inputs]) => ({ ask: 'match', pattern, ignoreCase: false, inputs: inputs.flat() }),
);

// Confluent does not publish its classes to Maven Central.
const definitions = [...new Set(plugins.map(({ className }) => className))]
  .filter((plugin) => !plugin.startsWith('io.confluent.'))
  .map((plugin) => ({ ask: 'definition', plugin }));

/** Puts this many random questions on each subject to Penstock and to the real classes, in one JVM. */
export async function compareWithJava(sampling) {
  const subjects = Object.entries({ ...basics, ...kafka, ...json, ...debezium });
  const samples = subjects.map(([name, arbitrary]) => [name, fc.sample(arbitrary, sampling)]);
  const all = [...samples.flatMap(([, questions]) => questions), ...regexCases, ...definitions];
  const answers = new Map((await askJava(all)).map((answer, index) => [all[index], answer]));

  test("the regex cases of the ordinary tests hold Java's answers", () => {
    const outcomes = regexCases.map((question) => {
      const answer = answers.get(question);
      return [question.pattern, answer.error ? 'malformed' : question.inputs.filter((_, at) => answer[at] !== null)];
    });
    assert.deepEqual(outcomes, [
      ...MATCHES.map(([pattern, accepted]) => [pattern, accepted]),
      ...MALFORMED.map((pattern) => [pattern, 'malformed']),
      ...UNTRANSLATABLE.map((pattern) => [pattern, []]),
    ]);
  });

  test("each plugin lists Java's settings first, with their types, defaults, importance and groups", async () => {
    for (const question of definitions) {
      const { plugin } = question;
      const expected = answers
        .get(question)
        .map((traits) => (traits[0] in OTHER_DEFAULTS ? traits.with(2, OTHER_DEFAULTS[traits[0]]) : traits));
      const actual = await answerTo(question);
      assert.deepEqual({ plugin, settings: actual.slice(0, expected.length) }, { plugin, settings: expected });
      const extras = actual.slice(expected.length).map(([name]) => name);
      assert.deepEqual(extras, EXTRA_SETTINGS[plugin.split('.').at(-1).split('$')[0]] ?? [], plugin);
    }
  });

  for (const [name, questions] of samples) {
    test(`${name}: the same as on the JVM`, async (t) => {
      let compared = 0;
      for (const question of questions) {
        const expected = answers.get(question);
        const actual = await answerTo(question, expected);
        if ((actual?.error && expected?.error) || isDeliberate(question, actual, expected)) continue;
        const text = questionText(question);
        assert.deepEqual({ question: text, answer: actual }, { question: text, answer: expected });
        compared++;
      }
      t.diagnostic(`${compared} of ${questions.length} questions had an answer on both sides`);
      assert.ok(compared > questions.length / 10, 'too few questions had an answer');
    });
  }
}
