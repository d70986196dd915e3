import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ConfigError, ConnectError, ContestedError, DataError, RetriableError } from 'penstock/api';
import { failureOf, isRemoteError, unwrap } from '#src/runtime/threads/remote-error.js';

const LOST = { code: 'LOG_LOST', remedy: 'Take a new snapshot.' };

function crossed(error, redact) {
  try {
    unwrap(structuredClone({ failure: failureOf(error, redact) }));
  } catch (rebuilt) {
    return rebuilt;
  }
}

const codeLineOf = (error) => failureOf(error).codeLine;

test('an error keeps its class and its members across threads', () => {
  class BusyError extends ConnectError {
    get policy() {
      return 'retry';
    }
  }
  const cases = [
    [ConnectError, new ConnectError('lost', LOST)],
    [ConnectError, new BusyError('busy')],
    [DataError, new DataError('bad')],
    [ContestedError, new ContestedError('taken', LOST)],
    [RetriableError, new RetriableError('later', { retryAfterMs: 42 })],
    [ConfigError, new ConfigError([{ key: 'a', message: 'a is wrong' }])],
  ];
  for (const [Class, error] of cases) {
    const rebuilt = crossed(error);
    assert.equal(rebuilt.constructor, Class);
    assert.deepEqual([isRemoteError(error), isRemoteError(rebuilt)], [false, true]);
    for (const member of ['name', 'message', 'code', 'remedy', 'policy', 'retryAfterMs', 'problems']) {
      assert.deepEqual(rebuilt[member], error[member], `${error.name}'s ${member}`);
    }
    assert.equal(failureOf(rebuilt).trace, failureOf(error).trace);
  }
});

test('secrets stay out of what crosses', () => {
  const rebuilt = crossed(new ConfigError([{ key: 'a', message: 'hunter2' }]), (text) => text.replace('hunter2', '*'));
  assert.doesNotMatch(JSON.stringify([rebuilt.message, rebuilt.problems, failureOf(rebuilt)]), /hunter2/);
});

test('a contested failure stays so, however it is wrapped on either side', () => {
  const rebuilt = crossed(new ConnectError('failed', { cause: new ContestedError('taken') }));
  assert.equal(failureOf(new Error('wrapped', { cause: rebuilt })).contested, true);
  assert.equal(failureOf(crossed(new ConnectError('failed'))).contested, false);
});

test("a failure's code and remedy are the cause's if the error only wraps it", () => {
  const lost = new ConnectError('lost', { ...LOST, cause: new ConnectError('no', { code: 'OTHER' }) });
  assert.equal(codeLineOf(lost), 'Code: LOG_LOST. Take a new snapshot.');
  assert.equal(codeLineOf(new ConnectError('failed', { cause: lost })), 'Code: LOG_LOST. Take a new snapshot.');
  assert.match(codeLineOf(new ConnectError('failed')), /^Code: PLUGIN_FAILED\. /);
  for (const fault of [new TypeError('oops'), 'text']) assert.match(codeLineOf(fault), /^Code: INTERNAL_ERROR\. /);
});
