import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { assignCooperatively, assignEagerly, NO_MEMORY } from '#src/cluster/group/assignor.js';
import { isConnectorJob } from '#src/cluster/job-id.js';

const jobsOf = (name, tasks) => Array.from({ length: tasks + 1 }, (_, index) => `${index - 1}:${name}`);

/** Members that obey their assignments, and a leader that checks each round. */
class Group {
  members = new Map();
  configured = new Set();
  memory = NO_MEMORY;
  now = 0;

  constructor(maxDelayMs) {
    this.maxDelayMs = maxDelayMs;
  }

  round() {
    const heldBefore = [...this.members.values()].flat();
    const decision = assignCooperatively(this);
    for (const [member, { assigned, revoked }] of decision.shares) {
      const held = this.members.get(member);
      for (const job of assigned) assert.ok(!heldBefore.includes(job), `${job} is assigned while it is held`);
      for (const job of revoked) assert.ok(held.includes(job), `${job} is revoked from a member that lacks it`);
      this.members.set(member, [...held.filter((job) => !revoked.includes(job)), ...assigned]);
    }
    const held = [...this.members.values()].flat();
    assert.equal(new Set(held).size, held.length, 'a job runs twice');
    this.memory = decision.memory;
    return decision;
  }

  settle() {
    for (let rounds = 0; rounds < 10; rounds++) {
      const { shares, delayMs } = this.round();
      const revoked = [...shares.values()].some((share) => share.revoked.length > 0);
      if (!revoked && delayMs === 0) return;
      if (!revoked) this.now += delayMs;
    }
    assert.fail('the group does not settle');
  }
}

function settledGroup(members, jobs, maxDelayMs = 1000) {
  const group = new Group(maxDelayMs);
  for (const member of members) group.members.set(member, []);
  group.configured = new Set(jobs);
  group.settle();
  return group;
}

test('whatever happens, nothing runs twice, everything ends up assigned, and the load is even', () => {
  const name = fc.constantFrom('a', 'b', 'c', 'd', 'e');
  const events = fc.array(
    fc.tuple(fc.constantFrom('join', 'leave', 'configure', 'delete', 'elect', 'wait'), name, fc.nat(7)),
    { size: 'medium' },
  );
  const check = (history, maxDelayMs) => {
    const group = settledGroup(['first'], [], maxDelayMs);
    for (const [event, subject, count] of history) {
      const others = [...group.configured].filter((job) => !job.endsWith(`:${subject}`));
      if (event === 'join' && !group.members.has(subject)) group.members.set(subject, []);
      if (event === 'leave') group.members.delete(subject);
      if (event === 'configure') group.configured = new Set([...others, ...jobsOf(subject, count)]);
      if (event === 'delete') group.configured = new Set(others);
      if (event === 'elect') group.memory = NO_MEMORY;
      if (event === 'wait') group.now += count * 200;
      group.round();
    }
    group.settle();
    assert.deepEqual(new Set([...group.members.values()].flat()), group.configured);
    for (const connectors of [true, false]) {
      const loads = [...group.members.values()].map(
        (jobs) => jobs.filter((job) => isConnectorJob(job) === connectors).length,
      );
      assert.ok(Math.max(...loads) - Math.min(...loads) <= 1, `uneven loads: ${loads}`);
    }
  };
  fc.assert(fc.property(events, fc.constantFrom(0, 1000), check), { seed: 5, numRuns: 1000 });
});

test('a new connector moves nothing else, and a new member moves only its share', () => {
  const group = settledGroup(['a', 'b'], jobsOf('x', 6));
  group.configured = new Set([...jobsOf('x', 6), ...jobsOf('y', 0)]);
  assert.deepEqual(
    [...group.round().shares.values()].flatMap(({ revoked }) => revoked),
    [],
  );
  group.members.set('c', []);
  assert.equal([...group.round().shares.values()].flatMap(({ revoked }) => revoked).length, 2);
});

test("a departed member's work waits out the delay, and then goes to the member that came back", () => {
  const group = settledGroup(['a', 'b'], jobsOf('x', 2));
  const lost = group.members.get('b');
  group.members.delete('b');
  assert.equal(group.round().delayMs, 1000);
  group.now += 400;
  group.members.set('b-again', []);
  assert.equal(group.round().delayMs, 600);
  assert.deepEqual(group.members.get('b-again'), []);
  group.now += 600;
  assert.equal(group.round().delayMs, 0);
  assert.deepEqual(group.members.get('b-again'), lost);
});

test('work that is held twice is taken from both holders before it is given to one', () => {
  const members = new Map([
    ['a', ['0:x']],
    ['b', ['0:x']],
  ]);
  const { shares } = assignCooperatively({
    members,
    configured: new Set(['0:x']),
    memory: NO_MEMORY,
    now: 0,
    maxDelayMs: 0,
  });
  assert.deepEqual(
    [...shares.values()],
    [
      { assigned: [], revoked: ['0:x'] },
      { assigned: [], revoked: ['0:x'] },
    ],
  );
});

test('the eager assignor deals connectors and then tasks in one round robin', () => {
  const members = new Map([
    ['b', []],
    ['a', []],
  ]);
  const { shares } = assignEagerly({ members, configured: new Set([...jobsOf('y', 1), ...jobsOf('x', 2)]) });
  assert.deepEqual(shares.get('a').assigned, ['-1:x', '0:x', '0:y']);
  assert.deepEqual(shares.get('b').assigned, ['-1:y', '1:x']);
});
