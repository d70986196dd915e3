import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { SinkBatcher } from '#src/runtime/sink/sink-batcher.js';
import { silentLog } from '../support/servers.js';

const MEGABYTE = Buffer.alloc(1024 * 1024);
const PARTITIONS = [0, 1].map((partition) => ({ topic: 't', partition }));

const chunk = fc.record({ partition: fc.nat(1), count: fc.nat(6), isLarge: fc.boolean() });
const plans = fc.record({
  replies: fc.array(fc.array(chunk, { maxLength: 3 }), { maxLength: 8 }),
  maxRecords: fc.integer({ min: 1, max: 12 }),
  delays: fc.infiniteStream(fc.nat(2)),
  mishap: fc.constantFrom('none', 'read', 'write', 'revoke'),
  mishapAt: fc.nat(5),
  seeks: fc.array(fc.record({ write: fc.nat(6), partition: fc.nat(1), back: fc.nat(4) }), { maxLength: 3 }),
});

async function run({ replies, maxRecords, delays, mishap, mishapAt, seeks }) {
  const revoker = new AbortController();
  const [ends, written, committed] = [0, 1, 2].map(() => [0n, 0n]);
  const calls = { read: 0, write: 0, revoke: 0 };
  const faults = [];
  const check = (holds, fault) => holds || faults.push(fault);
  const step = async (name) => {
    for (let turns = delays.next().value; turns > 0; turns--) await nextTurn();
    if (calls[name]++ !== mishapAt || mishap !== name) return;
    if (name === 'revoke') revoker.abort();
    else throw new Error('mishap');
  };
  const chunkOf = ({ partition, count, isLarge }) => {
    const record = () => ({ topic: 't', partition, offset: ends[partition]++, value: isLarge ? MEGABYTE : null });
    return { records: Array.from({ length: count }, record), next: { topic: 't', partition, offset: ends[partition] } };
  };
  // Each chunk is made as it is taken, so that it starts where the last seek has put its partition.
  function* chunksOf(reply) {
    for (const each of reply) yield chunkOf(each);
  }
  let isWriting = false;
  let sinkAssignment;
  const assignment = {
    partitions: PARTITIONS,
    revoked: revoker.signal,
    startPositions: async () => PARTITIONS.map((one) => ({ ...one, offset: 0n })),
    pause() {},
    resume({ partition, offset }) {
      ends[partition] = offset;
    },
    async read(_start, onReply) {
      for (const reply of replies) {
        await step('revoke');
        await onReply(chunksOf(reply));
      }
    },
    async commit(positions) {
      for (const { partition, offset } of positions) committed[partition] = offset;
    },
  };
  const batcher = new SinkBatcher(assignment, {
    settings: { 'offset.flush.interval.ms': 60_000, 'offset.flush.timeout.ms': 60_000 },
    maxRecords,
    log: silentLog,
    control: { untilResumed: async (signal) => signal.throwIfAborted(), off() {} },
    reader: { read: (records) => step('read').then(() => records.map((record) => ({ ...record, origin: record }))) },
    writer: {
      prepare() {},
      countPut() {},
      async close() {},
      async open(given) {
        sinkAssignment = given;
        return false;
      },
      async write(current, onTaken) {
        const { records } = current();
        check(!isWriting, 'writes overlap');
        check(records.length <= maxRecords, 'too many records');
        check(records.filter(({ value }) => value).length <= 4, 'too many bytes');
        isWriting = true;
        await step('write');
        for (const { partition, offset } of records) check(offset === written[partition]++, 'out of order');
        for (const { partition, back } of seeks.filter(({ write }) => write === calls.write)) {
          written[partition] = BigInt(Math.max(0, Number(written[partition]) - back));
          sinkAssignment.seek({ topic: 't', partition, offset: written[partition] });
        }
        isWriting = false;
        onTaken();
      },
    },
  });
  const failure = await batcher.run().catch((error) => error.message);
  assert.deepEqual(faults, []);
  assert.deepEqual(committed, written);
  const isHit = calls[mishap] > mishapAt;
  assert.equal(failure, isHit && mishap !== 'revoke' ? 'mishap' : undefined);
  if (!isHit) assert.deepEqual(written, ends);
}

test('whatever fails or seeks and whenever, batches are bounded and in order, and exactly what was written is committed', () =>
  fc.assert(fc.asyncProperty(plans, run), { seed: 1, numRuns: 500 }));
