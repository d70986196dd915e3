import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { decodeAssignment, decodeMetadata, encodeAssignment, encodeMetadata } from '#src/cluster/group/protocol.js';
import { jobId, sortJobs } from '#src/cluster/job-id.js';

const text = fc.string({ unit: 'grapheme' });
const jobs = fc
  .uniqueArray(fc.record({ connector: text, task: fc.integer({ min: -1, max: 50 }) }).map(jobId))
  .map(sortJobs);
const assignments = fc.record(
  {
    configMismatch: fc.boolean(),
    leaderId: text,
    leaderUrl: text,
    configOffset: fc.bigInt(-1n, 2n ** 63n - 1n),
    assigned: jobs,
    revoked: jobs,
    delayMs: fc.nat(),
  },
  { noNullPrototype: true },
);

test("metadata has Connect's bytes", () => {
  const bytes = encodeMetadata(2, { url: 'http://a:1/', configOffset: 5n, allocation: null });
  assert.equal(bytes.toString('hex'), '0002000b687474703a2f2f613a312f0000000000000005ffffffff');
});

test('assignments and metadata round-trip, and version 0 has only its own fields', () => {
  const check = (assignment) => {
    const metadata = { url: assignment.leaderUrl, configOffset: 7n, allocation: assignment };
    assert.deepEqual(decodeMetadata(encodeMetadata(2, metadata)), metadata);
    assert.deepEqual(decodeMetadata(encodeMetadata(0, metadata)), { ...metadata, allocation: null });
    assert.deepEqual(decodeAssignment(encodeAssignment(0, assignment)), { ...assignment, revoked: [], delayMs: 0 });
  };
  fc.assert(fc.property(assignments, check), { seed: 4 });
});

test('a message that is cut short is refused', () => {
  assert.throws(() => decodeAssignment(Buffer.from('0002000000ff', 'hex')), /not in Kafka Connect's format/);
});
