import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ErrorCode, refusal } from '#src/kafka/protocol/errors.js';
import { isTransactionLost } from '#src/runtime/source/exactly-once.js';

test('a task claims its id again after the refusals that a new claim can mend, and only those', () => {
  const lost = Object.keys(ErrorCode).filter((name) => isTransactionLost(refusal(ErrorCode[name], 'commit')));
  assert.deepEqual(lost.sort(), [
    'INVALID_PRODUCER_EPOCH',
    'INVALID_PRODUCER_ID_MAPPING',
    'INVALID_TXN_STATE',
    'OUT_OF_ORDER_SEQUENCE_NUMBER',
    'PRODUCER_FENCED',
    'TRANSACTION_ABORTABLE',
    'UNKNOWN_PRODUCER_ID',
    'UNKNOWN_SERVER_ERROR',
  ]);
});
